"""How every command converts its values and treats a repeated option."""

import inspect
import json
import subprocess
from copy import copy
from typing import get_args

import pytest
import typer
from typer.core import TyperCommand, TyperOption

from charter.cli.registry import build_parser, load_all_commands
from tests.support import Repo

COMMANDS = load_all_commands()
SUPPORTED_SETTINGS = {"default", "param_decls", "help", "metavar", "autocompletion", "envvar", "min", "max"}
DISPLAY_SETTINGS = {"hidden", "show_default", "show_envvar", "show_choices"}


def get_command(path):
    # Uncached, because a command keeps the help option of its first context, and these contexts have no parent.
    command = build_parser.__wrapped__(path)
    for name in path:
        command = command.commands[name]
    return command


def get_valid_values(parameter):
    return list(parameter.type_descriptor.choices or ("1", "2"))[:2]


def build_arguments(parameter, values):
    if not isinstance(parameter, TyperOption):
        return values
    return [word for value in values for word in (parameter.opts[0], value)[: 1 if parameter.is_flag else 2]]


def build_required_arguments(command, omitted):
    required = [parameter for parameter in command.params if parameter.required and parameter is not omitted]
    return [word for parameter in required for word in build_arguments(parameter, get_valid_values(parameter)[:1])]


def parse_values(command, arguments):
    """Return each value with its type, or None if the arguments are refused."""
    try:
        return {name: repr(value) for name, value in command.make_context("charter", list(arguments)).params.items()}
    except typer.TyperException:
        return None


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_a_repeated_option_is_used_twice_or_refused(tmp_path, path):
    command = get_command(path)
    for option in (parameter for parameter in command.params if isinstance(parameter, TyperOption)):
        values = get_valid_values(option)
        repeated = (
            [option.opts[0], *option.secondary_opts] if option.secondary_opts else build_arguments(option, values)
        )
        arguments = [*build_required_arguments(command, option), *repeated]
        assert option.multiple == ("Repeatable" in (option.help or "")), option.name
        if option.multiple:
            assert list(map(str, command.make_context("charter", arguments).params[option.name])) == values
        elif option.is_flag and not option.secondary_opts:
            assert command.make_context("charter", arguments).params[option.name] is True
        else:
            error = Repo(tmp_path).run_failing(*path, *arguments)
            assert (error["code"], "only once" in error["message"]) == ("usage", True)
            assert option.opts[0] in error["message"]


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_values_are_converted_as_typer_converts_them(path):
    command = get_command(path)
    reference = copy(command)
    reference.__class__ = TyperCommand
    for parameter in command.params:
        for values in ([], *([value] for value in (*get_valid_values(parameter), "x", "", "-1", "0.5", "9" * 12))):
            arguments = [*build_required_arguments(command, parameter), *build_arguments(parameter, values)]
            assert parse_values(command, arguments) == parse_values(reference, arguments), arguments


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_no_parameter_declares_validation_that_would_be_ignored(path):
    for parameter in list(inspect.signature(COMMANDS[path].handler).parameters.values())[1:]:
        _, declaration = get_args(parameter.annotation)
        defaults = vars(typer.Option() if isinstance(declaration, typer.models.OptionInfo) else typer.Argument())
        settings = {name for name, value in vars(declaration).items() if value != defaults[name]}
        assert settings <= SUPPORTED_SETTINGS | DISPLAY_SETTINGS, parameter.name


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("work list -n 1 --limit=2", "Option --limit/-n can be given only once."),
        ("work list -n x", "Invalid value for '--limit' / '-n': 'x' is not an integer."),
        ("serve --port 65536", "Invalid value for '--port': it must be at most 65535, not 65536."),
        ("run --max-cost nan", "Invalid value for '--max-cost': it must be at least 0, not nan."),
        ("review --format pdf", "Invalid value for '--format': 'pdf' is not one of 'text', 'markdown', 'html'."),
        ("work show", "Missing argument 'ID'."),
        ("work report a --token b", "Missing option '--outcome'. Choose from: seen, done, failed, blocked, ignored"),
        ("work show a b", "Unexpected extra arguments: 'b'."),
        ("consumer add a --set x=1 --set x=2", "--set gives a second value for 'x'."),
        ("consumer add a --model m --set model=n", "--set gives a second value for 'model'."),
    ],
)
def test_a_usage_error_names_the_parameter(repo, arguments, expected):
    assert repo.run_failing(*arguments.split())["message"] == expected


def test_a_value_that_looks_like_its_option_is_not_a_repetition(repo):
    assert repo.run_json("work", "add", "Task", "--body", "--body")["body"] == "--body"


def test_batch_refuses_a_repeated_option_and_continues(repo):
    lines = '["work", "add", "A", "--priority", 1, "--priority", 2]\n["work", "list"]\n'
    with repo.spawn_cli("batch", stdin=subprocess.PIPE) as batch:
        refusal, items = map(json.loads, batch.communicate(lines)[0].splitlines())
    assert (refusal["error"]["message"], items) == ("Option --priority can be given only once.", [])
