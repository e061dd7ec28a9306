"""The commands for each entry kind, generated from `KINDS`."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

from typer import Argument, Option

from charter.cli.context import CliContext, Reply
from charter.cli.entry_formats import build_entry_reply, print_entries, print_entry, print_versions
from charter.cli.formats import print_next_step
from charter.cli.options import Author, EntryName, IdempotencyKey, Limit, Vector, build_id_option, parse_vector
from charter.cli.registry import command, register_group
from charter.cli.screen import Screen
from charter.operations import entries, moves
from charter.records.kinds import KINDS, WITHDRAW, Field, Kind, Move
from charter.text import shorten_id

Parameters = dict[str, tuple[Any, Any]]
REQUIRED = inspect.Parameter.empty

ID: Parameters = {"name": (EntryName, REQUIRED)}
AUTHOR: Parameters = {"author": (Author, None)}
EXPECT_OPTION = Option(metavar="VERSION", help="Fail unless the entry is at this version.")
EXPECT: Parameters = {"expect": (Annotated[str | None, EXPECT_OPTION], None)}


def _build_list_option(flag: str, metavar: str, help_text: str) -> tuple[Any, None]:
    return Annotated[list[str] | None, Option(flag, metavar=metavar, help=f"{help_text} Repeatable.")], None


EVIDENCE: Parameters = {
    "evidence": _build_list_option("--evidence", "TEXT", "A test, a file, a measurement or a link.")
}


def _define_command(
    path: str, example: str, summary: str, parameters: Parameters, action: Callable[..., Reply]
) -> None:
    """Register the command `path`. It calls `action` with the project and the arguments that are not None."""

    def run_action(cli: CliContext, **values: Any) -> Reply:
        return action(cli.project, **{name: value for name, value in values.items() if value is not None})

    keyword = inspect.Parameter.KEYWORD_ONLY
    options = [
        inspect.Parameter(name, keyword, annotation=annotation, default=default)
        for name, (annotation, default) in parameters.items()
    ]
    run_action.__signature__ = inspect.Signature([inspect.Parameter("cli", keyword), *options])  # type: ignore[attr-defined]
    run_action.__doc__ = summary
    command(path, f"charter {path} {example}".strip())(run_action)


def _build_field_option(field: Field, *, is_new: bool) -> tuple[Any, Any]:
    if field.is_list:
        return _build_list_option(field.flag, "NAME", field.help)
    value_type: Any = Literal[field.choices] if field.choices else str
    help_text = field.help + (f" Default: {field.default}." if field.default and is_new else "")
    option = Option(field.flag, help=help_text, metavar=None if field.choices else "TEXT")
    if field.required and is_new:
        return Annotated[value_type, option], REQUIRED
    return Annotated[value_type | None, option], None


def _build_row_options(kind: Kind) -> Parameters:
    return {"rows": _build_list_option(f"--{kind.row}", "TEXT", f"One {kind.row}.")} if kind.row else {}


def _define_add(kind: Kind, path: str) -> None:
    parameters: Parameters = {
        "text": (Annotated[str, Argument(metavar="TEXT", help=f"The {kind.name}.")], REQUIRED),
        **{field.name: _build_field_option(field, is_new=True) for field in kind.fields},
        **_build_row_options(kind),
        "cite": _build_list_option("--cite", "ID", "An entry, document, span or work item that it depends on."),
    }
    if kind.name == "plan":
        help_text = "A step. For one with dependencies, use `work add --plan`."
        parameters["steps"] = _build_list_option("--step", "TITLE", help_text)
    if kind.can_hold:
        option = build_id_option("work", "--holds", "ID", "A work item that it blocks. Repeatable.")
        parameters["holds"] = (Annotated[list[str] | None, option], None)
    if kind.name == "question":
        option = Option("--blocking", help="In a run: block the run's own work.")
        parameters["blocking"] = (Annotated[bool, option], False)
    if kind.name in ("memory", "fact", "answer"):
        parameters |= {
            **EVIDENCE,
            "keep": (Annotated[str | None, Option(metavar="DURATION", help="Time until it expires.")], None),
            "private": (Annotated[bool, Option("--private", help="Never share it with the remote.")], False),
            "vector": (Vector, None),
        }

    def add_entry(project: Any, vector: str | None = None, **values: Any) -> Reply:
        return build_entry_reply(entries.add_entry(project, kind.name, vector=parse_vector(vector), **values))

    summary = f"Add {'an' if kind.name[0] in 'aeiou' else 'a'} {kind.name}. {kind.help}"
    parameters |= {**AUTHOR, "idempotency_key": (IdempotencyKey, None)}
    _define_command(path, kind.example, summary, parameters, add_entry)


def _define_reads(kind: Kind) -> None:
    def list_entries(project: Any, **values: Any) -> Reply:
        views = entries.list_entries(project, kind=kind.name, **values)
        return Reply(views, lambda screen: print_entries(screen, kind, views))

    def show_details(project: Any, name: str) -> Reply:
        entry = entries.show_entry(project, name, kind=kind.name)
        return Reply(entry, lambda screen: print_entry(screen, entry))

    def list_versions(project: Any, name: str) -> Reply:
        versions = entries.entry_history(project, name, kind=kind.name)
        return Reply(versions, lambda screen: print_versions(screen, versions))

    status = Option("--status", metavar="STATUS", help="Filter by status, or `all`. Default: not withdrawn or expired.")
    filters: Parameters = {
        "status": (Annotated[str | None, status], None),
        "cites": (Annotated[str | None, Option(metavar="ID", help="Only entries that cite this id.")], None),
        "limit": (Limit, None),
    }
    summary = f"List {kind.name} entries, oldest first. --limit selects the newest."
    _define_command(f"{kind.name} list", "", summary, filters, list_entries)
    _define_command(f"{kind.name} show", "3f9a", f"Show one {kind.name}.", ID, show_details)
    _define_command(f"{kind.name} history", "3f9a", f"List the versions of one {kind.name}.", ID, list_versions)


def _define_update(kind: Kind) -> None:
    fields = [field for field in kind.fields if field.name not in ("memory_kind", "name")]
    parameters: Parameters = {
        "entry": ID["name"],
        "expect": (Annotated[str, EXPECT_OPTION], REQUIRED),
        "text": (Annotated[str | None, Option("--text", metavar="TEXT", help="The new text.")], None),
        **{field.name: _build_field_option(field, is_new=False) for field in fields},
        **({} if kind.is_gate else _build_row_options(kind)),
        **(EVIDENCE if kind.name in ("memory", "fact") else {}),
        **AUTHOR,
    }
    _define_command(
        f"{kind.name} update",
        "3f9a --expect 1 --text 'New words'",
        f"Update one {kind.name}. Evidence and rows are appended, not replaced.",
        parameters,
        lambda project, **values: build_entry_reply(entries.update_entry(project, kind=kind.name, **values)),
    )


def _define_transition(path: str, kind: Kind | None, move: Move) -> None:
    parameters, example = dict(ID), "3f9a"
    if move.note == "reason":
        parameters["note"] = (Annotated[str, Option("--reason", metavar="TEXT", help="The reason.")], REQUIRED)
        example += " --reason 'It no longer applies'"
    elif move.note:
        parameters["note"] = (Annotated[str, Argument(metavar="TEXT", help=f"The {move.note}.")], REQUIRED)
        example += f" 'The {move.note}'"
    if kind and move.verb == "supersede":
        parameters["rationale"] = _build_field_option(kind.fields[0], is_new=True)

    def apply_transition(project: Any, **values: Any) -> Reply:
        return build_entry_reply(moves.move_entry(project, move=move.verb, kind=kind.name if kind else None, **values))

    _define_command(path, example, move.help, {**parameters, **EXPECT, **AUTHOR}, apply_transition)


def _define_row_checks(kind: Kind) -> None:
    number = Annotated[int, Argument(metavar="N", help=f"The {kind.row} number, from 1.")]
    row: Parameters = {**ID, "row": (number, REQUIRED)}

    def mark_row(project: Any, **values: Any) -> Reply:
        return build_entry_reply(entries.mark_row(project, kind=kind.name, **values))

    example, summary = "3f9a 1 --evidence tests/test_login.py", f"Mark a {kind.row} done, with evidence."
    _define_command(f"{kind.name} check", example, summary, {**row, **EVIDENCE, **EXPECT, **AUTHOR}, mark_row)
    summary = f"Mark a {kind.row} not done."
    uncheck_parameters = {**row, **EXPECT, **AUTHOR}
    _define_command(f"{kind.name} uncheck", "3f9a 1", summary, uncheck_parameters, partial(mark_row, done=False))


def _define_propose(kind: Kind) -> None:
    def create_proposal(project: Any, **values: Any) -> Reply:
        from charter.operations.proposing import propose_entry

        proposal = propose_entry(project, kind=kind.name, **values)

        def render(screen: Screen) -> None:
            screen.print_diff(proposal.patch)
            command = f"charter proposal apply {shorten_id(proposal.id)}"
            print_next_step(screen, command, "write it into the working tree")

        return Reply(proposal, render)

    into = Annotated[str | None, build_id_option("document", "--into", "DOC", "Target spec. Default: a new one.")]
    summary = f"Create a proposal that adds a {kind.name} to a spec."
    parameters = {**ID, "document": (into, None)}
    _define_command(f"{kind.name} propose", "3f9a --into auth", summary, parameters, create_proposal)


def _define_promote(path: str) -> None:
    fields = {field.name: _build_field_option(field, is_new=False) for field in KINDS["fact"].fields}
    public = Annotated[bool, Option("--public", help="Share the fact even if the memory is private.")]
    _define_command(
        path,
        "3f9a --topic tooling",
        "Promote a memory to a fact, or an idea to a work item.\n\n"
        "The fact cites the memory. --topic defaults to pattern, and --provenance to conversation.",
        {"entry": ID["name"], **fields, **EVIDENCE, "public": (public, False), **AUTHOR},
        lambda project, **values: build_entry_reply(moves.promote_entry(project, **values)),
    )


def _define_kind(kind: Kind) -> None:
    register_group(kind.name, kind.help)
    _define_add(kind, f"{kind.name} add")
    _define_reads(kind)
    if kind.is_editable:
        _define_update(kind)
    if kind.is_gate:
        _define_row_checks(kind)
    if kind.name in ("fact", "decision"):
        _define_propose(kind)
    for move in kind.moves:
        _define_transition(f"{kind.name} {move.verb}", kind, move)
    if kind.name in ("fact", "rule", "decision"):
        _define_transition(f"{kind.name} reaffirm", kind, REAFFIRM)


REAFFIRM = Move("reaffirm", "", "Confirm that a suspect entry is still valid.")
_define_add(KINDS["memory"], "remember")
_define_transition("withdraw", None, WITHDRAW)
_define_transition("reaffirm", None, REAFFIRM)
_define_promote("promote")
for _kind in KINDS.values():
    if _kind.name != "note":
        _define_kind(_kind)
