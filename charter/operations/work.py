"""Adding, listing and explaining work items."""

from collections.abc import Sequence
from itertools import islice

from charter.authoring.tasks import queue_task
from charter.consumers.matching import Match, explain_matches
from charter.context import Context
from charter.errors import CharterError, InvalidError
from charter.operations.decorators import operation
from charter.project.project import Project
from charter.records.base import Model, generate_id
from charter.records.work import ANY_CONSUMER, WorkItem, WorkStatus
from charter.text import format_count, shorten_id
from charter.work.claims import format_item_label
from charter.work.queue import build_match_subject, get_item_status, is_on_branch, iter_items, list_delivery_keys
from charter.work.readiness import find_cyclic_subtasks, get_blocking_reason
from charter.work.tasks import Task, parse_tasks
from charter.work.views import WorkView, build_work_view


class Explanation(Model):
    work_item_id: str
    status: WorkStatus
    on_branch: bool
    consumers: list[Match]
    obstacles: list[str]  # The blocking reason of each delivery that is not ready.


class ImportResult(Model):
    work_item_ids: list[str]


@operation
def list_work(
    project: Project,
    *,
    status: WorkStatus | None = None,
    document: str | None = None,
    consumer: str | None = None,
    unfinished: bool = False,
    all_branches: bool = False,
    limit: int | None = None,
) -> list[WorkView]:
    """Return this branch's work items, oldest first."""
    with project.open_read() as context:
        open_only = unfinished or status not in (None, "done", "ignored")
        document_ids = context.view.resolve_document_ids(document) if document else None
        consumer_id = context.registry.resolve_id(consumer) if consumer else None
        items = iter_items(context, document_ids, open_only=open_only)
        items = (item for item in items if not item.superseded and consumer_id in (None, *item.matched_consumer_ids))
        views = (build_work_view(context, item) for item in items)
        views = (view for view in views if (all_branches or view.on_branch) and status in (None, view.status))
        views = (view for view in views if not (unfinished and view.status in ("done", "ignored")))
        return list(islice(views, limit))


@operation
def show_work(project: Project, name: str) -> WorkView:
    with project.open_read() as context:
        return build_work_view(context, context.index.resolve(WorkItem, name))


@operation
def explain_work(project: Project, name: str) -> Explanation:
    """Return why each consumer does or does not match the item, and what blocks it."""
    with project.open_read() as context:
        item = context.index.resolve(WorkItem, name)
        matches = explain_matches(context.registry.subscribers, build_match_subject(context, item))
        for match in matches:
            _reconcile_match(context, item, match)
        reasons = [] if is_on_branch(context, item) else ["its change is not in this branch's history"]
        for delivery_key in list_delivery_keys(context, item):
            if reason := get_blocking_reason(context, item, delivery_key):
                reasons.append(reason if delivery_key == ANY_CONSUMER else f"{delivery_key}: {reason}")
        return Explanation(item.id, get_item_status(context, item), is_on_branch(context, item), matches, reasons)


@operation
def add_work(
    project: Project,
    title: str,
    *,
    body: str = "",
    consumer: str | None = None,
    priority: int = 0,
    after: Sequence[str] = (),
    documents: Sequence[str] = (),
    parent: str | None = None,
    plan: str | None = None,
    cites: Sequence[str] = (),
    flow: str | None = None,
    phase: str | None = None,
    idempotency_key: str | None = None,
) -> WorkView:
    """Queue a manual item. Higher `priority` runs first, and the item waits for every item in `after` to finish."""
    task = Task(
        title,
        body,
        consumer=consumer,
        priority=priority,
        after=list(after),
        documents=list(documents),
        parent=parent,
        plan=plan,
        cites=list(cites),
        flow=flow,
        phase=phase,
    )
    with project.open_write("human.ui", sync=bool(documents or cites)) as (transaction, context):
        item = queue_task(transaction, context, task, generate_id("work", idempotency_key))
        _reject_cycles(context, [item])
        transaction.add_summary(f"Add {format_item_label(item)}")
        return build_work_view(context, item)


@operation
def import_work(project: Project, content: bytes, *, idempotency_key: str | None = None) -> ImportResult:
    """Queue every line of a JSON Lines file, or none. A line's `after` may name another line's `key`."""
    tasks = parse_tasks(content)
    ids = {
        line: generate_id("work", task.idempotency_key or (idempotency_key and f"{idempotency_key}:{line}"))
        for line, task in tasks.items()
    }
    keys = {task.key: ids[line] for line, task in tasks.items() if task.key}
    with project.open_write("human.ui", sync=True) as (transaction, context):
        for line, task in tasks.items():
            try:
                queue_task(transaction, context, task, ids[line], keys)
            except CharterError as error:
                hint = f"{error.hint} Nothing was imported.".strip()
                raise InvalidError(f"Line {line}: {error.message}", hint) from None
        _reject_cycles(context, [context.index.resolve(WorkItem, ids[line]) for line in tasks if tasks[line].parent])
        transaction.add_summary(f"Import {format_count(len(transaction.events), 'work item')}")
    return ImportResult(list(ids.values()))


def _reject_cycles(context: Context, added: list[WorkItem]) -> None:
    circular = find_cyclic_subtasks(context) if any(item.parent_id for item in added) else set()
    if item := next((item for item in added if item.id in circular), None):
        hint = "A parent waits for its subtasks. Remove a link."
        raise InvalidError(f"{format_item_label(item)} would wait for itself.", hint)


def _reconcile_match(context: Context, item: WorkItem, match: Match) -> None:
    """Update `match` to agree with the result stored at the item's creation, since the consumer may have changed."""
    was_matched = match.consumer_id in item.matched_consumer_ids
    consumer = context.registry.consumers.get(match.consumer_id)
    if consumer is None:
        match.matched, match.reason = False, "its file is not on this branch"
    elif match.matched and not was_matched:
        match.matched = False
        match.reason = (
            f"it subscribed after {shorten_id(item.id)} was made; `charter consumer match-queued {consumer.id}` "
            "hands it waiting work"
        )
    elif was_matched and not match.matched and consumer.status != "archived":
        match.matched, match.reason = True, f"it matched when the item was made, though now {match.reason}"
