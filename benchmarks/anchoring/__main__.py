"""Accuracy and speed of span anchoring.

`python -m benchmarks.anchoring [--spans JSONL BLOBS.tar.xz] [--history REPOSITORY] [--markdown FOLDER...] [--sizes]`
"""

import argparse
import random
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.anchoring.cases import Case, Span, Trial
from benchmarks.anchoring.made_edits import build_synthetic_trials
from benchmarks.anchoring.real_edits import build_real_trials, load_labelled_trials, read_file_histories
from benchmarks.harness import generate_prose
from charter.specs.anchoring.revision import TextRevision, is_same_passage

RULE = """right: the answer and the label overlap by at least half of their union, or both say gone
wrong: any other answer that attaches; lost: gone, where the label has a place"""


def classify_prediction(prediction: Span | None, label: Span | None) -> str:
    if prediction is None:
        return "right" if label is None else "lost"
    if label is None:
        return "wrong"
    overlap = min(prediction[1], label[1]) - max(prediction[0], label[0])
    return "right" if 2 * overlap >= max(prediction[1], label[1]) - min(prediction[0], label[0]) else "wrong"


def predict_spans(versions: list[str], cases: list[Case]) -> Iterator[Span | None]:
    revisions = [TextRevision(old, new) for old, new in pairwise(versions)]
    for case in cases:
        span: Span | None = case.span
        for revision in revisions:
            span = span and revision.map_offsets(*span)
        if span and not is_same_passage(versions[0][slice(*case.span)], versions[-1][slice(*span)]):
            span = None
        yield span


def report_accuracy(title: str, trials: Iterable[Trial]) -> None:
    counts_by_kind: dict[str, Counter[str]] = defaultdict(Counter)
    times = []
    for versions, cases in trials:
        if not cases:
            continue
        started = time.process_time()
        predictions = list(predict_spans(versions, cases))
        times.append((time.process_time() - started) * 1000 / (len(versions) - 1))
        for case, prediction in zip(cases, predictions, strict=True):
            counts_by_kind[case.kind][classify_prediction(prediction, case.label)] += 1
    print(f"\n{title:<36}{'right':>7}{'wrong':>7}{'lost':>7}")
    for kind, counts in [*sorted(counts_by_kind.items()), ("all", sum(counts_by_kind.values(), Counter()))]:
        print(f"  {kind:<34}{counts['right']:>7}{counts['wrong']:>7}{counts['lost']:>7}")
    if times:
        print(f"  CPU ms for a pair of versions: median {statistics.median(times):.1f}, most {max(times):.0f}")


def report_sizes() -> None:
    print(f"\n{'CPU seconds, for 100 spans':<44}{'1 MB':>7}{'5 MB':>7}  followed")
    text = generate_prose("old", 70_000)
    lines = text.replace(". ", ".\n")
    shapes = {
        "a few edits": (lines, lambda old: "New.\n" + old.replace("user user user", "person")),
        "one line": (text, lambda old: "New. " + old.replace("user user user", "person")),
        "one line, no full stop": (text.replace(".", ""), lambda old: old.replace("user user user", "person")),
        "one line, cut into sentences": (text.replace(".", ""), lambda old: text[: len(old)]),
        "identical lines": ("- the very same line\n" * 250_000, lambda old: f"a\n{old[:2100]}b\n{old[2100:]}c\n"),
        "half of all sentences edited": (lines, lambda old: old.replace("token", "ticket")),
        "nothing in common": (lines, lambda old: generate_prose("new", 70_000)[: len(old)]),
    }
    for name, (full_text, edit) in shapes.items():
        print(f"  {name:<42}", end="")
        for size in (1_000_000, 5_000_000):
            old = full_text[:size]
            new = edit(old)
            started = time.process_time()
            revision = TextRevision(old, new)
            followed = sum(bool(revision.map_offsets(at, at + 80)) for at in range(0, size, size // 100))
            print(f"{time.process_time() - started:>7.2f}", end="", flush=True)
        print(f"{followed:>10}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", nargs=2, type=Path, metavar=("JSONL", "BLOBS"))
    parser.add_argument("--history", type=Path, metavar="REPOSITORY")
    parser.add_argument("--markdown", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--sizes", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(RULE)
    groups: dict[str, list[Trial]] = {}
    if options.spans:
        groups["Labelled spans"] = list(load_labelled_trials(*options.spans))
    if options.history:
        groups |= build_real_trials(list(read_file_histories(options.history)), random.Random(options.seed))
    if options.markdown:
        groups |= build_synthetic_trials(options.markdown, random.Random(options.seed))
    for title, trials in groups.items():
        report_accuracy(title, trials)
    if options.sizes:
        report_sizes()


if __name__ == "__main__":
    main()
