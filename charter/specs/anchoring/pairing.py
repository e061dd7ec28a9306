"""Matches the sentences of an old text to those of a new text.

The strongest matches come first and each sentence is used once, so a deleted sentence never matches its duplicate.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from heapq import nlargest
from itertools import groupby, pairwise
from typing import NamedTuple

from charter.specs.anchoring.prose import Sentence, split_weighted_words
from charter.specs.anchoring.sequences import count_common_items, find_common_runs, score_similarity

MIN_UNIQUE_LENGTH = 12
MIN_MOVED_WEIGHT = 8
MIN_MOVED_SCORE = 0.75
MIN_NEARBY_SCORE = 0.5
MIN_LOOSE_SCORE = 0.25
MAX_DISTANCE = 6  # The maximum distance, in sentences, from the expected index at which a sentence counts as not moved.
MAX_FREQUENCY = 8  # A phrase that occurs in more sentences than this is not used to find candidates.
MAX_LOOSE_MATCHES = 3
MAX_EXTENSIONS = 12


class Pair(NamedTuple):
    """Ranges of sentence indexes. A range has several if sentences were joined or split."""

    old: range
    new: range


class SentenceList:
    def __init__(self, sentences: list[Sentence]) -> None:
        self.sentences = sentences
        self.keys = [sentence.key for sentence in sentences]
        self.pairs: dict[int, Pair] = {}
        self.get_words = cache(lambda index: split_weighted_words(sentences[index].text))

    def is_unmatched(self, index: int) -> bool:
        return 0 <= index < len(self.keys) and index not in self.pairs

    def list_unmatched(self) -> list[int]:
        return [index for index in range(len(self.keys)) if index not in self.pairs]

    def index_unique_keys(self) -> dict[str, int]:
        counts = Counter(self.keys)
        return {key: index for index, key in enumerate(self.keys) if counts[key] == 1}

    def join_words(self, indexes: Iterable[int]) -> list[str]:
        return [word for index in indexes for word in self.get_words(index)]

    def list_phrases(self, index: int) -> list[object]:
        return list(dict.fromkeys(pairwise(["", *self.get_words(index), ""])))


class Pairing:
    def __init__(self, old: list[Sentence], new: list[Sentence]) -> None:
        self.old, self.new = SentenceList(old), SentenceList(new)
        new_indexes = self.new.index_unique_keys()
        for key, i in self.old.index_unique_keys().items():
            if key in new_indexes and len(key) >= MIN_UNIQUE_LENGTH:
                self._pair_indexes(i, new_indexes[key])
        self._pair_duplicates()
        # Match edited sentences before the remaining duplicates, because they disambiguate the duplicates.
        unmatched_keys = {self.old.keys[i] for i in self.old.list_unmatched()}
        unchanged = unmatched_keys & {self.new.keys[j] for j in self.new.list_unmatched()}
        self._pair_similar(skipped_keys=unchanged, is_loose=False)
        self._pair_duplicates()
        self._pair_in_order()
        self._pair_similar(skipped_keys=set(), is_loose=False)
        self._pair_duplicates()
        self._pair_similar(skipped_keys=set(), is_loose=True)
        for pair in dict.fromkeys(self.old.pairs.values()):
            if self.old.keys[pair.old.start] != self.new.keys[pair.new.start]:
                self._record_pair(self._extend_pair(pair))

    def _pair_indexes(self, i: int, j: int) -> None:
        self.old.pairs[i] = self.new.pairs[j] = Pair(range(i, i + 1), range(j, j + 1))

    def _record_pair(self, pair: Pair) -> None:
        self.old.pairs.update(dict.fromkeys(pair.old, pair))
        self.new.pairs.update(dict.fromkeys(pair.new, pair))

    def _predict_index(self, i: int, step: int) -> int | None:
        """Return the new index of sentence `i` implied by its previous (`step` 1) or next (-1) neighbour."""
        if pair := self.old.pairs.get(i - step):
            return pair.new.stop if step == 1 else pair.new.start - 1
        if i - step in (-1, len(self.old.keys)):
            return 0 if step == 1 else len(self.new.keys) - 1
        return None

    def _pair_duplicates(self) -> None:
        """Match duplicates by their neighbours: first within the paragraph, then above it, then below it."""
        sentences = self.old.sentences
        for step, across_blocks in ((1, False), (-1, False), (1, True), (-1, True)):
            for i in self.old.list_unmatched()[::step]:
                j = self._predict_index(i, step)
                if j is None or not self.new.is_unmatched(j) or self.old.keys[i] != self.new.keys[j]:
                    continue
                lower = max(i, i - step)
                is_last = lower == len(sentences)
                if step == -1 and (is_last or sentences[lower].text.lstrip().startswith("#")):
                    continue  # The next heading does not identify the section that ends here.
                if across_blocks or not sentences[lower].opens_block:
                    self._pair_indexes(i, j)

    def _find_gaps(self) -> Iterator[tuple[list[int], int, int]]:
        """Yield each run of unmatched old sentences, with the expected new indexes of its first and last."""
        for _, group in groupby(enumerate(self.old.list_unmatched()), lambda entry: entry[1] - entry[0]):
            gap = [i for _, i in group]
            yield gap, self._predict_index(gap[0], 1) or 0, self._predict_index(gap[-1], -1) or 0

    def _pair_in_order(self) -> None:
        for gap, first, last in self._find_gaps():
            end = first
            while end <= last and self.new.is_unmatched(end):
                end += 1
            if end == last + 1:
                for run in find_common_runs(self.old.keys[gap[0] : gap[-1] + 1], self.new.keys[first:end]):
                    for step in range(run.size):
                        self._pair_indexes(gap[0] + run.old + step, first + run.new + step)

    def _pair_similar(self, skipped_keys: set[str], is_loose: bool) -> None:
        ranked = []
        for i, candidates in self._find_candidates(skipped_keys):
            scored = [
                (score_similarity(self.old.get_words(i), self.new.get_words(j)), j, is_nearby)
                for j, is_nearby in candidates
            ]
            for score, j, is_nearby in nlargest(MAX_LOOSE_MATCHES if is_loose else len(scored), scored):
                if score < (MIN_LOOSE_SCORE if is_loose else MIN_MOVED_SCORE):
                    break
                above, below = self._score_neighbours(i - 1, j - 1), self._score_neighbours(i + 1, j + 1)
                rank = score + 0.15 * above + 0.1 * below + 0.1 * is_nearby
                ranked.append((-rank, i, j, is_nearby or min(above, below) >= MIN_MOVED_SCORE))
        for _, i, j, is_nearby in sorted(ranked):
            if self.old.is_unmatched(i) and self.new.is_unmatched(j):
                pair = Pair(range(i, i + 1), range(j, j + 1))
                pair = self._extend_pair(pair) if is_loose else pair
                old, new = self.old.join_words(pair.old), self.new.join_words(pair.new)
                threshold = MIN_NEARBY_SCORE if is_nearby else MIN_MOVED_SCORE
                if (is_nearby or len(old) >= MIN_MOVED_WEIGHT) and score_similarity(old, new) >= threshold:
                    self._record_pair(pair)

    def _find_candidates(self, skipped_keys: set[str]) -> Iterator[tuple[int, list[tuple[int, bool]]]]:
        """Yield the candidates for each old sentence: new ones near its expected index or sharing rare phrases."""
        available = dict.fromkeys(j for j in self.new.list_unmatched() if self.new.keys[j] not in skipped_keys)
        gaps = list(self._find_gaps())
        if not available or not gaps:
            return
        indexes_by_phrase = defaultdict(list)
        for j in available:
            for phrase in self.new.list_phrases(j):
                indexes_by_phrase[phrase].append(j)
        for gap, first, last in gaps:
            for i in gap:
                if self.old.keys[i] in skipped_keys:
                    continue
                from_above, from_below = first + i - gap[0], last + i - gap[-1]
                near = {
                    *range(max(from_above - MAX_DISTANCE, first - 2), from_above + MAX_DISTANCE + 1),
                    *range(from_below - MAX_DISTANCE, min(from_below + MAX_DISTANCE, last + 2) + 1),
                }
                matches = (indexes_by_phrase.get(phrase, []) for phrase in self.old.list_phrases(i))
                votes = Counter(j for indexes in matches if len(indexes) <= MAX_FREQUENCY for j in indexes)
                candidates = [j for j in near.union(j for j, _ in votes.most_common(MAX_FREQUENCY)) if j in available]
                yield i, [(j, j in near or first <= j <= last < first + 4 * MAX_DISTANCE) for j in candidates]

    def _score_neighbours(self, i: int, j: int) -> float:
        if not (0 <= i < len(self.old.keys) and 0 <= j < len(self.new.keys)):
            return 0
        if pair := self.old.pairs.get(i):
            return j in pair.new
        return score_similarity(self.old.get_words(i), self.new.get_words(j))

    def _extend_pair(self, pair: Pair) -> Pair:
        """Extend `pair` with unmatched neighbours while at least half of each occurs on the other side."""
        for _ in range(MAX_EXTENSIONS):
            old_weight, new_weight = len(self.old.join_words(pair.old)), len(self.new.join_words(pair.new))
            old_extensions = _list_extensions(self.old, pair.old, new_weight)
            options = [(Pair(wider, pair.new), weight) for wider, weight in old_extensions]
            new_extensions = _list_extensions(self.new, pair.new, old_weight)
            options += [(Pair(pair.old, wider), weight) for wider, weight in new_extensions]
            if not options:
                break
            before = self._count_common(pair)
            ratios = (((self._count_common(wider) - before) / weight, wider) for wider, weight in options)
            ratio, wider = max(ratios, key=lambda option: option[0])
            if ratio < MIN_NEARBY_SCORE:
                break
            pair = wider
        return pair

    def _count_common(self, pair: Pair) -> int:
        return count_common_items(self.old.join_words(pair.old), self.new.join_words(pair.new))


def _list_extensions(side: SentenceList, indexes: range, other_weight: int) -> Iterator[tuple[range, int]]:
    """Yield `indexes` extended by one sentence, and its weight, if `other_weight` can match enough of it."""
    for index in (indexes.start - 1, indexes.stop):
        if side.is_unmatched(index) and (weight := len(side.get_words(index))) * MIN_NEARBY_SCORE <= other_weight:
            yield range(min(index, indexes.start), max(index + 1, indexes.stop)), weight
