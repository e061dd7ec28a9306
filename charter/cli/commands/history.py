from typing import Annotated

import msgspec
from typer import Option

from charter.cli.context import CliContext, Reply
from charter.cli.formats import format_time, style_id, style_status
from charter.cli.options import ConsumerFilter, DocumentFilter, EventName, Limit, build_id_option
from charter.cli.registry import command, register_group
from charter.cli.screen import Screen
from charter.operations import events
from charter.operations.events import Link
from charter.text import to_single_line

register_group("event", "List and show recorded events.")

DEFAULT_TERMINAL_LIMIT = 50


@command("log", "charter log --document auth")
def show_log(
    cli: CliContext,
    document: DocumentFilter = None,
    item: Annotated[str | None, build_id_option("work", "--item", "ID", "Filter by work item.")] = None,
    consumer: ConsumerFilter = None,
    tree: Annotated[bool, Option("--tree", help="Show a tree of work items, runs and their results.")] = False,
    limit: Limit = None,
) -> Reply:
    """Show the audit log, newest first. On a terminal, --limit defaults to 50."""
    if limit is None and cli.out.is_terminal and not cli.is_json:
        limit = DEFAULT_TERMINAL_LIMIT
    if tree:
        links = events.log_tree(cli.project, document=document, item=item, consumer=consumer, limit=limit)
        return Reply(links, lambda screen: _print_tree(screen, links, None))
    entries = events.read_audit_log(cli.project, document=document, item=item, consumer=consumer, limit=limit)

    def render(screen: Screen) -> None:
        rows = [
            [style_id(entry.commit), format_time(entry.created_at), (entry.authority, "dim"), entry.subject]
            for entry in entries
        ]
        screen.print_table(["commit", "when", "authority", "what"], rows, empty="Nothing matches.")

    return Reply(entries, render)


@command("event list", "charter event list --type spec.document.upserted")
def list_events(
    cli: CliContext,
    event_type: Annotated[
        str | None, Option("--type", metavar="TYPE", help="Filter by type, or by a pattern such as 'spec.*'.")
    ] = None,
    document: DocumentFilter = None,
    consumer: ConsumerFilter = None,
    limit: Limit = None,
) -> Reply:
    """List events, oldest first. --limit selects the newest."""
    records = events.list_events(cli.project, event_type=event_type, document=document, consumer=consumer, limit=limit)

    def render(screen: Screen) -> None:
        rows = [
            [style_id(event.id), format_time(event.created_at), event.type, (event.authority, "dim"), event.summary]
            for event in records
        ]
        screen.print_table(["id", "when", "type", "authority", "summary"], rows, empty="No events.")

    return Reply(records, render)


@command("event show", "charter event show 3f9a")
def show_event(cli: CliContext, name: EventName) -> Reply:
    """Show an event, and the ids that it references."""
    event = events.show_event(cli.project, name)
    fields = msgspec.to_builtins(event)
    fields |= {f"source.{key}": value for key, value in (fields.pop("source") or {}).items()}
    return Reply(event, lambda screen: screen.print_fields(*fields.items()))


def _print_tree(screen: Screen, links: list[Link], indent: str | None) -> None:
    for link in links:
        is_last = link is links[-1]
        prefix = "" if indent is None else indent + ("└─ " if is_last else "├─ ")
        title = f"  {to_single_line(link.title, 80)}"
        screen.print_line((prefix, "dim"), f"{link.kind} ", style_id(link.id), " ", style_status(link.status), title)
        _print_tree(screen, link.children, "" if indent is None else indent + ("   " if is_last else "│  "))
