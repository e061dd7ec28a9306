"""Edits keys in a YAML settings file, preserving the formatting of the rest."""

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import RoundTripRepresenter

from charter.errors import InvalidError
from charter.specs.content import decode_text
from charter.specs.settings.yaml import YamlError, normalize_key, parse_yaml


class _RawScalar(str):
    """A scalar kept as source text, because YAML's conversion would reformat it, or fail as on 2019-02-30."""

    tag: str


class _Constructor(RoundTripConstructor):
    def construct_raw_scalar(self, node: Any) -> _RawScalar:
        scalar = _RawScalar(node.value)
        scalar.tag = node.tag
        return scalar


class _Representer(RoundTripRepresenter):
    def represent_raw_scalar(self, scalar: _RawScalar) -> Any:
        return self.represent_scalar(scalar.tag, str(scalar))


for _tag in ("null", "bool", "int", "float", "timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _Constructor.construct_raw_scalar)
_Representer.add_representer(_RawScalar, _Representer.represent_raw_scalar)


def edit_settings(content: bytes, changes: Mapping[str, object]) -> bytes:
    """Return YAML `content` with `changes` applied, keeping comments and key order. A None value removes its key."""
    text = decode_text(content)
    yaml, document = _load_document(text)
    # ruamel.yaml drops the comments of a file that contains only comments.
    output = io.StringIO(text if document is None else "")
    output.seek(0, io.SEEK_END)
    document = document or {}
    for key, value in changes.items():
        source_key = next((name for name in document if normalize_key(str(name)) == normalize_key(key)), key)
        if value is None:
            document.pop(source_key, None)
        elif key == "share" and isinstance(document.get(source_key), dict):
            document[source_key]["remote"] = value
        else:
            document[source_key] = value
    yaml.dump(document, output)
    original_values = _parse_other_values(text, changes)
    if original_values is not None and _parse_other_values(output.getvalue(), changes) != original_values:
        raise InvalidError("The file cannot be rewritten without changing its other keys.", "Make the change by hand.")
    return output.getvalue().encode()


def _parse_other_values(text: str, changes: Mapping[str, object]) -> dict[str, Any] | None:
    """Return the values not in `changes`, or None if `text` is invalid. ruamel.yaml alters some unusual layouts."""
    try:
        values = parse_yaml(text).value or {}
    except YamlError:
        return None
    changed_keys = {*map(normalize_key, changes)}
    if not isinstance(values, dict):
        return None
    return {key: value for key, value in values.items() if normalize_key(key) not in changed_keys}


def _load_document(text: str) -> tuple[YAML, Any]:
    """Return the round-trip YAML instance and the document, which is None if `text` has only comments."""
    yaml = YAML()
    yaml.Constructor, yaml.Representer = _Constructor, _Representer
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.composer.warn_double_anchors = False
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        document = yaml.load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = f" at line {mark.line + 1}" if mark else ""
        message = f"The file cannot be rewritten{location}: {getattr(error, 'problem', error)}."
        raise InvalidError(message, "Fix that line, or make the change by hand.") from None
    return yaml, None if document == "" else document
