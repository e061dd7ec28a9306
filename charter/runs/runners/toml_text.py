"""Edits TOML, which tomllib cannot write, and preserves the surrounding text."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple


class TomlStatement(NamedTuple):
    """A header, a key with its value, a comment or a blank line."""

    text: str
    table: tuple[str, ...]
    is_header: bool
    value: dict[str, Any]


def format_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{format_toml(key)} = {format_toml(entry)}" for key, entry in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False, default=str)


def set_table_values(text: str, table: tuple[str, ...], values: Mapping[str, object]) -> str:
    """Return `text` with `values` set under the header of `table`. A new table is appended."""
    newline = "\r\n" if "\r\n" in text else "\n"
    text += newline * (text[-1:] not in ("", "\n"))
    lines = "".join(f"{key} = {format_toml(value)}{newline}" for key, value in values.items())
    statements = list(_parse_statements(text))
    if not any(statement.table == table for statement in statements):
        return f"{text}{newline * bool(text)}[{'.'.join(table)}]{newline}{lines}"
    return "".join(
        statement.text + lines * (statement.is_header and statement.table == table)
        for statement in statements
        if statement.table != table or statement.is_header or statement.value.keys().isdisjoint(values)
    )


def remove_table(text: str, table: tuple[str, ...]) -> str:
    """Return `text` without `table`. Comment lines are kept, since they may describe the next table."""
    output: list[str] = []
    for statement in _parse_statements(text):
        if statement.table[: len(table)] != table or not statement.value:
            output.append(statement.text)
        elif statement.is_header and output and not output[-1].strip():
            output.pop()
    return "".join(output)


def _parse_statements(text: str) -> Iterator[TomlStatement]:
    table: tuple[str, ...] = ()
    pending = ""
    for line in text.splitlines(keepends=True):
        pending += line
        # A multi-line value does not parse until its last line is added.
        with suppress(tomllib.TOMLDecodeError):
            value, is_header = tomllib.loads(pending), pending.lstrip().startswith("[")
            table = _get_table_path(value) if is_header else table
            yield TomlStatement(pending, table, is_header, value)
            pending = ""


def _get_table_path(header: object) -> tuple[str, ...]:
    tables = header.items() if isinstance(header, dict) else ()
    return next(((key, *_get_table_path(inner)) for key, inner in tables), ())
