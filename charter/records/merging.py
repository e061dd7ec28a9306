"""Merges two copies of a record. Each rule is a maximum or a union, so clones converge in any order."""

from typing import Any

import msgspec
from msgspec.structs import replace

from charter.records.base import LOCAL_MARKER, Record
from charter.records.entries import Entry, Row, Session
from charter.records.project import ProjectRecord
from charter.records.work import Delivery, WorkItem

CUSTOM_MERGE_FIELDS: dict[type[Record], dict[str, Any]] = {
    WorkItem: {"matched_consumer_ids": [], "deliveries": {}, "superseded": False},
    Entry: {"rows": []},
    ProjectRecord: {"roots": [], "short_roots": [], "baselines": []},
    Session: {"host": None},
}
"""Fields with their own merge rule, and their blank values. Other record types merge by `merge_rank` alone."""


def merge_records[R: Record](left: R, right: R) -> R:
    if left == right:
        return left
    merged = max(left, right, key=_rank_state)
    text_source = max(left, right, key=_rank_text)
    merged = replace(merged, withheld=text_source.withheld, **_get_text_fields(text_source))
    if isinstance(merged, WorkItem) and isinstance(left, WorkItem) and isinstance(right, WorkItem):
        merged.matched_consumer_ids = sorted({*left.matched_consumer_ids, *right.matched_consumer_ids})
        merged.superseded = left.superseded or right.superseded
        keys = sorted({*left.deliveries, *right.deliveries})
        candidates = {key: (left.get_delivery(key), right.get_delivery(key)) for key in keys}
        merged.deliveries = {key: max(pair, key=_rank_delivery) for key, pair in candidates.items()}
    if isinstance(merged, ProjectRecord) and isinstance(left, ProjectRecord) and isinstance(right, ProjectRecord):
        merged.roots = _merge_names(left.roots, right.roots)
        merged.short_roots = _merge_names(left.short_roots, right.short_roots)
        merged.baselines = [list(commits) for commits in sorted({*map(tuple, left.baselines + right.baselines)})]
    if isinstance(merged, Entry) and isinstance(left, Entry) and isinstance(right, Entry):
        merged.rows = _merge_rows(left.rows, right.rows)
    if isinstance(merged, Session) and isinstance(left, Session) and isinstance(right, Session):
        merged.host = max(filter(None, (left.host, right.host)), default=None)
    return merged


def withhold_text[R: Record](record: R) -> R:
    fields = msgspec.structs.fields(record)
    blanks = {field.name: _get_default(field) for field in fields if field.name in record.text_fields}
    return replace(record, withheld=True, **blanks)


def _merge_names(left: list[str], right: list[str]) -> list[str]:
    longer = max(left, right, key=lambda names: (len(names), names))
    return [*longer, *sorted({*left, *right} - {*longer})]


def _merge_rows(left: list[Row], right: list[Row]) -> list[Row]:
    """Merge row by row, so that two clones can each complete different rows."""
    ordered = sorted([*left, *right], key=lambda row: (row.id, row.revision, msgspec.json.encode(row)))
    return list({row.id: row for row in ordered}.values())


def _get_default(field: msgspec.structs.FieldInfo) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def _get_text_fields(record: Record) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.text_fields}


def _rank_version(record: Record) -> tuple[int, str]:
    return record.merge_rank, getattr(record, "updated_at", None) or getattr(record, "decided_at", None) or ""


def _rank_completeness(encoded: bytes) -> int:
    """Rank a clone's own copy above the shared one, in which LOCAL_MARKER replaces values."""
    return -encoded.count(LOCAL_MARKER.encode())


def _rank_state(record: Record) -> tuple[object, ...]:
    """Return a sort key that prefers higher rank, then earlier creation, then completeness, then the encoded bytes."""
    state = msgspec.json.encode(replace(withhold_text(record), **CUSTOM_MERGE_FIELDS.get(type(record), {})))
    return _rank_version(record), [-ord(character) for character in record.created_at], _rank_completeness(state), state


def _rank_text(record: Record) -> tuple[object, ...]:
    """Return a sort key for the text fields. Length counts, because a partly withheld copy is shorter."""
    text = msgspec.json.encode(_get_text_fields(record))
    return _rank_version(record), not record.withheld, _rank_completeness(text), len(text), text


def _rank_delivery(delivery: Delivery) -> tuple[object, ...]:
    state = msgspec.json.encode(replace(delivery, result_text=None))
    text = delivery.result_text
    text_rank = (text is not None, _rank_completeness(msgspec.json.encode(text)), text or "")
    return delivery.merge_rank, delivery.outcome is not None, state, *text_rank
