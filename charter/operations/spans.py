"""`span add`, `list`, `show`, `resolve` and `archive`."""

from itertools import islice
from typing import Literal

from charter.authoring.spans import Selection, create_span, resolve_current_document
from charter.history.spans import SpanFinder
from charter.operations.decorators import operation
from charter.project.project import Project
from charter.records.base import generate_id
from charter.records.comments import Span, SpanStatus
from charter.text import shorten_id
from charter.work.comments import SpanView, build_span_view


@operation
def add_span(
    project: Project,
    document: str,
    *,
    quote: str | None = None,
    lines: str | None = None,
    start: int | None = None,
    end: int | None = None,
    version_id: str | None = None,
    author: str | None = None,
    idempotency_key: str | None = None,
) -> SpanView:
    """Create a span in the committed text. Fail if `version_id` is given and is not the current version."""
    with project.open_write("human.ui", sync=True) as (transaction, context):
        span_id = generate_id("span", idempotency_key)
        span = context.index.get(Span, span_id)
        if span is None:
            target = resolve_current_document(context, document, version_id)
            span = create_span(transaction, context, target, span_id, author, Selection(quote, lines, start, end))
        return build_span_view(context, SpanFinder(context.view), span)


@operation
def list_spans(
    project: Project, *, document: str | None = None, status: SpanStatus | None = None, limit: int | None = None
) -> list[SpanView]:
    """Return spans, oldest first, each with its position on this branch."""
    with project.open_synced_read() as context:
        ids = context.view.resolve_document_ids(document) if document else []
        spans = [span for name in ids or [""] for span in context.index.find(Span, document_id=name or None)]
        finder = SpanFinder(context.view)
        views = (build_span_view(context, finder, span) for span in sorted(spans, key=lambda span: span.created_at))
        matching = (view for view in views if status in (None, view.status) and (not ids or view.document_id in ids))
        return list(islice(matching, limit))


@operation
def show_span(project: Project, name: str) -> SpanView:
    with project.open_synced_read() as context:
        return build_span_view(context, SpanFinder(context.view), context.index.resolve(Span, name))


@operation
def update_span(project: Project, name: str, *, status: Literal["active", "resolved", "archived"]) -> SpanView:
    with project.open_write("human.ui") as (transaction, context):
        span = context.index.resolve(Span, name)
        if span.status != status:
            span.status = status
            span.mark_updated(transaction.next_timestamp())
            transaction.put(span)
            summary = f"Mark span {shorten_id(span.id)} on {span.document_id} {status}"
            transaction.add_summary(summary)
            transaction.emit_event("spec.span.updated", summary, document_id=span.document_id, span_id=span.id)
        return build_span_view(context, SpanFinder(context.view), span)
