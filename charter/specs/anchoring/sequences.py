"""Common subsequences, in near-linear time even for long or repetitive input."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import LCSseq, Levenshtein, Postfix, Prefix

MAX_EXACT_CELLS = 4_000_000  # The largest product of the two lengths for which the optimal alignment is computed.
MAX_LENGTH_RATIO = 8
ANCHOR_LENGTH = 6
MAX_EDITS = 2000  # A long range with no anchor and more edits than this is treated as replaced.


class CommonRun(NamedTuple):
    old: int
    new: int
    size: int


def score_similarity(old: Sequence[str], new: Sequence[str]) -> float:
    """Return a score from 0 to 1. It is 0 if the ratio of the lengths exceeds MAX_LENGTH_RATIO."""
    if len(old) > MAX_LENGTH_RATIO * len(new) or len(new) > MAX_LENGTH_RATIO * len(old):
        return 0
    return 2 * count_common_items(old, new) / (len(old) + len(new) or 1)


def count_common_items(old: Sequence[str], new: Sequence[str]) -> int:
    if len(old) * len(new) <= MAX_EXACT_CELLS:
        return LCSseq.similarity(old, new)
    return sum(run.size for run in find_common_runs(old, new))


def find_common_runs(old: Sequence[str], new: Sequence[str]) -> list[CommonRun]:
    """Return the runs common to `old` and `new`, in ascending order in both."""
    if len(old) * len(new) <= MAX_EXACT_CELLS:
        return list(_align_sequences(old, new))
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    old_end, new_end = len(old) - tail, len(new) - tail
    anchors = [(head + i, head + j) for i, j in _find_anchors(old[head:old_end], new[head:new_end])]
    runs = [CommonRun(0, 0, head)]
    for (i, j), (next_i, next_j) in zip([(head, head), *anchors], [*anchors, (old_end, new_end)], strict=True):
        gap_runs = _align_sequences(old[i:next_i], new[j:next_j])
        runs += [CommonRun(i + run.old, j + run.new, run.size) for run in gap_runs]
    runs.append(CommonRun(old_end, new_end, tail))
    return _merge_adjacent_runs(runs)


def find_maximal_runs(old: Sequence[str], new: Sequence[str]) -> list[CommonRun]:
    """Return the common runs, assigning an item that fits two runs to the longer one.

    From "the cat and the dog" to "the dog", the second "the" is matched.
    """
    old_unused, new_unused = [True] * len(old), [True] * len(new)

    def try_match(i: int, j: int) -> bool:
        if not (0 <= i < len(old) and 0 <= j < len(new) and old_unused[i] and new_unused[j] and old[i] == new[j]):
            return False
        old_unused[i] = new_unused[j] = False
        return True

    runs = []
    for i, j, size in sorted(find_common_runs(old, new), key=lambda run: -run.size):
        if (first := next((step for step in range(size) if try_match(i + step, j + step)), None)) is None:
            continue
        last = first + 1
        while try_match(i + last, j + last):
            last += 1
        while try_match(i + first - 1, j + first - 1):
            first -= 1
        runs.append(CommonRun(i + first, j + first, last - first))
    return sorted(runs)


def _align_sequences(old: Sequence[str], new: Sequence[str]) -> Iterator[CommonRun]:
    if len(old) * len(new) <= MAX_EXACT_CELLS:
        edits = LCSseq.editops(old, new)
    elif (distance := Levenshtein.distance(old, new, score_cutoff=MAX_EDITS)) <= MAX_EDITS:
        edits = Levenshtein.editops(old, new, score_hint=distance)
    else:
        return
    yield from (CommonRun(block.a, block.b, block.size) for block in edits.as_matching_blocks() if block.size)


def _find_anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Return the start indexes of the longest order-preserving chain of phrases that are unique in both."""
    in_old, in_new = _index_unique_phrases(old), _index_unique_phrases(new)
    matches = [(i, in_new[phrase]) for phrase, i in in_old.items() if not i % ANCHOR_LENGTH and phrase in in_new]
    lowest_ends: list[int] = []
    ranks = []
    for _, j in matches:
        rank = bisect_left(lowest_ends, j)
        lowest_ends[rank : rank + 1] = [j]
        ranks.append(rank)
    chain: list[tuple[int, int]] = []
    for match, rank in zip(reversed(matches), reversed(ranks), strict=True):
        if rank == len(lowest_ends) - 1 - len(chain):
            chain.append(match)
    return chain[::-1]


def _index_unique_phrases(items: Sequence[str]) -> dict[int, int]:
    phrases = list(map(hash, zip(*(items[shift:] for shift in range(ANCHOR_LENGTH)), strict=False)))
    counts = Counter(phrases)
    return {phrase: index for index, phrase in enumerate(phrases) if counts[phrase] == 1}


def _merge_adjacent_runs(runs: list[CommonRun]) -> list[CommonRun]:
    joined: list[CommonRun] = []
    for run in runs:
        if joined and run.old - joined[-1].old == run.new - joined[-1].new == joined[-1].size:
            joined[-1] = joined[-1]._replace(size=joined[-1].size + run.size)
        elif run.size:
            joined.append(run)
    return joined
