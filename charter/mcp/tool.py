"""An MCP tool: a function and the subset of its parameters that is exposed to agents."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pydantic
from pydantic.alias_generators import to_camel

from charter.operations.signatures import build_input_error, build_model, get_parameters


@dataclass(frozen=True)
class Tool:
    name: str
    function: Callable[..., object]
    description: str
    parameter_spec: str  # The only exposed parameters, space-separated. `id=name` exposes `name` as `id`.
    descriptions: Mapping[str, str] = field(default_factory=dict)
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Enum values for the schema only. The operation validates them, with a better hint."""
    defaults: Mapping[str, object] = field(default_factory=dict)
    caller_parameter: str | None = None  # The parameter that defaults to the caller's name.
    writes: bool | str = False  # Whether the tool writes, or the name of the parameter that enables writing.
    advances_cursor: bool = False  # Whether it updates a local read cursor, which needs no session.
    is_destructive: bool = False  # Whether it can overwrite or remove existing content.
    runs_commands: bool = False

    @cached_property
    def _aliases_by_name(self) -> dict[str, str]:
        words = (word.rpartition("=") for word in self.parameter_spec.split())
        return {name: alias or to_camel(name) for alias, _, name in words}

    @cached_property
    def _input_model(self) -> type[pydantic.BaseModel]:
        declared = get_parameters(self.function)
        optional = {*self.defaults, self.caller_parameter}
        parameters = {
            name: (declared[name][0], None) if name in optional else declared[name] for name in self._aliases_by_name
        }
        return build_model(self.name, parameters, {name: [alias] for name, alias in self._aliases_by_name.items()})

    def build_input_schema(self) -> dict[str, Any]:
        schema = self._input_model.model_json_schema()
        properties = {
            alias: _simplify_schema(schema["properties"][alias])
            | ({"enum": list(self.choices[name])} if name in self.choices else {})
            | ({"description": self.descriptions[name]} if name in self.descriptions else {})
            for name, alias in self._aliases_by_name.items()
        }
        return {"type": "object", "properties": properties} | {key: schema[key] for key in schema.keys() & {"required"}}

    def parse_arguments(self, arguments: Mapping[str, object], caller: str) -> dict[str, Any]:
        """Validate `arguments` and return the function's keyword arguments. Models send null to mean omitted."""
        try:
            given_arguments = {key: value for key, value in arguments.items() if value is not None}
            parsed = self._input_model.model_validate(given_arguments)
        except pydantic.ValidationError as error:
            hint = f"{self.name} takes: {', '.join(self._aliases_by_name.values()) or 'nothing'}."
            raise build_input_error(error.errors(), hint) from None
        values = {name: getattr(parsed, name) for name in parsed.model_fields_set}
        return {**self.defaults, **({self.caller_parameter: caller} if self.caller_parameter else {}), **values}

    def will_write(self, values: Mapping[str, object]) -> bool:
        return bool(values.get(self.writes) if isinstance(self.writes, str) else self.writes)


def _simplify_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return `schema` without titles, defaults, bounds and null types, which cost tokens on every model turn."""
    first = schema.get("anyOf", [schema])[0]
    simplified = {key: first[key] for key in ("type", "enum") if key in first}
    return simplified | ({"items": _simplify_schema(first["items"])} if "items" in first else {})
