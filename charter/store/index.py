"""The SQLite index of all records on the ref, queryable by their keys."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from charter.errors import AmbiguousError, NotFoundError
from charter.records.base import Record
from charter.records.registry import RECORD_TYPES
from charter.store import schema
from charter.store.schema import Meta

BUSY_TIMEOUT = 60
CACHE_KILOBYTES = 48_000  # An upper limit, which only bulk operations reach.
MAX_CANDIDATES = 6
JSON_EACH = "(SELECT value FROM json_each(?))"


class CorruptIndexError(sqlite3.DatabaseError):
    """Index corruption that SQLite does not detect."""


class Index:
    def __init__(self, path: Path | None) -> None:
        database = path or ":memory:"
        self._db = sqlite3.connect(database, timeout=BUSY_TIMEOUT, isolation_level=None, check_same_thread=False)
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute(f"PRAGMA cache_size = -{CACHE_KILOBYTES}")

    @property
    def has_schema(self) -> bool:
        return bool(self.fetch_value("PRAGMA user_version") == schema.SCHEMA_VERSION)

    @property
    def tip(self) -> Any:
        """The commit of refs/charter that is indexed, or None."""
        return self.get_meta(Meta.TIP)

    def passes_quick_check(self) -> bool:
        return bool(self.fetch_value("PRAGMA quick_check") == "ok")

    def create_schema(self) -> None:
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("BEGIN IMMEDIATE")
        for (table,) in self.fetch_rows("SELECT name FROM sqlite_master WHERE type = 'table'"):
            self._db.execute(f'DROP TABLE "{table}"')
        for statement in schema.generate_statements():
            self._db.execute(statement)
        self._db.execute(f"PRAGMA user_version = {schema.SCHEMA_VERSION}")
        self._db.commit()

    def execute(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._db.execute(sql, values)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._db.executemany(sql, rows)

    def fetch_rows(self, sql: str, *values: object) -> list[Any]:
        return self._db.execute(sql, values).fetchall()

    def fetch_column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self._db.execute(sql, values)]

    def fetch_value(self, sql: str, *values: object) -> Any:
        row = self._db.execute(sql, values).fetchone()
        return row[0] if row else None

    def get_meta(self, key: str) -> Any:
        return self.fetch_value("SELECT value FROM meta WHERE key = ?", key)

    def set_meta(self, key: str, value: object) -> None:
        self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)

    def put_all(self, records: Sequence[Record]) -> None:
        for kind, group in groupby(records, lambda record: type(record)):
            batch, (statement, read_columns, list_keys) = list(group), _prepare_insert(kind)
            self._db.executemany(statement, [(*read_columns(item), msgspec.json.encode(item)) for item in batch])
            for key in list_keys:
                if pairs := [(value, item.id) for item in batch for value in getattr(item, key)]:
                    self._db.executemany(f"INSERT OR IGNORE INTO {kind.record_type}_{key} VALUES (?, ?)", pairs)

    def get[R: Record](self, kind: type[R], record_id: str | None) -> R | None:
        content = self.fetch_value(f"SELECT json FROM {kind.record_type} WHERE id = ?", record_id)
        return _decode_row(kind, content) if content else None

    def resolve[R: Record](self, kind: type[R], name: str) -> R:
        """Return the record whose id is `name` or uniquely starts with it. Raise if there is none."""
        if record := self.get(kind, name):
            return record
        prefix = name.strip().lower()
        sql = f"SELECT id FROM {kind.record_type} WHERE id >= ? AND id < ? LIMIT {MAX_CANDIDATES}"
        candidates = self.fetch_column(sql, prefix, prefix + "~") if prefix else []
        if len(candidates) > 1:
            raise AmbiguousError(kind.display_name, name, candidates)
        if not candidates:
            command = kind.display_name.split()[0]
            raise NotFoundError(f"There is no {kind.display_name} '{name}'.", f"See `charter {command} list`.")
        return self.resolve(kind, candidates[0])

    def get_all[R: Record](self, kind: type[R], record_ids: Iterable[str | None]) -> Iterator[R]:
        """Return the records of those `record_ids` that exist."""
        return filter(None, (self.get(kind, record_id) for record_id in record_ids))

    def find[R: Record](self, kind: type[R], /, *, last: int | None = None, **keys: object) -> list[R]:
        """Return the records that match `keys`, oldest first, or only the `last` newest. None values are ignored."""
        return list(self.iter_newest(kind, limit=last, **keys))[::-1]

    def iter_newest[R: Record](self, kind: type[R], /, *, limit: int | None = None, **keys: object) -> Iterator[R]:
        where, values = _build_where_clause(kind, keys)
        clause = f"{where} ORDER BY created_at DESC, id DESC LIMIT ?"
        return self.select(kind, clause, *values, -1 if limit is None else limit)

    def find_by_prefix[R: Record](self, kind: type[R], prefix: str, limit: int, *, newest: bool = False) -> Iterator[R]:
        """Return `limit` records whose ids start with `prefix`: the first by id, or the `newest`."""
        clause = f"WHERE id >= ? AND id < ? ORDER BY {'created_at DESC' if newest else 'id'} LIMIT ?"
        return self.select(kind, clause, prefix, prefix + "~", limit)

    def count(self, kind: type[Record], /, **keys: object) -> int:
        where, values = _build_where_clause(kind, keys)
        return int(self.fetch_value(f"SELECT count(*) FROM {kind.record_type} {where}", *values))

    def has_any(self, kind: type[Record], /, **keys: object) -> bool:
        where, values = _build_where_clause(kind, keys)
        return bool(self.fetch_value(f"SELECT 1 FROM {kind.record_type} {where}", *values))

    def list_distinct(self, kind: type[Record], column: str, /, **keys: object) -> list[Any]:
        where, values = _build_where_clause(kind, keys)
        return self.fetch_column(f"SELECT DISTINCT {column} FROM {kind.record_type} {where}", *values)

    def select[R: Record](self, kind: type[R], clause: str, *values: object) -> Iterator[R]:
        for (content,) in self._db.execute(f"SELECT json FROM {kind.record_type} {clause}", values):
            yield _decode_row(kind, content)

    def copy_view(self, source: str, target: str) -> None:
        for table, columns in schema.VIEW_COLUMNS.items():
            self.execute(f"INSERT INTO {table} SELECT ?, {columns} FROM {table} WHERE view = ?", target, source)

    def drop_view(self, view: str) -> None:
        for table in schema.VIEW_COLUMNS:
            self.execute(f"DELETE FROM {table} WHERE view = ?", view)

    def clear_tables(self, tables: Iterable[str]) -> None:
        for table in tables:
            self.execute(f"DELETE FROM {table}")

    def clear_all(self) -> None:

        for name, kind in RECORD_TYPES.items():
            self.clear_tables([name, *(f"{name}_{key}" for key in kind.index_keys if schema.is_list_key(key))])
        self.clear_tables((*schema.HISTORY_TABLES, *schema.SHARING_TABLES, *schema.OTHER_TABLES))

    def commit(self) -> None:
        self._db.commit()

    def rollback(self) -> None:
        self._db.rollback()

    def close(self) -> None:
        self._db.close()


def encode_json_list(values: Sequence[object]) -> str:
    """Encode `values` as the parameter of JSON_EACH."""
    return msgspec.json.encode(values).decode()


def _build_where_clause(kind: type[Record], keys: dict[str, object]) -> tuple[str, list[object]]:
    filters = {key: value for key, value in keys.items() if value is not None}
    conditions = [
        f"id IN (SELECT id FROM {kind.record_type}_{key} WHERE value = ?)" if schema.is_list_key(key) else f"{key} = ?"
        for key in filters
    ]
    return f"WHERE {' AND '.join(conditions)}" if conditions else "", list(filters.values())


@cache
def _prepare_insert(kind: type[Record]) -> tuple[str, Callable[[Record], tuple[object, ...]], list[str]]:
    columns = ("id", "created_at", *schema.get_columns(kind))
    statement = f"INSERT OR REPLACE INTO {kind.record_type} VALUES ({'?, ' * len(columns)}?)"
    return statement, attrgetter(*columns), list(filter(schema.is_list_key, kind.index_keys))


@cache
def _get_decoder(kind: type[Record]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


def decode_record[R: Record](kind: type[R], content: bytes) -> R:
    record: R = _get_decoder(kind).decode(content)
    return record


def _decode_row[R: Record](kind: type[R], content: bytes) -> R:
    try:
        return decode_record(kind, content)
    except (msgspec.DecodeError, UnicodeDecodeError, TypeError) as error:
        # Only valid records are inserted, so the database file is corrupt.
        raise CorruptIndexError(error) from error
