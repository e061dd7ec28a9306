"""Cases from random edits to real documents, in which the new offset of each word is known."""

import random
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.anchoring.cases import Case, Span, Trial

Word = tuple[int, str]
"""A serial number, and the word with the space after it."""


def split_blocks(text: str) -> Iterator[str]:
    """Split `text` into paragraphs and whole code blocks."""
    pending = ""
    for block in text.split("\n\n"):
        pending += block + "\n\n"
        if len(re.findall(r"(?m)^\s*```", pending)) % 2 == 0:
            yield pending
            pending = ""


class EditableDocument:
    """A document as paragraphs of numbered words."""

    def __init__(self, text: str, rng: random.Random) -> None:
        self.rng = rng
        self.serials = iter(range(10**9))
        self.paragraphs = [self.number_words(block.strip() + " ") for block in split_blocks(text) if block.strip()]
        self.vocabulary = re.findall(r"\b[a-z]{3,}\b", text)

    def number_words(self, text: str) -> list[Word]:
        return [(next(self.serials), word) for word in re.findall(r"\S+\s+", text)]

    def render_text(self) -> tuple[str, dict[int, Span]]:
        text, offsets = "", {}
        for paragraph in self.paragraphs:
            for serial, word in paragraph:
                offsets[serial] = len(text), len(text) + len(word.rstrip())
                text += word
            text += "\n\n"
        return text, offsets

    def list_sentences(self) -> Iterator[tuple[list[Word], int, int]]:
        for paragraph in self.paragraphs:
            if paragraph and paragraph[0][1][0].isalpha() and "```" not in join_words(paragraph):
                boundaries = [0, *(at + 1 for at, (_, word) in enumerate(paragraph) if word.rstrip().endswith("."))]
                yield from ((paragraph, start, end) for start, end in pairwise(boundaries) if 8 <= end - start <= 40)

    def apply_edit(self, kind: str) -> tuple[list[Word], list[Word]]:
        """Apply an edit of `kind`. Return the target sentence and a short excerpt of it."""
        rng = self.rng
        paragraph, start, end = rng.choice(list(self.list_sentences()))
        first = rng.randrange(start + 1, end - 3)
        last = first + rng.randint(1, 3)
        sentence, short = paragraph[start:end], paragraph[first:last]
        fresh = [word for word in self.vocabulary if word not in join_words(sentence).lower()]
        filler = self.number_words(" ".join(rng.choices(fresh, k=rng.randint(1, 3))) + " ")
        index = self.paragraphs.index(paragraph)
        if kind == "words deleted":
            del paragraph[first:last]
        elif kind == "words replaced":
            paragraph[first:last] = filler
        elif kind == "edited beside":
            paragraph[last : last + 1] = filler
        elif kind == "sentence deleted":
            del paragraph[start:end]
            self.insert_paragraphs([self.number_words(f"Elsewhere we mention {join_words(short)}in passing. ")])
        elif kind == "copied":
            self.insert_paragraphs([self.number_words(f"As noted elsewhere. {join_words(sentence)}")])
        elif kind == "rewrapped":
            width, newline = rng.randint(4, 14), rng.choice(["\n", "\r\n", "\n  "])
            paragraph[:] = [
                (serial, word.rstrip() + (" " if at % width else newline))
                for at, (serial, word) in enumerate(paragraph, 1)
            ]
        else:
            if kind == "moved and edited":
                paragraph[last : last + 1] = filler
            section = self.paragraphs[index : index + rng.randint(1, 6)]
            del self.paragraphs[index : index + len(section)]
            self.insert_paragraphs(section)
        return sentence, short

    def insert_paragraphs(self, paragraphs: list[list[Word]]) -> None:
        at = self.rng.randint(0, len(self.paragraphs))
        self.paragraphs[at:at] = paragraphs


EDITS = (
    *("words deleted", "words replaced", "edited beside", "sentence deleted"),
    *("copied", "rewrapped", "moved", "moved and edited"),
)


def join_words(words: list[Word]) -> str:
    return "".join(word for _, word in words)


def build_synthetic_trial(text: str, kinds: list[str], rng: random.Random) -> Trial:
    draft = EditableDocument(text, rng)
    first, before = draft.render_text()
    versions, after, targets = [first], before, []
    for kind in kinds:
        sentence, short = draft.apply_edit(kind)
        targets += [(f"{kind}, sentence", sentence), (f"{kind}, short", short)]
        version, after = draft.render_text()
        versions.append(version)
    cases = []
    for kind, words in targets:
        left = [after[serial] for serial, _ in words if serial in after]
        is_clear = not left or len(left) >= 0.7 * len(words)
        if is_clear and all(serial in before for serial, _ in words) and re.search(r"\w", join_words(words)):
            span = before[words[0][0]][0], before[words[-1][0]][1]
            cases.append(Case(kind, span, (left[0][0], left[-1][1]) if left else None))
    return versions, cases


def group_by_outcome(case: Case) -> Case:
    return case._replace(kind=f"{'kept' if case.label else 'gone'}, {case.kind.split(', ')[1]}")


def build_synthetic_trials(directories: list[Path], rng: random.Random) -> dict[str, list[Trial]]:
    files = sorted(
        file for directory in directories for file in directory.rglob("*.md") if file.stat().st_size < 60_000
    )
    texts = sorted({file.read_text(errors="replace") for file in files})
    texts = [text for text in texts if len(list(EditableDocument(text, rng).list_sentences())) >= 30]
    texts = rng.sample(texts, min(len(texts), 100))
    long = [build_synthetic_trial(text, rng.choices(EDITS, k=20), rng) for text in texts]
    long = [(chain, [group_by_outcome(case) for case in cases]) for chain, cases in long]
    return {
        f"Made edits, {len(texts)} documents": [
            build_synthetic_trial(text, [kind], rng) for text in texts for kind in EDITS
        ],
        "Made edits, chain of 20": long,
        "Made edits, the same squashed": [([chain[0], chain[-1]], cases) for chain, cases in long],
    }
