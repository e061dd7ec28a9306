"""Queues a manual work item."""

from collections.abc import Mapping

from charter.authoring.authors import redact_secrets
from charter.consumers.matching import MatchSubject
from charter.context import Context
from charter.records.base import derive_id
from charter.records.work import WorkItem
from charter.store.transaction import Transaction
from charter.text import to_single_line
from charter.work.claims import format_item_label
from charter.work.enqueue import enqueue_item
from charter.work.tasks import Task


def queue_task(
    transaction: Transaction, context: Context, task: Task, item_id: str, keys: Mapping[str, str] = {}
) -> WorkItem:
    if existing := context.index.get(WorkItem, item_id):
        return existing
    task.check_limits()
    task.title, task.body = (redact_secrets(transaction, context, text) for text in (task.title, task.body))
    dependency_ids = (keys.get(name) or context.index.resolve(WorkItem, name).id for name in task.after)
    item = WorkItem(
        id=item_id,
        created_at=transaction.next_timestamp(),
        kind="manual",
        event_id=derive_id("event", item_id),
        title=to_single_line(task.title).strip(),
        body=task.body,
        priority=task.priority,
        depends_on=list(dict.fromkeys(dependency_ids)),
        attached_document_ids=[context.documents.resolve(name).id for name in task.documents],
        assignee=context.registry.resolve_id(task.consumer) if task.consumer else None,
        caused_by=transaction.caused_by,
        parent_id=task.parent and (keys.get(task.parent) or context.index.resolve(WorkItem, task.parent).id),
        flow=task.flow and redact_secrets(transaction, context, task.flow),
        phase=task.phase and redact_secrets(transaction, context, task.phase),
    )
    if task.parent or task.plan or task.cites:
        from charter.knowledge.steps import link_task

        link_task(context.view, item, task)
    summary = f"Add {format_item_label(item)}"
    transaction.emit_event("work.created", summary, event_id=item.event_id, work_item_id=item.id)
    return enqueue_item(transaction, context, item, MatchSubject("manual", "work.created", assignee=item.assignee))
