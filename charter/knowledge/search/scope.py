"""Filters that restrict the passages a search can return."""

from collections.abc import Sequence
from typing import NamedTuple

from charter.knowledge.search.index import SEARCH_TABLES, SearchTable
from charter.store.index import JSON_EACH, encode_json_list

SPEC = "spec"  # The `kind` of a spec section, alongside the entry kinds.


class Scope(NamedTuple):
    kinds: Sequence[str] = ()
    topic: str | None = None
    author: str | None = None
    sources: Sequence[str] | None = None  # Restricts results to these entry ids and spec version ids.
    path: str | None = None  # Selects one path among files with identical content.
    shared_only: bool = False

    @property
    def tables(self) -> list[SearchTable]:
        requested = {{"memory": "memories", SPEC: "sections"}.get(kind, "entries") for kind in self.kinds}
        return [table for table in SEARCH_TABLES if table in requested or not requested]

    def build_where_clause(self, view: str, now: str) -> tuple[str, list[object]]:
        clauses: dict[str, object] = {
            "(expires_at IS NULL OR expires_at > ?)": now,
            "(shelf != 'sections' OR EXISTS (SELECT 1 FROM specs WHERE view = ? AND blob = source))": view,
            f"kind IN {JSON_EACH}": encode_json_list(self.kinds) if self.kinds else None,
            "topic = ?": self.topic,
            "author = ?": self.author,
            f"+source IN {JSON_EACH}": None if self.sources is None else encode_json_list(self.sources),
            "is_private IS NOT ?": 1 if self.shared_only else None,
        }
        active = {clause: value for clause, value in clauses.items() if value is not None}
        return " AND ".join(active), list(active.values())
