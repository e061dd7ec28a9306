"""The event feed, and the activity view of it: each event with its time, actor and subject.

The feed is in the order that this clone received events. A timestamp cannot be its cursor, because a newly pulled event
may be older than all the others.
"""

import re

from charter.authoring.entries import can_read_entry
from charter.context import Context
from charter.errors import InvalidError
from charter.files import write_atomically
from charter.git.history import diff_commits
from charter.operations.decorators import operation
from charter.project.project import Project
from charter.records.base import Model, derive_id
from charter.records.entries import Entry
from charter.records.events import Authority, Event, EventType

INITIAL_ACTIVITY_COUNT = 20
SUBJECT_FIELDS = (
    ("entry", "entry_id"),
    ("comment", "comment_id"),
    ("span", "span_id"),
    ("session", "session_id"),
    ("proposal", "proposal_id"),
    ("request", "request_id"),
    ("work", "work_item_id"),
    ("document", "document_id"),
    ("consumer", "consumer_id"),
)
"""Each subject kind and its `Event` field, most specific first."""
CURSOR_PATTERN = re.compile(r"([0-9a-f]{40,64})(?:\.([0-9a-f]{40,64})\.(\d{1,9}))?")
"""Either `COMMIT` of refs/charter, or `START.END.N`, where N events between the two commits have been read."""


class Activity(Model, kw_only=True):
    id: str  # The event's id.
    created_at: str
    type: EventType
    authority: Authority
    actor: str | None
    subject_kind: str | None
    subject_id: str | None
    summary: str


class News(Model):
    cursor: str  # The cursor that resumes after this event.
    event: Event


class Feed(Model):
    cursor: str
    head: str | None
    news: list[News]


@operation
def list_activity(project: Project, *, limit: int | None = None) -> list[Activity]:
    """Return the activity, oldest first. `limit` selects the newest."""
    with project.open_read() as context:
        return [_build_activity(project, context, event) for event in context.index.find(Event, last=limit)]


@operation
def show_activity(project: Project, name: str) -> Activity:
    with project.open_read() as context:
        return _build_activity(project, context, context.index.resolve(Event, name))


@operation
def catch_up(project: Project, reader: str, *, peek: bool = False, limit: int | None = None) -> list[Activity]:
    """Return the activity received since `reader` last called, oldest first. A first call returns the latest few."""
    cursor_file = project.repo.local_dir / "readers" / derive_id(reader)
    try:
        feed = read_feed(project, cursor_file.read_text(), limit=limit)
        with project.open_read() as context:
            activities = [_build_activity(project, context, news.event) for news in feed.news]
    except FileNotFoundError, InvalidError:
        feed = read_feed(project)
        activities = list_activity(project, limit=INITIAL_ACTIVITY_COUNT if limit is None else limit)
    if not peek:
        write_atomically(cursor_file, feed.cursor.encode())
    return activities


@operation
def read_feed(project: Project, cursor: str | None = None, *, limit: int | None = None) -> Feed:
    """Return the events after `cursor`. Without `cursor`, return only the current cursor."""
    with project.open_read() as context:
        tip, head = context.index.tip, context.view.head
        match = CURSOR_PATTERN.fullmatch(cursor or tip)
        commits = filter(None, match.groups()[:2] if match else ())
        if not match or not all(project.repo.objects.resolve(f"{commit}^{{tree}}") for commit in commits):
            raise InvalidError("That is not a cursor of this clone.", "Start again without one.", code="cursor")
        start, end, offset = match[1], match[2] or tip, int(match[3] or 0)
        edits = diff_commits(project.repo, start, end, [f".charter/{Event.record_type}"]) if start != end else []
        ids = (edit.new.path.rpartition("/")[2].partition(".")[0] for edit in edits if edit.new and not edit.old)
        events = sorted(context.index.get_all(Event, ids), key=lambda event: (event.created_at, event.id))
    news = [News(end if n == len(events) else f"{start}.{end}.{n}", event) for n, event in enumerate(events, 1)]
    unread = news[offset:][:limit]
    return Feed(unread[-1].cursor if unread else cursor if cursor and news[offset:] else end, head, unread)


def _build_activity(project: Project, context: Context, event: Event) -> Activity:
    subjects = ((kind, getattr(event, key)) for kind, key in SUBJECT_FIELDS if getattr(event, key))
    kind, subject_id = next(subjects, (None, None))
    entry = context.index.get(Entry, event.entry_id)
    is_creation = event.type == "entry.created"
    is_note = entry and entry.kind == "note" and is_creation and can_read_entry(project, context, entry)
    return Activity(
        id=event.id,
        created_at=event.created_at,
        type=event.type,
        authority=event.authority,
        actor=event.actor or (event.source and event.source.author) or event.consumer_id,
        subject_kind=entry.kind if entry else kind,
        subject_id=subject_id,
        summary=entry.text if entry and is_note else event.summary,
    )
