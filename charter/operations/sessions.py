"""Sessions: which agents and runs are working, what they have claimed, and their heartbeats."""

import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from charter.authoring.authors import MAX_NAME_CHARACTERS, get_author
from charter.context import Context
from charter.errors import ConflictError, NotFoundError
from charter.files import write_atomically
from charter.operations.decorators import operation
from charter.project.project import Project
from charter.records.base import extend_record, generate_id
from charter.records.consumers import Registration
from charter.records.entries import Session
from charter.records.runs import Request
from charter.records.work import WorkItem
from charter.runs.run_directory import RunDirectory
from charter.sharing.facade import try_pull, try_push
from charter.store.queries import iter_started_requests
from charter.text import format_count, from_timestamp, shorten_id, to_single_line
from charter.work.claims import set_claim
from charter.work.queue import iter_items_mentioning

IDLE_TIMEOUT = 1800
HEARTBEAT_COMMIT_INTERVAL = 900  # In seconds. Heartbeats in between go to a local file, to keep the log small.


class SessionView(Session, kw_only=True):
    status: Literal["live", "quiet", "ended"]
    last_seen_at: str
    work_item_ids: list[str]  # The items that it has claimed.
    request_id: str | None


@operation
def start_session(
    project: Project,
    *,
    agent: str | None = None,
    host: str | None = None,
    client: str | None = None,
    model: str | None = None,
    framework: str | None = None,
    capabilities: Sequence[str] = (),
    idempotency_key: str | None = None,
) -> SessionView:
    """Start a session. Its claims and working memories end when it ends."""

    def normalize(text: str | None) -> str | None:
        return to_single_line(text or "", MAX_NAME_CHARACTERS).strip() or None

    with project.open_write("human.ui") as (transaction, context):
        session_id = generate_id("session", idempotency_key)
        session = context.index.get(Session, session_id)
        if session is None:
            now = transaction.next_timestamp()
            session = Session(
                id=session_id,
                created_at=now,
                updated_at=now,
                agent=get_author(transaction, context, agent),
                host=normalize(host or socket.gethostname()),
                client=normalize(client),
                model=normalize(model),
                framework=normalize(framework),
                capabilities=list(filter(None, map(normalize, capabilities))),
            )
            transaction.put(session)
            summary = f"Start session {shorten_id(session.id)} of {session.agent}"
            transaction.add_summary(summary)
            transaction.emit_event("session.started", summary, session_id=session.id, actor=session.agent)
        return _build_view(context, session)


@operation
def record_heartbeat(project: Project, name: str) -> SessionView:
    """Record a heartbeat for the session. Claims are not renewed."""
    with project.open_write() as (transaction, context):
        session = _resolve_session(context, name)
        if session.ended_at:
            raise ConflictError(f"Session {shorten_id(session.id)} has ended.", "Start another.")
        write_atomically(_get_heartbeat_file(context, session), context.now.encode())
        is_due = transaction.start_time - from_timestamp(session.updated_at) >= HEARTBEAT_COMMIT_INTERVAL
        if is_due and context.index.get(Session, session.id):
            session.updated_at = transaction.next_timestamp()
            transaction.put(session)
            transaction.add_summary(f"Note that session {shorten_id(session.id)} of {session.agent} is alive")
        return _build_view(context, session)


@operation
def end_session(project: Project, name: str) -> SessionView:
    """End the session and release its claims without counting an attempt."""
    from charter.runs.lifecycle import cancel_run

    is_shared = bool(show_session(project, name).work_item_ids) and try_pull(project)
    with project.open_write("human.ui") as (transaction, context):
        session = _resolve_session(context, name)
        if not session.ended_at and not context.index.get(Session, session.id):
            hint = f"End it with `charter request cancel {shorten_id(session.id)}`."
            raise ConflictError("This session is a run.", hint)
        if not session.ended_at:
            session.ended_at = session.updated_at = transaction.next_timestamp()
            transaction.put(session)
            claimed = _list_claimed(context, session)
            claim_count = format_count(len(claimed), "claim")
            summary = f"End session {shorten_id(session.id)} of {session.agent}, freeing {claim_count}"
            transaction.add_summary(summary)
            transaction.emit_event("session.ended", summary, session_id=session.id, actor=session.agent)
            for item, delivery_key in claimed:
                claim = item.deliveries[delivery_key].claim
                request = context.index.get(Request, claim.request_id if claim else None)
                set_claim(transaction, [item], delivery_key, None)
                if request and request.status == "executing":
                    cancel_run(transaction, request, "Its session ended.")
        _get_heartbeat_file(context, session).unlink(missing_ok=True)
        view = _build_view(context, session)
    if is_shared:
        try_push(project)
    return view


@operation
def list_sessions(project: Project, *, limit: int | None = None) -> list[SessionView]:
    """Return the sessions of interactive agents and runs, oldest first. `limit` selects the newest."""
    with project.open_read() as context:
        runs = [_build_run_session(context, run) for run in iter_started_requests(context.index, limit)]
        sessions = sorted([*context.index.find(Session, last=limit), *runs], key=lambda session: session.created_at)
        return [_build_view(context, session) for session in sessions[::-1][:limit][::-1]]


@operation
def show_session(project: Project, name: str) -> SessionView:
    with project.open_read() as context:
        return _build_view(context, _resolve_session(context, name))


def _resolve_session(context: Context, name: str) -> Session:
    try:
        return context.index.resolve(Session, name)
    except NotFoundError as error:
        try:
            return _build_run_session(context, context.index.resolve(Request, name))
        except NotFoundError:
            raise error from None


def _build_run_session(context: Context, run: Request) -> Session:
    registration = context.index.get(Registration, run.registration_id)
    model = registration.consumer.runner_config.get("model") if registration else None
    return Session(
        id=run.id,
        created_at=run.created_at,
        updated_at=run.updated_at,
        ended_at=None if run.status == "executing" else run.updated_at,
        agent=run.consumer_id,
        host=socket.gethostname() if RunDirectory(context.repo, run.id).path.exists() else None,
        client="charter",
        model=str(model) if model else None,
        framework=run.runner_kind,
        capabilities=registration.consumer.capabilities if registration else [],
    )


def _list_claimed(context: Context, session: Session) -> list[tuple[WorkItem, str]]:

    return [
        (item, delivery_key)
        for item in iter_items_mentioning(context, session.id)
        for delivery_key, delivery in item.deliveries.items()
        if (claim := delivery.get_active_claim(context.now)) and session.id in (claim.session_id, claim.request_id)
    ]


def _build_view(context: Context, session: Session) -> SessionView:
    heartbeat_file, run = _get_heartbeat_file(context, session), context.index.get(Request, session.id)
    is_running_here = run and not session.ended_at and RunDirectory(context.repo, run.id).path.exists()
    last_seen = context.now
    if not is_running_here:
        last_seen = max(session.updated_at, heartbeat_file.read_text() if heartbeat_file.exists() else "")
    is_quiet = from_timestamp(context.now) - from_timestamp(last_seen) > IDLE_TIMEOUT
    return extend_record(
        session,
        SessionView,
        status="ended" if session.ended_at else "quiet" if is_quiet else "live",
        last_seen_at=last_seen,
        work_item_ids=[] if session.ended_at else [item.id for item, _ in _list_claimed(context, session)],
        request_id=run.id if run else None,
    )


def _get_heartbeat_file(context: Context, session: Session) -> Path:
    return context.repo.local_dir / "sessions" / session.id
