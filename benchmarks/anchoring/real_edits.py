"""Cases from real edits, labelled by rule and without the product's code.

A line that is unique in every version survives. A line is deleted if no added line has three of its words in a row, or
half of them in any order.
"""

import json
import random
import re
import subprocess
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.anchoring.cases import Case, Trial


def load_labelled_trials(spans: Path, archive: Path) -> Iterator[Trial]:
    with tarfile.open(archive) as tar:
        blobs = {Path(entry.name).name: file.read().decode() for entry in tar if (file := tar.extractfile(entry))}
    for row in map(json.loads, spans.read_text().splitlines()):
        label = None if row["new_start"] is None else (row["new_start"], row["new_end"])
        yield [blobs[row["old_blob"]], blobs[row["new_blob"]]], [Case(row["class"], (row["start"], row["end"]), label)]


def read_file_histories(repository: Path) -> Iterator[list[str]]:
    def run_git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", repository, *arguments]).decode(errors="replace")

    blobs = defaultdict(list)
    for line in run_git("log", "--reverse", "--first-parent", "--raw", "--no-abbrev", "--format=", "*.md").splitlines():
        if line and (blob := line.split()[3]).strip("0"):
            blobs[line.split("\t")[-1]].append(blob)
    return ([run_git("cat-file", "blob", blob) for blob in chain] for chain in blobs.values() if len(chain) > 1)


def get_trigrams(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return set(zip(words, words[1:], words[2:], strict=False))


def get_vocabulary(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))


def has_half_overlap(words: set[str], others: set[str]) -> bool:
    return 2 * len(words & others) >= len(words)


def build_real_cases(versions: list[str], rng: random.Random) -> list[Case]:
    old, new = versions[0], versions[-1]
    old_lines, new_lines = set(old.splitlines()), set(new.splitlines())
    added = [line for line in new.splitlines() if line not in old_lines]
    added_triples, added_words = get_trigrams("\n".join(added)), [get_vocabulary(line) for line in added]
    lines = [line for line in re.finditer(r"[^\r\n]{40,}", old) if len(get_trigrams(line[0])) > 4]
    lines = [line for line in lines if old.count(line[0]) == 1]
    surviving = [line for line in lines if line[0] in new_lines and all(text.count(line[0]) == 1 for text in versions)]
    deleted = [line for line in lines if line[0] not in new and not get_trigrams(line[0]) & added_triples]
    deleted = [
        line for line in deleted if not any(has_half_overlap(get_vocabulary(line[0]), words) for words in added_words)
    ]
    cases = []
    for outcome, group in (("kept", surviving), ("gone", deleted)):
        for line in rng.sample(group, min(len(group), 4)):
            words = list(re.finditer(r"\S*\w\S*", line[0]))
            first = rng.randrange(len(words))
            last = min(first + rng.randrange(3), len(words) - 1)
            for size, start, end in (("line", 0, len(line[0])), ("short", words[first].start(), words[last].end())):
                at = new.find(line[0])
                label = (at + start, at + end) if outcome == "kept" else None
                cases.append(Case(f"{outcome}, {size}", (line.start() + start, line.start() + end), label))
    return cases


def build_real_trials(chains: list[list[str]], rng: random.Random) -> dict[str, list[Trial]]:
    steps = [list(step) for chain in chains for step in pairwise(chain)]
    long = [(chain, build_real_cases(chain, rng)) for chain in chains if len(chain) > 4 for _ in range(3)]
    return {
        "History, one commit": [(step, build_real_cases(step, rng)) for step in steps],
        "History, chain of 4 or more commits": long,
        "History, the same squashed": [([chain[0], chain[-1]], cases) for chain, cases in long],
    }
