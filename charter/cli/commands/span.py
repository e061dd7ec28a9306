from typing import Annotated

from typer import Option

from charter.cli.context import CliContext, Reply
from charter.cli.formats import format_time, style_id, style_status
from charter.cli.options import Author, DocumentFilter, DocumentName, IdempotencyKey, Limit, Lines, Quote, SpanName
from charter.cli.registry import command, register_group
from charter.cli.screen import Screen, TableRow
from charter.operations import spans
from charter.records.comments import SpanStatus
from charter.work.comments import SpanView

register_group("span", "Highlight passages of documents, and track them across edits.")


@command("span add", "charter span add auth --quote 'locks after 5 attempts'")
def add_span(
    cli: CliContext,
    document: DocumentName,
    quote: Quote = None,
    lines: Lines = None,
    start: Annotated[int | None, Option(metavar="N", help="Start offset in the file, in code points.")] = None,
    end: Annotated[int | None, Option(metavar="N", help="End offset, exclusive.")] = None,
    author: Author = None,
    idempotency_key: IdempotencyKey = None,
) -> Reply:
    """Highlight a passage of the committed text."""
    span = spans.add_span(
        cli.project,
        document,
        quote=quote,
        lines=lines,
        start=start,
        end=end,
        author=author,
        idempotency_key=idempotency_key,
    )
    return _build_span_reply(span)


@command("span list", "charter span list --document auth")
def list_spans(
    cli: CliContext,
    document: DocumentFilter = None,
    status: Annotated[SpanStatus | None, Option(help="Filter by status.")] = None,
    limit: Limit = None,
) -> Reply:
    """List spans, with their position and status on this branch."""
    views = spans.list_spans(cli.project, document=document, status=status, limit=limit)
    rows: list[TableRow] = []
    for span in views:
        text = span.current_text or span.quoted_text
        rows.append([style_id(span.id), span.document_id, str(span.line or ""), style_status(span.status), text])
    columns = ["id", "document", "line", "status", "text"]
    return Reply(views, lambda screen: screen.print_table(columns, rows, empty="No spans."))


@command("span show", "charter span show 3f9a")
def show_span(cli: CliContext, name: SpanName) -> Reply:
    """Show a span's original and current text."""
    return _build_span_reply(spans.show_span(cli.project, name))


@command("span resolve", "charter span resolve 3f9a")
def resolve_span(cli: CliContext, name: SpanName) -> Reply:
    """Mark a span as resolved."""
    return _build_span_reply(spans.update_span(cli.project, name, status="resolved"))


@command("span archive", "charter span archive 3f9a")
def archive_span(cli: CliContext, name: SpanName) -> Reply:
    """Archive a span."""
    return _build_span_reply(spans.update_span(cli.project, name, status="archived"))


def _build_span_reply(span: SpanView) -> Reply:
    def render(screen: Screen) -> None:
        screen.print_fields(
            ("span", span.id),
            ("status", style_status(span.status)),
            ("document", span.document_id + (f", line {span.line}" if span.line else "")),
            ("by", f"{span.created_by}, {format_time(span.created_at)}"),
            ("quote", span.quoted_text),
            ("now", None if span.current_text == span.quoted_text else span.current_text),
        )

    return Reply(span, render)
