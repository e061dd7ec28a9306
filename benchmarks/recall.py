"""Accuracy and speed of recall.

`python -m benchmarks.recall [--eips BUNDLE] [--conversations JSON] [--entries N] [--semantic]`

--eips takes a git bundle of the Ethereum Improvement Proposals. Each one's `description` is a query, and only the
bodies are indexed. --conversations takes a file in LoCoMo's format, and remembers one memory for each turn.
"""

import argparse
import json
import random
import re
import sqlite3
import statistics
from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate
from pathlib import Path

from benchmarks.harness import CHARTER, commit_all, create_scratch_directory, measure_ms, run_command, write_file
from charter.authoring.entries import build_entry
from charter.knowledge.search.index import FILE_NAME
from charter.knowledge.search.words import STOP_WORDS
from charter.operations.entries import add_entry
from charter.operations.moves import move_entry
from charter.operations.recall import build_brief, search_knowledge
from charter.project.project import Project
from charter.records.base import generate_random_id
from charter.records.entries import Citation
from charter.specs.parsing import split_frontmatter

Search = Callable[[str], list[str]]
VOCABULARY = 30_000
FUNCTION_WORDS = 60
ROUNDS = 100
DEPENDENT_COUNT = 1000
UNANSWERABLE = 5


def start_project(root: Path, specs: Mapping[str, str]) -> Project:
    root.mkdir()
    for name, text in specs.items():
        write_file(root / f"spec/{name}.md", text)
    run_command(root, "git", "init", "--quiet")
    commit_all(root)
    run_command(root, CHARTER, "init", "--no-hooks")
    return Project(root)


def build_fts5_search(texts: Mapping[str, str], operator: str, *, tuned: bool = False, near: bool = False) -> Search:
    """Index one row per text. `tuned` stems and drops stop words; `near` adds adjacent rows at half weight."""
    db, bodies = sqlite3.connect(":memory:"), ["", *texts.values(), ""]
    db.execute(
        f"CREATE VIRTUAL TABLE t USING fts5(name UNINDEXED, body, near, tokenize='{'porter ' * tuned}unicode61')"
    )
    rows = [(name, bodies[at + 1], f"{bodies[at]} {bodies[at + 2]}" * near) for at, name in enumerate(texts)]
    db.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)

    def search(query: str) -> list[str]:
        words = [f'"{word}"' for word in re.findall(r"\w+", query.lower()) if not (tuned and word in STOP_WORDS)]
        sql = "SELECT name FROM t WHERE t MATCH ? ORDER BY bm25(t, 0, 1, 0.5) LIMIT 10"
        return [name for (name,) in db.execute(sql, [operator.join(words) or '""'])]

    return search


def build_baseline_searches(texts: Mapping[str, str]) -> dict[str, Search]:
    return {
        "FTS5, implicit AND": build_fts5_search(texts, " "),
        "FTS5, OR": build_fts5_search(texts, " OR "),
        "FTS5, OR, stemmed, no stop words": build_fts5_search(texts, " OR ", tuned=True),
    }


def build_charter_searches(project: Project, names: Mapping[str, str], semantic: bool) -> dict[str, Search]:
    def build_search(by_meaning: bool) -> Search:
        return lambda query: [
            names.get(hit.id, hit.id) for hit in search_knowledge(project, query, semantic=by_meaning).hits
        ]

    return {"charter recall": build_search(False)} | (
        {"charter recall --semantic": build_search(True)} if semantic else {}
    )


def compute_recall_rates(search: Search, questions: Iterable[tuple[str, set[str]]]) -> list[float]:
    return [len(expected.intersection(search(query))) / len(expected) for query, expected in questions]


def measure_eips(directory: Path, bundle: Path, semantic: bool) -> None:
    run_command(directory, "git", "clone", "--quiet", bundle, "eips")
    bodies, questions = {}, []
    for file in sorted((directory / "eips").rglob("eip-[0-9]*.md")):
        text = file.read_text()
        split = split_frontmatter(text)
        bodies[file.stem] = text[split.body_start :]
        if description := split.frontmatter.get("description"):
            questions.append((str(description), {file.stem}))
    print(f"recall@10 of {len(questions)} descriptions, among {len(bodies)} bodies")
    with start_project(directory / "bodies", bodies) as project:
        first_recall_ms = measure_ms(lambda: search_knowledge(project, "gas"))
        print(f"  the first recall, which builds the index: {first_recall_ms:,.0f} ms")
        for name, search in (build_baseline_searches(bodies) | build_charter_searches(project, {}, semantic)).items():
            print(f"  {name:<48}{100 * statistics.mean(compute_recall_rates(search, questions)):5.1f}", flush=True)


def measure_conversations(directory: Path, file: Path, semantic: bool) -> None:
    """Score each question by the fraction of its evidence that is in the top ten hits."""
    shares: dict[str, list[float]] = {}
    for number, sample in enumerate(json.loads(file.read_text())):
        sessions = (turns for turns in sample["conversation"].values() if isinstance(turns, list))
        texts = {turn["dia_id"]: f"{turn['speaker']}: {turn['text']}" for turns in sessions for turn in turns}
        answerable = [question for question in sample["qa"] if question.get("category") != UNANSWERABLE]
        questions = [
            (question["question"], expected)
            for question in answerable
            if (expected := texts.keys() & question["evidence"])
        ]
        with start_project(directory / f"conversation-{number}", {}) as project:
            names = {add_entry(project, "memory", text).id: name for name, text in texts.items()}
            near = {
                "FTS5, OR, stemmed, no stop words, neighbours": build_fts5_search(texts, " OR ", tuned=True, near=True)
            }
            for name, search in (
                build_baseline_searches(texts) | near | build_charter_searches(project, names, semantic)
            ).items():
                shares.setdefault(name, []).extend(compute_recall_rates(search, questions))
    print(f"recall@10 of {len(shares['charter recall'])} questions about conversations")
    for name, question_shares in shares.items():
        print(f"  {name:<48}{100 * statistics.mean(question_shares):5.1f}")


