"""Builds a pydantic model from an operation's parameters, so that front ends need not repeat them."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Unpack, get_args, get_origin, get_type_hints

import pydantic
from pydantic.alias_generators import to_camel

from charter.errors import InvalidError

MAX_INTEGER = 10**9
INTEGER = Annotated[int, pydantic.Field(ge=-MAX_INTEGER, le=MAX_INTEGER)]
COUNT = Annotated[int, pydantic.Field(ge=0, le=MAX_INTEGER)]
COUNT_PARAMETERS = ("limit", "offset", "max_runs")
PLAIN_TYPES: dict[object, object] = {
    Sequence[str]: list[str],
    Sequence[float]: list[float],
    int: INTEGER,
    int | None: INTEGER | None,
}
INTERNAL_PARAMETERS = ("project", "observer", "stop")

Parameters = dict[str, tuple[Any, Any]]  # The type and default of each parameter, by name. `...` means no default.


def get_signature(operation: Callable[..., object]) -> inspect.Signature:
    """Return the signature, with a `ForwardRef` for each type that its module imports only for type checking."""
    return inspect.signature(operation, annotation_format=Format.FORWARDREF)


def get_parameters(operation: Callable[..., object]) -> Parameters:
    parameters: Parameters = {}
    for name, parameter in get_signature(operation).parameters.items():
        annotation = parameter.annotation
        if get_origin(annotation) is Unpack:
            parameters |= {key: (hint, None) for key, hint in get_type_hints(get_args(annotation)[0]).items()}
        else:
            default = ... if parameter.default is parameter.empty else parameter.default
            field_type = COUNT | None if name in COUNT_PARAMETERS else PLAIN_TYPES.get(annotation, annotation)
            parameters[name] = (field_type, default)
    return {name: value for name, value in parameters.items() if name not in INTERNAL_PARAMETERS}


def build_model(
    title: str, parameters: Parameters, aliases: Mapping[str, Sequence[str]] | None = None
) -> type[pydantic.BaseModel]:
    """Return a model whose fields accept their `aliases` and camelCase names. The schema shows the first of these."""
    fields: dict[str, Any] = {}
    for name, (annotation, default) in parameters.items():
        names = (*(aliases or {}).get(name, ()), to_camel(name))
        alias = pydantic.AliasChoices(*names) if names[1:] else names[0]
        fields[name] = (annotation, pydantic.Field([] if default == () else default, validation_alias=alias))
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    return pydantic.create_model(title, __config__=config, **fields)


def build_input_error(errors: Sequence[Mapping[str, Any]], hint: str) -> InvalidError:
    """Convert the first of pydantic's `errors` to an `InvalidError`."""
    error = errors[0]
    location = ".".join(str(part) for part in error["loc"] if part not in ("body", "query")) or "The input"
    return InvalidError(f"{location}: {error['msg']}.", hint, code="usage")
