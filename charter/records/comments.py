"""Spans (highlighted passages) and comments."""

from typing import Literal

from charter.records.base import Model, Record, Reference, format_file_key

SpanStatus = Literal["active", "resolved", "stale", "archived"]
CommentKind = Literal["comment", "action-request", "resolution-note"]
CommentStatus = Literal["open", "resolved", "archived"]


class Annotation(Record, kw_only=True):
    """The base of records that annotate one version of a document."""

    document_id: str
    repo_path: str
    document_version_id: str
    created_by: str
    caused_by: str | None = None
    updated_at: str
    revision: int = 0

    @property
    def merge_rank(self) -> int:
        return self.revision

    def get_text_dependencies(self) -> list[Reference]:
        return [("file", format_file_key(self.repo_path, self.document_version_id)), ("requests", self.caused_by)]

    def mark_updated(self, now: str) -> None:
        self.updated_at = now
        self.revision += 1


class Anchor(Model):
    """The text around a span, for readers of the record. Charter locates a span by comparing versions instead."""

    prefix: str
    suffix: str


class Span(Annotation, kw_only=True):
    record_type = "spans"
    display_name = "span"
    index_keys = ("document_id",)

    start_offset: int
    end_offset: int  # Code point offsets into the whole file. The end is exclusive.
    quoted_text: str
    anchor: Anchor
    status: SpanStatus = "active"  # `stale` depends on the branch, and is never stored.


class Comment(Annotation, kw_only=True):
    record_type = "comments"
    display_name = "comment"
    index_keys = ("document_id", "span_id", "thread_id")

    span_id: str | None = None
    thread_id: str  # The id of the thread's first comment.
    body: str
    kind: CommentKind = "comment"
    status: CommentStatus = "open"
    assigned_consumer_id: str | None = None
    work_item_id: str | None = None

    def get_text_dependencies(self) -> list[Reference]:
        return [*super().get_text_dependencies(), ("spans", self.span_id), ("comments", self.thread_id)]
