"""Keyword ranking. FTS5 selects a bounded set of candidates, which are scored by BM25 across all search tables.

FTS5's own ranking is insufficient: it scores every match of a common term, its scores are not comparable between
tables, and it gives no weight to a term that occurs in half of a small project's entries.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, combinations

from charter.knowledge.search.index import SearchIndex, SearchTable
from charter.store.index import JSON_EACH, encode_json_list

SATURATION, LENGTH_WEIGHT = 1.2, 0.75  # BM25's k1 and b, as in FTS5.
NEAR_WEIGHT = 0.5
MATCHES_PER_CANDIDATE = 50
MAX_TERMS = 32
MAX_JOINED_TERMS = 4


class KeywordSearch:
    def __init__(
        self, search: SearchIndex, terms: Sequence[str], tables: Sequence[SearchTable], where: tuple[str, list[object]]
    ) -> None:
        self._search = search
        self._where = where
        self._frequencies = {table: Counter[str]() for table in tables}
        sql = f"SELECT shelf, term, passages FROM terms WHERE term IN {JSON_EACH} AND passages > 0"
        for table, term, passages in search.fetch_rows(sql, encode_json_list(terms)):
            if table in tables:
                self._frequencies[table][term] = passages
        sizes = [row for row in search.fetch_rows("SELECT * FROM shelves WHERE passages > 0") if row[0] in tables]
        self._mean_length = {table: length / passages or 1 for table, passages, length in sizes}
        total, frequency = sum(passages for _, passages, _ in sizes), sum(self._frequencies.values(), Counter[str]())
        rarest = sorted(frequency, key=lambda term: (frequency[term], term))[:MAX_TERMS]
        self._weights = {term: math.log((total + 1) / (frequency[term] + 0.5)) for term in rarest}
        self.is_exhausted = True  # Whether the last search returned every matching passage.

    def compute_scores(self, depth: int, *, by_neighbours: bool) -> dict[int, float]:
        """Return scores by passage key. `depth` is the maximum number of candidates per FTS5 query."""
        self.is_exhausted = True
        keys = [key for table in self._frequencies for key in self._find_candidates(table, depth)]
        sql = f"SELECT key, shelf, length, own, near FROM passages WHERE key IN {JSON_EACH}"
        weights = [(f" {term} ", weight) for term, weight in self._weights.items()]
        direct, indirect, best = dict[int, float](), dict[int, float](), dict[str, float]()
        for key, table, length, own, near in self._search.fetch_rows(sql, encode_json_list(keys)):
            damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / self._mean_length[table])
            score, is_direct = 0.0, False
            for term, weight in weights:
                own_count = own.count(term)
                is_direct = is_direct or own_count > 0
                if count := own_count + NEAR_WEIGHT * near.count(term):
                    score += weight * count / (count + damping)
            (direct if is_direct else indirect)[key] = score
            if is_direct:
                best[table] = max(score, best.get(table, 0))
        # Passages that match only through neighbours rank below the best direct match of each table.
        ceiling = 0.99 * min(best.values(), default=0)
        return direct | {key: min(score, ceiling) for key, score in indirect.items() if by_neighbours and ceiling}

    def _find_candidates(self, table: SearchTable, depth: int) -> set[int]:
        """Return the keys of the best matches for rare terms, and of the newest passages with several common terms."""
        frequencies = self._frequencies[table]
        terms = sorted((term for term in self._weights if frequencies[term]), key=frequencies.__getitem__)
        matches = accumulate(frequencies[term] for term in terms)
        rare = [term for term, count in zip(terms, matches, strict=True) if count <= depth * MATCHES_PER_CANDIDATE]
        common = terms[len(rare) :]
        by_rank = f"bm25({table}, 1, {NEAR_WEIGHT}), rowid DESC"
        keys = set(self._query_table(table, _join_or(rare), by_rank, depth) if rare else ())
        self.is_exhausted &= len(keys) < depth
        if not common:
            return keys
        newest = "rowid DESC"
        if rare:
            keys.update(self._query_table(table, f"own: (({_join_or(rare)}) AND ({_join_or(common)}))", newest, depth))
        joined = [f'"{term}"' for term in common[:MAX_JOINED_TERMS]]
        for count in range(1, len(joined) + 1):
            expression = " OR ".join(f"({' AND '.join(subset)})" for subset in combinations(joined, count))
            hits = self._query_table(table, f"own: ({expression})", newest, depth)
            keys.update(hits)
            if len(hits) < depth:
                break
        fallback = self._query_table(table, _join_or(common), newest, depth) if len(keys) < depth else None
        self.is_exhausted &= fallback is not None and len(fallback) < depth
        return keys.union(fallback or ())

    def _query_table(self, table: SearchTable, expression: str, order: str, depth: int) -> list[int]:
        condition, values = self._where
        # The inner LIMIT keeps SQLite from flattening this, which would look up every match before sorting.
        ordered = f"SELECT rowid AS found FROM {table} WHERE {table} MATCH ? ORDER BY {order} LIMIT -1"
        sql = f"SELECT key FROM ({ordered}) CROSS JOIN passages ON key = found WHERE {condition} LIMIT ?"
        return self._search.fetch_column(sql, expression, *values, depth)


def _join_or(terms: Sequence[str]) -> str:
    return " OR ".join(f'"{term}"' for term in terms)
