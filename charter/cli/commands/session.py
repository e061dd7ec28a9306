from typing import Annotated

from typer import Argument, Option

from charter.cli.context import CliContext, Reply
from charter.cli.formats import format_time, print_next_step, style_id, style_status
from charter.cli.options import Author, IdempotencyKey, Limit
from charter.cli.registry import command, register_group
from charter.cli.screen import TableRow
from charter.operations import sessions
from charter.operations.sessions import SessionView
from charter.text import shorten_id

register_group("session", "Track active agents. A session's claims and working memories end with it.")

SessionName = Annotated[str, Argument(metavar="ID", envvar="CHARTER_SESSION", help="Session id or unique prefix.")]


@command("session start", "charter session start --as planner --client claude-code")
def start_session(
    cli: CliContext,
    agent: Author = None,
    host: Annotated[str | None, Option(metavar="NAME", help="Never shared. Default: this machine's hostname.")] = None,
    client: Annotated[str | None, Option(metavar="NAME", help="The program that the agent runs in.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="The agent's model.")] = None,
    framework: Annotated[str | None, Option(metavar="NAME", help="The agent's framework.")] = None,
    capability: Annotated[list[str] | None, Option(metavar="NAME", help="An agent capability. Repeatable.")] = None,
    idempotency_key: IdempotencyKey = None,
) -> Reply:
    """Start a session. Set CHARTER_SESSION to its id to run commands in it."""
    session = sessions.start_session(
        cli.project,
        agent=agent,
        host=host,
        client=client,
        model=model,
        framework=framework,
        capabilities=capability or (),
        idempotency_key=idempotency_key,
    )
    return Reply(session, lambda screen: print_next_step(screen, f"export CHARTER_SESSION={session.id}"))


@command("session heartbeat", "charter session heartbeat 3f9a")
def record_heartbeat(cli: CliContext, name: SessionName) -> Reply:
    """Record a heartbeat for the session. Claims are not renewed."""
    return _build_status_reply(sessions.record_heartbeat(cli.project, name))


@command("session end", "charter session end 3f9a")
def end_session(cli: CliContext, name: SessionName) -> Reply:
    """End a session, and release its claims."""
    return _build_status_reply(sessions.end_session(cli.project, name))


@command("session list", "charter session list -n 10")
def list_sessions(cli: CliContext, limit: Limit = None) -> Reply:
    """List the sessions of agents and runs, oldest first. --limit selects the newest."""
    views = sessions.list_sessions(cli.project, limit=limit)
    rows: list[TableRow] = []
    for session in views:
        status, last_seen = style_status(session.status), format_time(session.last_seen_at)
        rows.append([style_id(session.id), session.agent, status, last_seen, session.client or "", session.model or ""])
    columns = ["id", "agent", "status", "seen", "client", "model"]
    return Reply(views, lambda screen: screen.print_table(columns, rows, empty="No sessions."))


@command("session show", "charter session show 3f9a")
def show_session(cli: CliContext, name: SessionName) -> Reply:
    """Show a session and its claimed work items."""
    session = sessions.show_session(cli.project, name)
    fields = [
        *((key, getattr(session, key)) for key in ("id", "agent", "host", "client", "model", "framework")),
        ("status", style_status(session.status)),
        ("can", ", ".join(session.capabilities)),
        ("seen", format_time(session.last_seen_at)),
        ("holds", ", ".join(map(shorten_id, session.work_item_ids))),
    ]
    return Reply(session, lambda screen: screen.print_fields(*fields))


def _build_status_reply(session: SessionView) -> Reply:
    status = style_status(session.status)
    return Reply(session, lambda screen: screen.print_line("Session ", style_id(session.id), " is ", status, "."))
