"""The typer classes of all groups and commands. They avoid typer's value conversion, which imports pydantic."""

import inspect
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, get_args, get_origin

from typer import BadParameter
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

NUMBER_NAMES = {int: "an integer", float: "a number"}


class FlagsOnlyGroup(TyperGroup):
    """A group whose options are all flags, such as `--help`."""

    def get_params(self, ctx: Any) -> list[Any]:
        """Return the flags with False as their default. typer converts None, but passes a bool through."""
        flags = super().get_params(ctx)
        for flag in flags:
            flag.default = False
        return flags


class StrictCommand(TyperCommand):
    """A command that converts its own values, and rejects a repeated option that would lose a value.

    It supports flags, `Literal` choices, `min` and `max`, lists, and types that are constructed from one string.
    A test fails when a parameter declares any other validation.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parsed_values, ctx.args, occurrences = self.make_parser(ctx).parse_args(args)
        if (help_option := self.get_help_option(ctx)) and help_option in occurrences:
            help_option.handle_parse_result(ctx, parsed_values, [])
        for parameter in self.params:
            ctx.params[parameter.name], source = parameter.consume_value(ctx, parsed_values)
            ctx.set_parameter_source(parameter.name, source)
        # Shell completion parses an incomplete command line.
        if not ctx.resilient_parsing:
            _check_repeated_options(ctx, occurrences)
            self._convert_values(ctx)
            if ctx.args:
                ctx.fail(f"Unexpected extra arguments: {', '.join(map(repr, ctx.args))}.")
        return list(ctx.args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write the parameters' help. An argument with a metavar is listed without its Python type."""
        for title, parameter_class in (("Arguments", TyperArgument), ("Options", TyperOption)):
            rows = [
                ((parameter_class is TyperArgument and parameter.metavar) or record[0], record[1])
                for parameter in self.get_params(ctx)
                if isinstance(parameter, parameter_class) and (record := parameter.get_help_record(ctx))
            ]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def _convert_values(self, ctx: Any) -> None:
        """Convert `ctx.params` in place, and fail if a required parameter is missing."""
        assert self.callback
        signature = inspect.signature(self.callback)
        for parameter in self.params:
            assert isinstance(parameter, TyperOption | TyperArgument)
            if (value := ctx.params[parameter.name]) is not None:
                value_type = _get_value_type(signature.parameters[parameter.name])
                ctx.params[parameter.name] = _convert_value(parameter, value_type, value)
            elif parameter.required:
                choices = " ".join((parameter.get_missing_message(ctx) or "").split())
                ctx.fail(f"Missing {parameter.param_type_name} {parameter.get_error_hint()}. {choices}".strip())


def _check_repeated_options(ctx: Any, occurrences: Sequence[object]) -> None:
    """Fail if an option occurs twice, unless it collects every value or is a flag without a negation."""
    for option, count in Counter(occurrences).items():
        if count == 1 or not isinstance(option, TyperOption) or option.multiple:
            continue
        if option.secondary_opts or not option.is_flag:
            ctx.fail(f"Option {'/'.join([*option.opts, *option.secondary_opts])} can be given only once.")


def _get_value_type(parameter: inspect.Parameter) -> Any:
    """Return `T` for a parameter that is annotated `Annotated[T, ...]` or `Annotated[T | None, ...]`."""
    value_type = get_args(parameter.annotation)[0]
    members = get_args(value_type)
    return next(member for member in members if member is not type(None)) if type(None) in members else value_type


def _convert_value(parameter: TyperOption | TyperArgument, value_type: Any, value: Any) -> Any:
    """Return `value` as `value_type`, or raise `BadParameter`."""
    type_arguments = get_args(value_type)
    if get_origin(value_type) is list:
        return [_convert_value(parameter, type_arguments[0], item) for item in value]
    if get_origin(value_type) is Literal:
        if value not in type_arguments:
            raise BadParameter(f"{value!r} is not one of {', '.join(map(repr, type_arguments))}.", param=parameter)
        return value
    try:
        converted = value_type(value)
    except ValueError:
        raise BadParameter(f"{value!r} is not {NUMBER_NAMES.get(value_type, 'valid')}.", param=parameter) from None
    # The comparisons are negated so that NaN fails them.
    if parameter.min is not None and not converted >= parameter.min:
        raise BadParameter(f"it must be at least {parameter.min}, not {converted}.", param=parameter)
    if parameter.max is not None and not converted <= parameter.max:
        raise BadParameter(f"it must be at most {parameter.max}, not {converted}.", param=parameter)
    return converted
