"""Validates an entry against the definition of its kind in `KINDS`."""

import math
from collections.abc import Mapping, Sequence
from typing import TypedDict

from charter.errors import InvalidError
from charter.records.entries import Entry
from charter.records.kinds import KINDS, Field, Kind
from charter.text import to_single_line

MAX_TEXT_CHARACTERS = 100_000
MAX_BODY_CHARACTERS = 1_000_000
MAX_LIST_ITEMS = 1000
MAX_DIMENSIONS = 8192


class EntryFields(TypedDict, total=False):
    """The kind-specific fields. Each kind accepts a subset."""

    memory_kind: str | None
    topic: str | None
    provenance: str | None
    confidence: str | None
    level: str | None
    selectors: Sequence[str] | None
    consumers: Sequence[str] | None
    phase: str | None
    flow: str | None
    rationale: str | None
    severity: str | None
    artifact_kind: str | None
    body: str | None
    question: str | None
    name: str | None


def get_kind(name: str) -> Kind:
    if name not in KINDS:
        raise InvalidError(f"'{name}' is not a kind of entry.", f"Use one of: {', '.join(KINDS)}.")
    return KINDS[name]


def set_fields(entry: Entry, values: Mapping[str, object]) -> None:
    """Validate `values` and assign them to `entry`. None keeps a field's current value, or else sets its default."""
    kind = KINDS[entry.kind]
    field_names = {field.name for field in kind.fields}
    if unknown := [name for name, value in values.items() if value is not None and name not in field_names]:
        hint = f"Its fields are: {', '.join(sorted(field_names)) or 'none'}."
        raise InvalidError(f"Kind `{kind.name}` has no field `{unknown[0]}`.", hint)
    for field in kind.fields:
        value = values.get(field.name)
        if isinstance(value, str):
            setattr(entry, field.name, [value] if field.is_list else _validate_field(field, value))
        elif isinstance(value, Sequence):
            setattr(entry, field.name, list(value))
        elif not field.is_list and getattr(entry, field.name) is None:
            setattr(entry, field.name, field.default)


def check_entry(entry: Entry) -> None:
    kind = KINDS[entry.kind]
    for field in kind.fields:
        if field.required and not getattr(entry, field.name):
            choices = f", one of: {', '.join(field.choices)}" if field.choices else ""
            raise InvalidError(f"Every {kind.name} needs its {field.name}.", f"Give {field.flag}{choices}.")
    if entry.confidence == "confirmed":
        require_evidence("A confirmed fact", entry.evidence)
    if kind.is_gate and not entry.rows:
        raise InvalidError(f"Every {kind.name} needs at least one {kind.row}.", f"Give --{kind.row}.")
    if entry.rows and not kind.row:
        raise InvalidError(f"Entries of kind `{kind.name}` cannot have rows.", "Use a goal, checklist or artifact.")
    if entry.holds and not kind.can_hold:
        raise InvalidError(f"Entries of kind `{kind.name}` cannot block work items.", "Use a question or checklist.")
    if entry.private and (entry.holds or kind.name in ("rule", "plan", "checklist")):
        raise InvalidError(f"This {kind.name} affects shared work, so it cannot be private.", "Omit --private.")
    if entry.kind == "answer" and not entry.expires_at:
        raise InvalidError("`--keep` is required for an answer.", "Give a duration, such as --keep 7d.")
    if max(len(entry.rows), len(entry.evidence), len(entry.citations), len(entry.holds)) > MAX_LIST_ITEMS:
        raise InvalidError(f"An entry has at most {MAX_LIST_ITEMS:,} items in each list.", "Split the entry.")
    check_vector(entry.vector)


def check_vector(vector: Sequence[float]) -> None:
    if vector and not (len(vector) <= MAX_DIMENSIONS and 0 < math.hypot(*vector) < 1e30):
        hint = f"Give up to {MAX_DIMENSIONS:,} finite numbers, not all 0."
        raise InvalidError("That vector cannot be compared.", hint)


def require_evidence(subject: str, evidence: Sequence[str]) -> None:
    if not any(item.strip() for item in evidence):
        raise InvalidError(f"{subject} needs evidence.", "Give --evidence: a test, a file, a measurement or a link.")


def _validate_field(field: Field, value: str) -> str | None:
    if field.choices:
        choice = value.strip().lower().replace("_", "-")
        if choice not in field.choices:
            hint = f"Use one of: {', '.join(field.choices)}."
            raise InvalidError(f"'{to_single_line(value, 60)}' is not a valid {field.flag[2:]}.", hint)
        return choice
    limit = MAX_BODY_CHARACTERS if field.name == "body" else MAX_TEXT_CHARACTERS
    if len(value) > limit:
        raise InvalidError(f"The {field.name} is over {limit:,} characters.", "Shorten it, or put the text in a spec.")
    return value.strip() or None
