"""Tracks a highlighted passage from one version of a text to the next.

Offsets count code points, and the end is exclusive. An ambiguous passage is reported as deleted.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise

from charter.specs.anchoring.pairing import Pair, Pairing, SentenceList
from charter.specs.anchoring.prose import TOKEN, WORD, Prose, Sentence, split_weighted_words
from charter.specs.anchoring.sequences import CommonRun, count_common_items, find_maximal_runs

MAX_SHORT_WORDS = 3
MIN_SHORT_RATIO = 0.6
MIN_LONG_RATIO = 0.4  # The fraction of a passage that must remain. Short passages are more ambiguous, and need more.
MAX_GROWTH = 8
CONTEXT_LENGTH = 24  # The number of unchanged characters that identify a position whose sentence has no match.

Offsets = tuple[int, int]


class TextRevision:
    """An old and a new text, compared lazily and once for any number of spans."""

    def __init__(self, old: str, new: str) -> None:
        self._old_text, self._new_text = old, new
        self._old, self._new = Prose(old), Prose(new)
        self._runs: dict[Pair, list[CommonRun]] = {}

    def map_offsets(self, start: int, end: int) -> Offsets | None:
        """Return the new offsets of `old[start:end]`, or None if it was deleted or the range has no text."""
        if not 0 <= start < end <= len(self._old_text):
            return None
        if self._old_text == self._new_text:
            return start, end
        low, high = self._old.get_position(start), self._old.get_position(end)
        if low == high:
            return None
        bounds = (low, high) if self._old.stripped == self._new.stripped else self._map_by_sentence(low, high)
        bounds = bounds or self._search_exact(low, high)
        if bounds is None:
            return None
        # Include the whitespace and markers highlighted around the words, if they are unchanged.
        old_start, old_end = self._old.get_offsets(low, high)
        new_start, new_end = self._new.get_offsets(*bounds)
        if self._new_text.endswith(self._old_text[start:old_start], 0, new_start):
            new_start -= old_start - start
        if self._new_text.startswith(self._old_text[old_end:end], new_end):
            new_end += end - old_end
        return new_start, new_end

    @cached_property
    def _pairing(self) -> Pairing:
        return Pairing(self._old.split_sentences(), self._new.split_sentences())

    def _map_by_sentence(self, low: int, high: int) -> Offsets | None:
        """Map the passage through its sentence pairs. This and the methods below use `Prose.stripped` positions."""
        runs = self._find_largest_group(list(self._find_retained_runs(low, high)), high - low)
        if not runs:
            return None
        first, last = runs[0], runs[-1]
        passage = self._old.get_text(low, high)
        retained_text = " ".join(self._old.get_text(run.old, run.old + run.size) for run in sorted(runs))
        if sum(run.size for run in runs) < high - low and not is_same_passage(passage, retained_text):
            return None
        bounds = self._extend_start(first, low), self._extend_end(last, high)
        if self._new.stripped[slice(*bounds)] == self._old.stripped[low:high]:
            return bounds
        return bounds if is_same_passage(passage, self._new.get_text(*bounds)) else None

    def _find_retained_runs(self, low: int, high: int) -> Iterator[CommonRun]:
        old = self._pairing.old
        indexes = range(_find_index(old, low), _find_index(old, high - 1) + 1)
        for pair in dict.fromkeys(old.pairs[index] for index in indexes if index in old.pairs):
            runs = self._get_runs(pair)
            first_index = bisect_right(runs, low, key=lambda run: run.old + run.size)
            for run in runs[first_index : bisect_left(runs, high, key=lambda run: run.old)]:
                start, end = max(run.old, low), min(run.old + run.size, high)
                yield CommonRun(start, run.new + start - run.old, end - start)

    def _get_runs(self, pair: Pair) -> list[CommonRun]:
        """Return the unchanged runs of `pair`, between two empty runs that mark its bounds."""
        if pair not in self._runs:
            old = self._pairing.old.sentences[pair.old.start : pair.old.stop]
            new = self._pairing.new.sentences[pair.new.start : pair.new.stop]
            self._runs[pair] = _find_unchanged_runs(old, new)
        return self._runs[pair]

    def _find_largest_group(self, runs: list[CommonRun], size: int) -> list[CommonRun]:
        """Return the largest group of adjacent `runs`, in case the passage was split."""
        groups: list[list[CommonRun]] = []
        for run in sorted((run for run in runs if run.size), key=lambda run: run.new):
            if groups and self._is_same_group(groups[-1][-1], run, size):
                groups[-1].append(run)
            else:
                groups.append([run])
        return max(groups, key=lambda group: sum(run.size for run in group), default=[])

    def _is_same_group(self, before: CommonRun, after: CommonRun, size: int) -> bool:
        start, end = before.new + before.size, after.new
        if end - start <= size / 2:
            return True
        if end - start > size * (MAX_GROWTH / 2):
            return False
        if not all(WORD.search(self._new.stripped, run.new, run.new + run.size) for run in (before, after)):
            return False
        new = self._pairing.new
        return all(map(new.is_unmatched, range(_find_index(new, start - 1) + 1, _find_index(new, end))))

    def _extend_start(self, first: CommonRun, low: int) -> int:
        """Return the new start, including the replacement of the first words if it replaced nothing else."""
        runs = self._get_enclosing_runs(first)
        before = runs[bisect_right(runs, first.old, key=lambda run: run.old + run.size) - 1]
        removed, added = first.old - before.old - before.size, first.new - before.new - before.size
        return first.new - added if _is_replacement(added, removed, first.old - low) else first.new

    def _extend_end(self, last: CommonRun, high: int) -> int:
        runs = self._get_enclosing_runs(last)
        old_end, new_end = last.old + last.size, last.new + last.size
        after = runs[bisect_left(runs, old_end, key=lambda run: run.old)]
        removed, added = after.old - old_end, after.new - new_end
        return new_end + added if _is_replacement(added, removed, high - old_end) else new_end

    def _get_enclosing_runs(self, run: CommonRun) -> list[CommonRun]:
        old = self._pairing.old
        return self._get_runs(old.pairs[_find_index(old, run.old)])

    def _search_exact(self, low: int, high: int) -> Offsets | None:
        """Search for the exact characters, with enough of their sentence to be unique in both texts."""
        old, new = self._old.stripped, self._new.stripped
        side = self._pairing.old
        lower, upper = side.sentences[_find_index(side, low)].start, side.sentences[_find_index(side, high - 1)].end
        margin = max(CONTEXT_LENGTH - (high - low), 0) + CONTEXT_LENGTH // 2
        margins = [(margin // 2, margin // 2), (margin, 0), (0, margin)]
        is_distinct = (low, high) == (lower, upper) or len(self._old.get_text(low, high).split()) > 2 * MAX_SHORT_WORDS
        min_length = CONTEXT_LENGTH if is_distinct else max(CONTEXT_LENGTH, high - low + margin // 2)
        for before, after in [(0, 0), *margins]:
            start = max(low - before, lower)
            quote = old[start : min(high + after, upper)]
            if len(quote) >= min_length and _is_unique(quote, new) and _is_unique(quote, old):
                position = new.index(quote) + low - start
                if self._new.find_word_splits(position, position + high - low) == self._old.find_word_splits(low, high):
                    return position, position + high - low
        return None


def is_same_passage(original: str, current: str) -> bool:
    """Return whether `current` retains enough words of `original`, in order, to be the same passage."""
    if Prose(original).stripped == Prose(current).stripped:
        return True
    old_words, new_words = split_weighted_words(original), split_weighted_words(current)
    shared = count_common_items(old_words, new_words)
    min_ratio = MIN_SHORT_RATIO if len(WORD.findall(original)) <= MAX_SHORT_WORDS else MIN_LONG_RATIO
    return shared > 0 and shared >= min_ratio * len(old_words) and shared * MAX_GROWTH >= len(new_words)


def find_quote(text: str, quote: str) -> list[Offsets]:
    """Return the non-overlapping exact matches of `quote`, or if there are none, the matches ignoring layout."""
    if not quote.strip():
        return []
    if exact := list(_find_occurrences(quote, text)):
        return exact
    prose, stripped = Prose(text), Prose(quote).stripped
    return [prose.get_offsets(*bounds) for bounds in _find_occurrences(stripped, prose.stripped)] if stripped else []


def _find_unchanged_runs(old: list[Sentence], new: list[Sentence]) -> list[CommonRun]:
    opening, closing = CommonRun(old[0].start, new[0].start, 0), CommonRun(old[-1].end, new[-1].end, 0)
    if [sentence.text for sentence in old] == [sentence.text for sentence in new]:
        return [opening, opening._replace(size=closing.old - opening.old), closing]
    old_tokens, new_tokens = (TOKEN.findall(" ".join(sentence.text for sentence in side)) for side in (old, new))
    old_positions = list(accumulate(map(len, old_tokens), initial=opening.old))
    new_positions = list(accumulate(map(len, new_tokens), initial=opening.new))
    runs = [
        CommonRun(old_positions[i], new_positions[j], old_positions[i + size] - old_positions[i])
        for i, j, size in find_maximal_runs(_lowercase_tokens(old_tokens), _lowercase_tokens(new_tokens))
    ]
    gaps = [max(b.old - a.old, b.new - a.new) - a.size for a, b in pairwise([opening, *runs, closing])]
    # Discard an isolated word in rewritten text as a coincidental match.
    long_runs = [run for run, margins in zip(runs, pairwise(gaps), strict=True) if run.size * 3 >= min(margins)]
    return [opening, *long_runs, closing]


def _lowercase_tokens(tokens: list[str]) -> list[str]:
    """Lowercase `tokens`, except those whose length would change."""
    return [lower if len(lower := token.lower()) == len(token) else token for token in tokens]


def _is_replacement(added: int, removed: int, removed_from_passage: int) -> bool:
    return 0 < removed <= removed_from_passage and 0 < added <= 2 * removed + CONTEXT_LENGTH


def _find_index(side: SentenceList, position: int) -> int:
    return bisect_right(side.sentences, position, key=lambda sentence: sentence.start) - 1


def _is_unique(quote: str, text: str) -> bool:
    first = text.find(quote)
    return first >= 0 and text.find(quote, first + 1) < 0


def _find_occurrences(quote: str, text: str) -> Iterator[Offsets]:
    end = 0
    while (start := text.find(quote, end)) >= 0:
        end = start + len(quote)
        yield start, end