class TextGenerator:
    """Generates words with Zipf frequencies. As in English, the most frequent are stop words."""

    def __init__(self) -> None:
        self.rng = random.Random(1)
        syllables = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aeiou"]
        generated_words = dict.fromkeys("".join(self.rng.choices(syllables, k=4)) for _ in range(VOCABULARY))
        self.words = [*sorted(STOP_WORDS)[:FUNCTION_WORDS], *generated_words]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def generate_sentence(self, length: int | None = None) -> str:
        length = length or self.rng.randint(8, 50)
        return " ".join(self.rng.choices(self.words, cum_weights=self._weights, k=length))

    def sample_words(self, first: int, last: int, length: int) -> str:
        return " ".join(self.rng.sample(self.words[first:last], length))


def populate_entries(project: Project, language: TextGenerator, entries: int, roots: int) -> list[str]:
    """Add `entries` in one commit. A tenth are facts; each root has 1,000 dependent facts, in chains of ten."""
    cited = [add_entry(project, "memory", language.generate_sentence()) for _ in range(roots)]
    with project.open_write() as (transaction, context):
        previous = cited[0]
        for number in range(entries):
            kind = "fact" if number < max(entries // 10, roots * DEPENDENT_COUNT) else "memory"
            fields = {"topic": "pattern", "provenance": "user"} if kind == "fact" else {}
            entry = build_entry(
                transaction, context, generate_random_id(), kind, language.generate_sentence(), "bench", fields
            )
            if number < roots * DEPENDENT_COUNT:
                basis = previous if number % 10 else cited[number // DEPENDENT_COUNT]
                entry.citations = [Citation("entry", basis.id, basis.version_id, seal=basis.content_hash)]
            transaction.put(previous := entry)
        transaction.add_summary("Fill")
    return [entry.id for entry in cited]


def measure_speed(directory: Path, entries: int) -> None:
    language, first = TextGenerator(), FUNCTION_WORDS
    with start_project(directory / "large", {"auth": f"# Auth\n\n{language.generate_sentence(200)}\n"}) as project:
        roots = populate_entries(project, language, entries, roots=3)
        add_entry(project, "memory", language.generate_sentence())
        print(f"with {entries:,} entries, in ms: median, 95th percentile")
        print(
            f"  the first recall, which builds the index: {measure_ms(lambda: search_knowledge(project, 'first')):,.0f}"
        )
        print(f"  the index's size: {(project.repo.local_dir / FILE_NAME).stat().st_size / 2**20:.0f} MB")

        def time_action(action: Callable[..., object], *arguments: object, **options: object) -> float:
            return measure_ms(lambda: action(project, *arguments, **options))

        subjects: dict[str, Callable[[], float]] = {
            "remember": lambda: time_action(add_entry, "memory", language.generate_sentence()),
            "recall, catching up with that": lambda: time_action(search_knowledge, language.generate_sentence(10)),
            "recall, a sentence of 10 words": lambda: time_action(search_knowledge, language.generate_sentence(10)),
            "recall, a sentence of 40 words": lambda: time_action(search_knowledge, language.generate_sentence(40)),
            "recall, 3 rare words": lambda: time_action(search_knowledge, language.sample_words(5000, VOCABULARY, 3)),
            "recall, 5 of the 50 commonest words": lambda: time_action(
                search_knowledge, language.sample_words(first, first + 50, 5)
            ),
            "recall, 3 of the 10 commonest stop words": lambda: time_action(
                search_knowledge, language.sample_words(0, 10, 3)
            ),
            "recall, only facts": lambda: time_action(search_knowledge, language.generate_sentence(10), kinds=["fact"]),
            "brief, with a query": lambda: time_action(build_brief, language.generate_sentence(10)),
        }
        rounds = [[subject() for subject in subjects.values()] for _ in range(ROUNDS)]
        for name, times in zip(subjects, zip(*rounds, strict=True), strict=True):
            print(f"  {name:<48}{statistics.median(times):6.1f}{statistics.quantiles(times, n=20)[-1]:7.1f}")
        withdrawals = [time_action(move_entry, root, "withdraw", note="Wrong") for root in roots]
        print(f"  {f'withdraw, with {DEPENDENT_COUNT:,} dependants':<48}{statistics.median(withdrawals):6.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--eips", type=Path, metavar="BUNDLE")
    parser.add_argument("--conversations", type=Path, metavar="JSON")
    parser.add_argument("--entries", type=int, metavar="N")
    parser.add_argument("--semantic", action="store_true")
    arguments = parser.parse_args()
    with create_scratch_directory() as directory:
        if arguments.eips:
            measure_eips(directory, arguments.eips.resolve(), arguments.semantic)
        if arguments.conversations:
            measure_conversations(directory, arguments.conversations, arguments.semantic)
        if arguments.entries or not (arguments.eips or arguments.conversations):
            measure_speed(directory, arguments.entries or 100_000)


if __name__ == "__main__":
    main()
