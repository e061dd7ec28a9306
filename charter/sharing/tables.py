"""Owns the `outbox` table of records that the remote may lack, and the `refused` table of invalid fetched files."""

from collections.abc import Iterable

from charter.sharing.tree import get_record_path
from charter.store.index import Index


def add_to_outbox(index: Index, paths: list[str]) -> None:
    rows = [(path,) for path in set(map(get_record_path, paths))]
    index.execute_many("INSERT OR REPLACE INTO outbox VALUES (?, NULL)", rows)


def is_outbox_empty(index: Index) -> bool:
    return not index.fetch_value("SELECT 1 FROM outbox")


def list_unevaluated_paths(index: Index) -> list[str]:
    return index.fetch_column("SELECT path FROM outbox WHERE kept IS NULL")


def set_withheld_reason(index: Index, path: str, reason: str | None) -> None:
    """Record why `path` is withheld. Without a `reason`, remove it from the outbox."""
    if reason:
        index.execute("UPDATE outbox SET kept = ? WHERE path = ?", reason, path)
    else:
        index.execute("DELETE FROM outbox WHERE path = ?", path)


def clear_withheld_reasons(index: Index) -> None:
    index.execute("UPDATE outbox SET kept = NULL")


def count_withheld_reasons(index: Index) -> dict[str, int]:
    return dict(index.fetch_rows("SELECT kept, count(*) FROM outbox WHERE kept NOT NULL GROUP BY kept"))


def add_refusals(index: Index, refusals: list[tuple[str, str]]) -> None:
    index.execute_many("INSERT OR REPLACE INTO refused VALUES (?, ?)", refusals)


def remove_refusals(index: Index, paths: Iterable[str]) -> None:
    index.execute_many("DELETE FROM refused WHERE path = ?", [(path,) for path in paths])


def list_refusals(index: Index) -> list[tuple[str, str]]:
    """Return the path and the reason of each refused file."""
    return index.fetch_rows("SELECT path, reason FROM refused")


def is_refused(index: Index, path: str) -> bool:
    return bool(index.fetch_value("SELECT 1 FROM refused WHERE path = ?", path))
