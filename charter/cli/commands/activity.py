from typing import Annotated

from typer import Argument, Option

from charter.cli.context import CliContext, Reply
from charter.cli.entry_formats import build_entry_reply
from charter.cli.formats import format_time, style_id
from charter.cli.options import Author, EventName, IdempotencyKey, Limit
from charter.cli.registry import command, register_group
from charter.cli.screen import Screen
from charter.operations import activity
from charter.operations.activity import Activity
from charter.operations.entries import add_entry

register_group("activity", "Read the activity feed, and add notes to it.")


@command("activity list", "charter activity list -n 20")
def list_activity(cli: CliContext, limit: Limit = None) -> Reply:
    """List activity, oldest first. --limit selects the newest."""
    return _build_list_reply(activity.list_activity(cli.project, limit=limit))


@command("activity new", "charter activity new --as planner")
def list_new_activity(
    cli: CliContext,
    reader: Annotated[str, Option("--as", metavar="NAME", help="Reader name. Each reader has its own cursor.")],
    peek: Annotated[bool, Option("--peek", help="Do not advance the cursor.")] = False,
    limit: Limit = None,
) -> Reply:
    """List the activity after the reader's cursor, and advance the cursor."""
    return _build_list_reply(activity.catch_up(cli.project, reader, peek=peek, limit=limit))


@command("activity note", "charter activity note 'Deployed to staging' --about auth")
def add_note(
    cli: CliContext,
    text: Annotated[str, Argument(metavar="TEXT", help="The note's text.")],
    about: Annotated[
        list[str] | None, Option(metavar="ID", help="A related entry, document, span or work item. Repeatable.")
    ] = None,
    author: Author = None,
    idempotency_key: IdempotencyKey = None,
) -> Reply:
    """Add a note to the activity feed."""
    note = add_entry(cli.project, "note", text, cite=about or (), author=author, idempotency_key=idempotency_key)
    return build_entry_reply(note)


@command("activity show", "charter activity show 3f9a")
def show_activity(cli: CliContext, name: EventName) -> Reply:
    """Show one activity record."""
    record = activity.show_activity(cli.project, name)

    def render(screen: Screen) -> None:
        screen.print_text(record.summary)
        subject = record.subject_id and f"{record.subject_kind} {record.subject_id}"
        created = format_time(record.created_at)
        screen.print_fields(("type", record.type), ("by", record.actor), ("when", created), ("about", subject))

    return Reply(record, render)


def _build_list_reply(records: list[Activity]) -> Reply:
    rows = [[style_id(event.id), format_time(event.created_at), event.actor or "", event.summary] for event in records]
    return Reply(records, lambda screen: screen.print_table(["id", "when", "by", "what"], rows, empty="Nothing."))
