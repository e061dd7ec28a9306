"""Applies each consumer's `onPromptChange` policy when one of its prompt documents changes."""

from collections.abc import Iterator

from charter.consumers.matching import MatchSubject, has_prompt
from charter.context import Context
from charter.records.base import derive_id
from charter.records.consumers import Consumer
from charter.records.documents import Change, Document
from charter.records.events import Event
from charter.records.work import WorkItem
from charter.store.transaction import Transaction
from charter.work.enqueue import enqueue_item
from charter.work.queue import get_item_path, get_item_status, is_on_branch, iter_document_items, iter_open_items

REVIEW_TASK = (
    "Your prompt document '{prompt}' has changed. Review your earlier work against its new text, "
    "and report what no longer follows it."
)
RERUN_TASK = (
    "Your prompt document '{prompt}' has changed since you worked on '{document}'. "
    "Do that work again, under the new text."
)


def apply_prompt_policies(
    transaction: Transaction, context: Context, changes: list[tuple[Change, Document, Event]]
) -> list[WorkItem]:
    """Enqueue and return review or rerun items. `invalidate` needs none: a packet's pins show that it is outdated."""
    items = []
    for consumer in context.registry.consumers.values():
        if consumer.on_prompt_change == "invalidate" or consumer.status == "archived":
            continue
        for change, prompt, cause in changes:
            if change.old and change.new and has_prompt(consumer, prompt):
                items += _enqueue_prompt_items(transaction, context, consumer, change, prompt, cause)
    return items


def _enqueue_prompt_items(
    transaction: Transaction, context: Context, consumer: Consumer, change: Change, prompt: Document, cause: Event
) -> list[WorkItem]:
    is_review = consumer.on_prompt_change == "review"
    event = transaction.emit_event(
        "consumer.prompt_changed",
        f"The prompt {prompt.id} of {consumer.id} changed",
        event_id=derive_id("prompt", change.id, consumer.id),
        authority="charter.system",
        consumer_id=consumer.id,
        document_id=prompt.id,
        version_id=change.new,
        previous_version_id=change.old,
        change_id=change.id,
        caused_by=cause.caused_by,
    )
    queued_paths = {
        item.repo_path
        for item in iter_open_items(context)
        if item.kind == "agent-request" and item.assignee == consumer.id and get_item_status(context, item) == "queued"
    }
    items = []
    for document in [prompt] if is_review else list(_iter_done_documents(context, consumer)):
        if not is_review and document.repo_path in queued_paths:
            continue
        item = WorkItem(
            id=derive_id("work", event.id, document.id),
            created_at=transaction.next_timestamp(),
            kind="agent-request",
            event_id=event.id,
            title=f"Review the changed prompt {prompt.id}" if is_review else f"Rerun {document.title}",
            body=(REVIEW_TASK if is_review else RERUN_TASK).format(prompt=prompt.id, document=document.id),
            document_id=document.id,
            repo_path=document.repo_path,
            version_id=document.version_id,
            change_id=change.id,
            assignee=consumer.id,
            caused_by=cause.caused_by,
        )
        subject = MatchSubject(item.kind, event.type, assignee=consumer.id)
        items.append(enqueue_item(transaction, context, item, subject))
    return items


def _iter_done_documents(context: Context, consumer: Consumer) -> Iterator[Document]:
    paths = {
        get_item_path(context, item)
        for item in iter_document_items(context)
        if item.kind == "spec-change"
        and item.get_delivery(consumer.id).outcome == "done"
        and is_on_branch(context, item)
    }
    return filter(None, map(context.documents.get_by_path, sorted(filter(None, paths))))
