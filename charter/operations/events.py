"""`event list`, `event show` and `log`."""

from fnmatch import fnmatchcase
from itertools import product

from charter.context import Context
from charter.errors import InvalidError
from charter.operations.decorators import operation
from charter.project.project import Project
from charter.records.base import Model
from charter.records.consumers import Registration
from charter.records.events import EVENT_TYPES, Event
from charter.records.runs import Proposal, Request
from charter.records.work import WorkItem
from charter.store.audit import LogEntry, read_log
from charter.work.queue import get_item_status


class Link(Model):
    """A node in a causal tree. Its children are the records that it caused."""

    kind: str  # `work`, `request` or `proposal`.
    id: str
    title: str
    status: str
    children: list[Link]


@operation
def list_events(
    project: Project,
    *,
    event_type: str | None = None,
    document: str | None = None,
    consumer: str | None = None,
    limit: int | None = None,
) -> list[Event]:
    """Return events, oldest first. `limit` selects the newest. `event_type` may be a glob such as `spec.*`."""
    types = [name for name in EVENT_TYPES if event_type and fnmatchcase(name, event_type)]
    if event_type and not types:
        raise InvalidError(f"'{event_type}' is not an event type.", f"The types are: {', '.join(EVENT_TYPES)}.")
    with project.open_read() as context:
        documents = context.view.resolve_document_ids(document) if document else []
        consumer_id = _resolve_consumer_id(context, consumer) if consumer else None
        events: list[Event] = []
        for type_name, document_id in product(types or [""], documents or [""]):
            events += context.index.find(
                Event, type=type_name or None, document_id=document_id or None, consumer_id=consumer_id, last=limit
            )
    return sorted(events, key=lambda event: event.created_at)[0 if limit is None else max(0, len(events) - limit) :]


@operation
def show_event(project: Project, name: str) -> Event:
    with project.open_read() as context:
        return context.index.resolve(Event, name)


@operation
def read_audit_log(
    project: Project,
    *,
    document: str | None = None,
    item: str | None = None,
    consumer: str | None = None,
    limit: int | None = None,
) -> list[LogEntry]:
    """Return the audit trail, newest first, with one entry per operation."""
    with project.open_read() as context:
        filters = {
            "document_id": context.view.resolve_document_ids(document) if document else [],
            "work_item_id": [context.index.resolve(WorkItem, item).id] if item else [],
            "consumer_id": [_resolve_consumer_id(context, consumer)] if consumer else [],
        }
    return read_log(project.repo, filters, limit)


@operation
def log_tree(
    project: Project,
    *,
    document: str | None = None,
    item: str | None = None,
    consumer: str | None = None,
    limit: int | None = None,
) -> list[Link]:
    """Return causal trees, newest first. Each starts at a person's action and includes the runs and their results."""
    with project.open_read() as context:
        index = context.index
        if item:
            items = [index.resolve(WorkItem, item)]
        elif document:
            document_ids = context.view.resolve_document_ids(document)
            items = [work_item for name in document_ids for work_item in index.find(WorkItem, document_id=name)]
        else:
            items = index.find(WorkItem)
        if consumer:
            consumer_id = _resolve_consumer_id(context, consumer)
            items = [work_item for work_item in items if consumer_id in work_item.matched_consumer_ids]
        roots: dict[str, WorkItem] = {}
        for work_item in sorted(items, key=lambda work_item: work_item.created_at, reverse=True):
            if len(roots) == limit:
                break
            root = _find_root_cause(context, work_item)
            roots[root.id] = root
        return [_build_item_link(context, root, set()) for root in roots.values()]


def _resolve_consumer_id(context: Context, name: str) -> str:
    return name if context.index.find(Registration, consumer_id=name, last=1) else context.registry.resolve_id(name)


def _find_root_cause(context: Context, item: WorkItem) -> WorkItem:
    for _ in range(item.depth):
        request = context.index.get(Request, item.caused_by)
        item = context.index.get(WorkItem, request.work_item_ids[0] if request else item.follows) or item
    return item


def _build_item_link(context: Context, item: WorkItem, visited: set[str]) -> Link:
    index = context.index
    requests = [request for request in index.find(Request, work_item_ids=item.id) if request.id not in visited]
    visited.update(request.id for request in requests)
    children = [_build_request_link(context, request, visited) for request in requests]
    followers = index.find(WorkItem, follows=item.id)
    children += [_build_item_link(context, follower, visited) for follower in followers if not follower.caused_by]
    return Link("work", item.id, item.title, get_item_status(context, item), children)


def _build_request_link(context: Context, request: Request, visited: set[str]) -> Link:
    proposals = context.index.find(Proposal, request_id=request.id)
    children = [Link("proposal", proposal.id, ", ".join(proposal.paths), proposal.status, []) for proposal in proposals]
    caused_items = context.index.find(WorkItem, caused_by=request.id)
    children += [_build_item_link(context, item, visited) for item in caused_items]
    title = f"{request.consumer_id}: {request.result_text}" if request.result_text else request.consumer_id
    return Link("request", request.id, title, request.report_status or request.status, children)
