"""A span and its expected position after an edit."""

from typing import NamedTuple

Span = tuple[int, int]


class Case(NamedTuple):
    kind: str
    span: Span
    label: Span | None


Trial = tuple[list[str], list[Case]]
"""The successive versions, and the spans in the first version."""
