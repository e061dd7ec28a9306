"""Splits text into sentences and words for anchoring, ignoring layout."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Scripts without spaces, where each character counts as a word.
WORD = re.compile(rf"[^\W_{UNSPACED}]+|[{UNSPACED}]")
TOKEN = re.compile(rf"{WORD.pattern}|\S")
QUOTE_MARKERS = re.compile(r"^[ \t]*>[ \t>]*", re.MULTILINE)
BULLET = r"(?:[-*+]|\d{1,9}[.)]|\#{1,6})[ \t]"
LEADING_BULLET = re.compile(rf"\s*{BULLET}")
FENCE = re.compile(r"^[ \t]*(?P<marks>`{3,}|~{3,}+)(?P<language>[^`\n]*)$", re.MULTILINE)
FRONT_MATTER = re.compile(r" ?--- *\n.*?\n--- *\n", re.DOTALL)
LINE_END = re.compile(r"\n")
SENTENCE_END = re.compile(
    rf"""
      (?P<bullet>^[ \t]*\d{{1,9}}\.[ \t])
    | ^[ ]{{0,3}}\#{{1,6}}[ \t].*
    | [.!?](?<!\be\.g\.)(?<!\bi\.e\.)["')*_]{{0,3}}(?=\s)
    | [\u3002\uff01\uff1f]
    | [;{{}}|][ ]?\n
    | \n(?=[ \t]*(?:\n|\||{BULLET}|\[[^\]\n]{{1,99}}\]:))
    """,
    re.MULTILINE | re.VERBOSE,
)
CHUNK_SIZE = 512


class Sentence(NamedTuple):
    """A sentence, heading, table row or line of code. `start` and `end` are positions in `Prose.stripped`."""

    start: int
    end: int
    text: str
    key: str  # The text in a form that rewrapping and renumbering do not change.
    opens_block: bool


class Prose:
    """A text without layout (`stripped`), with conversions between its positions and the original's offsets."""

    def __init__(self, text: str) -> None:
        text = text.replace("\ufeff", " ").replace("\r\n", " \n").replace("\r", "\n")
        self._spaced = QUOTE_MARKERS.sub(lambda markers: " " * len(markers[0]), text)
        offsets = range(0, len(text), CHUNK_SIZE)
        chunks = [_strip_whitespace(self._spaced[offset : offset + CHUNK_SIZE]) for offset in offsets]
        self._checkpoints = [0, *accumulate(map(len, chunks))]
        self.stripped = "".join(chunks)

    def get_position(self, offset: int) -> int:
        chunk = offset // CHUNK_SIZE
        return self._checkpoints[chunk] + len(_strip_whitespace(self._spaced[chunk * CHUNK_SIZE : offset]))

    def get_offsets(self, start: int, end: int) -> tuple[int, int]:
        return self._get_offset(start), self._get_offset(end - 1) + 1

    def get_text(self, start: int, end: int) -> str:
        return self._spaced[slice(*self.get_offsets(start, end))] if start < end else ""

    def find_word_splits(self, start: int, end: int) -> list[bool]:
        """Return, for `start` and for `end`, whether it is inside a word."""
        pairs = (self._spaced[max(offset - 1, 0) : offset + 1] for offset in self.get_offsets(start, end))
        return [len(pair) == 2 and bool(WORD.fullmatch(pair)) for pair in pairs]

    def split_sentences(self) -> list[Sentence]:
        sentences: list[Sentence] = []
        position, line_ended = 0, True
        for start, end in pairwise(self._find_split_offsets()):
            text = self._spaced[start:end]
            stripped = _strip_whitespace(text)
            if stripped:
                bullet = LEADING_BULLET.match(text)
                key = stripped[len(bullet[0].strip()) :] if bullet else stripped
                opens_block = line_ended or bool(bullet)
                sentences.append(Sentence(position, position + len(stripped), text, key, opens_block))
                position += len(stripped)
            line_ended = text.endswith("\n") and not stripped
        return sentences

    def _find_split_offsets(self) -> list[int]:
        """Return the split offsets: sentence ends in prose, and line ends in code and frontmatter."""
        text = self._spaced
        front_matter = FRONT_MATTER.match(text)
        body = front_matter.end() if front_matter else 0
        boundaries = [0, body, *_find_code_boundaries(text, body), len(text)]
        offsets = [0]
        for index, (start, end) in enumerate(pairwise(boundaries)):
            ends = (SENTENCE_END if index % 2 else LINE_END).finditer(text, start, end)
            offsets += [match.end() for match in ends if match.lastgroup != "bullet"]
            offsets.append(end)
        return offsets

    def _get_offset(self, position: int) -> int:
        chunk = bisect_right(self._checkpoints, position) - 1
        text = self._spaced[chunk * CHUNK_SIZE : (chunk + 1) * CHUNK_SIZE]
        remaining = position - self._checkpoints[chunk]
        offset = 0
        for word in text.split():
            offset = text.index(word, offset)
            if remaining < len(word):
                break
            remaining -= len(word)
            offset += len(word)
        return chunk * CHUNK_SIZE + offset + remaining


def split_weighted_words(text: str) -> list[str]:
    """Return the lowercase words, with long ones repeated so that "the" and "of" have less weight."""
    words = WORD.findall(text.lower()) or TOKEN.findall(text)
    return [copy for word in words for copy in ((word, word) if len(word) > 3 else (word,))]


def _find_code_boundaries(text: str, start: int) -> Iterator[int]:
    opening_marks = ""
    for fence in FENCE.finditer(text, start):
        if not opening_marks:
            opening_marks = fence["marks"]
            yield fence.start()
        elif fence["marks"].startswith(opening_marks) and not fence["language"].strip():
            opening_marks = ""
            yield fence.end()


def _strip_whitespace(text: str) -> str:
    return "".join(text.split())
