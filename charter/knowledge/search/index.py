"""The search index's file and schema."""

import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Literal, get_args
from weakref import WeakKeyDictionary

from charter.git.repository import Repository
from charter.store.index import JSON_EACH, Index, encode_json_list
from charter.store.lock import acquire_lock

FILE_NAME = "search.sqlite3"
SCHEMA_VERSION = 2  # Increment on any change to the tables or the tokenization.


SearchTable = Literal["memories", "entries", "sections"]
"""Each has its own FTS5 table, so that many memories neither slow a search for facts nor crowd out its results."""
SEARCH_TABLES: tuple[SearchTable, ...] = get_args(SearchTable)

SCHEMA_STATEMENTS = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value)",
    # `source` is an entry id or a spec's blob id. `own` holds the passage's terms, and `near` its neighbours' terms.
    """CREATE TABLE passages (key INTEGER PRIMARY KEY, shelf, source, kind, topic, author, is_private, expires_at,
        thread, asked, length, own, near, line, heading, text)""",
    "CREATE INDEX passages_source ON passages (source)",
    "CREATE INDEX passages_thread ON passages (thread, key) WHERE thread NOT NULL",
    "CREATE INDEX passages_asked ON passages (asked) WHERE asked NOT NULL",
    "CREATE TABLE shelves (shelf PRIMARY KEY, passages, length)",
    "CREATE TABLE terms (term, shelf, passages, PRIMARY KEY (term, shelf)) WITHOUT ROWID",
    "CREATE TABLE specs (view, blob, path, PRIMARY KEY (view, blob, path)) WITHOUT ROWID",
    "CREATE INDEX specs_blob ON specs (blob)",
    "CREATE TABLE vectors (key, model, vector, UNIQUE (key, model))",
    *(f"CREATE VIRTUAL TABLE {table} USING fts5(own, near, content='', tokenize='ascii')" for table in SEARCH_TABLES),
    *(f"INSERT INTO shelves VALUES ('{table}', 0, 0)" for table in SEARCH_TABLES),
)

_in_memory: WeakKeyDictionary[Repository, SearchIndex] = WeakKeyDictionary()


class SearchIndex(Index):
    def run_transaction[T](self, action: Callable[[SearchIndex], T]) -> T:
        self.execute("BEGIN")
        try:
            if not self.fetch_value("SELECT 1 FROM sqlite_master"):
                for statement in SCHEMA_STATEMENTS:
                    self.execute(statement)
                self.set_meta("layout", SCHEMA_VERSION)
            if self.get_meta("layout") != SCHEMA_VERSION:
                raise sqlite3.DatabaseError("another version of Charter made the search index")
            result = action(self)
            self.commit()
        finally:
            self.rollback()
        return result

    def add_postings(self, keys: Sequence[int]) -> None:
        self._update_postings(keys, 1)

    def remove_postings(self, keys: Sequence[int]) -> None:
        """Remove passages from the FTS5 tables. Call this before their terms change, since FTS5 needs the old ones."""
        self._update_postings(keys, -1)

    def remove_sources(self, sources: Sequence[str]) -> None:
        keys = self.fetch_column(f"SELECT key FROM passages WHERE source IN {JSON_EACH}", encode_json_list(sources))
        self.remove_postings(keys)
        for table in ("passages", "vectors"):
            self.execute(f"DELETE FROM {table} WHERE key IN {JSON_EACH}", encode_json_list(keys))

    def _update_postings(self, keys: Sequence[int], sign: int) -> None:
        for table in SEARCH_TABLES if keys else ():
            selection = f"FROM passages WHERE key IN {JSON_EACH} AND shelf = ? ORDER BY key"
            values = encode_json_list(keys), table
            frequencies, count, total = Counter[str](), 0, 0
            for own, near, length in self.execute(f"SELECT own, near, length {selection}", *values):
                frequencies.update({*own.split(), *near.split()})
                count, total = count + sign, total + sign * length
            if not count:
                continue
            command = "NULL" if sign > 0 else "'delete'"
            sql = f"INSERT INTO {table} ({table}, rowid, own, near) SELECT {command}, key, own, near {selection}"
            self.execute(sql, *values)
            sql = "UPDATE shelves SET passages = passages + ?, length = length + ? WHERE shelf = ?"
            self.execute(sql, count, total, table)
            self.execute_many(
                "INSERT INTO terms VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET passages = passages + excluded.passages",
                [(term, table, sign * passages) for term, passages in sorted(frequencies.items())],
            )


def join_terms(terms: Sequence[str]) -> str:
    """Pad each term with its own spaces, so that `str.count` matches whole terms, even consecutive repeats."""
    return f" {'  '.join(terms)} " if terms else ""


def with_search_index[T](repo: Repository, action: Callable[[SearchIndex], T]) -> T:
    """Run `action` in one transaction under an exclusive lock. On `DatabaseError`, delete the index and retry."""
    file = repo.local_dir / FILE_NAME
    if not os.access(repo.local_dir, os.W_OK):
        if repo not in _in_memory:
            _in_memory[repo] = SearchIndex(None)
        return _in_memory[repo].run_transaction(action)

    def run_action() -> T:
        with closing(SearchIndex(file)) as search:
            return search.run_transaction(action)

    with acquire_lock(repo.local_dir / "search.lock"):
        try:
            return run_action()
        except sqlite3.DatabaseError:
            for corrupt_file in repo.local_dir.glob(FILE_NAME + "*"):
                corrupt_file.unlink()
        return run_action()
