"""Events: the audit log of actions, with their authority and the records that they refer to."""

from typing import Literal, get_args

from charter.records.base import Model, Record, Reference

Authority = Literal[
    "human.file", "human.ui", "importer.sync", "agent.proposal", "agent.applied", "charter.agent", "charter.system"
]

EventType = Literal[
    "project.initialized",
    "spec.document.upserted",
    "spec.document.deleted",
    "spec.document.renamed",
    "spec.span.created",
    "spec.span.updated",
    "spec.comment.created",
    "spec.comment.updated",
    "spec.comment.action_requested",
    "consumer.registered",
    "consumer.updated",
    "consumer.prompt_changed",
    "work.created",
    "work.matched",
    "work.claimed",
    "work.released",
    "work.reported",
    "work.report_refused",
    "work.retried",
    "work.waived",
    "work.follow_up",
    "work.cascade_stopped",
    "agent.packet.created",
    "agent.request.created",
    "agent.request.executing",
    "agent.request.executed",
    "agent.request.failed",
    "agent.request.blocked",
    "agent.request.ignored",
    "agent.request.applied",
    "agent.request.undone",
    "agent.proposal.created",
    "agent.proposal.applied",
    "agent.proposal.rejected",
    "entry.created",
    "entry.updated",
    "entry.withdrawn",
    "session.started",
    "session.ended",
]
EVENT_TYPES: tuple[str, ...] = get_args(EventType)


class Source(Model):
    """The commit and path in the user's history that an event came from."""

    commit: str | None
    path: str
    author: str = ""
    subject: str = ""


class Event(Record, kw_only=True):
    record_type = "events"
    display_name = "event"
    index_keys = ("type", "document_id", "work_item_id", "request_id", "consumer_id", "caused_by")
    text_fields = ("summary", "source")

    type: EventType
    authority: Authority
    transaction_id: str
    summary: str = ""
    document_id: str | None = None
    previous_document_id: str | None = None
    version_id: str | None = None
    previous_version_id: str | None = None
    change_id: str | None = None
    work_item_id: str | None = None
    consumer_id: str | None = None
    request_id: str | None = None
    packet_id: str | None = None
    proposal_id: str | None = None
    span_id: str | None = None
    comment_id: str | None = None
    waiver_id: str | None = None
    entry_id: str | None = None
    entry_version_id: str | None = None
    session_id: str | None = None
    actor: str | None = None
    caused_by: str | None = None  # The request whose run caused the event.
    source: Source | None = None

    def get_state_dependencies(self) -> list[Reference]:
        references = (
            ("changes", self.change_id),
            ("work", self.work_item_id),
            ("requests", self.request_id),
            ("waivers", self.waiver_id),
            ("entries", self.entry_id),
            ("proposals", None if self.request_id else self.proposal_id),
            ("comments", self.comment_id),
            ("spans", None if self.comment_id else self.span_id),
        )
        return [reference for reference in references if reference[1]]

    def get_text_dependencies(self) -> list[Reference]:
        is_registration = self.type in ("consumer.registered", "consumer.updated")
        return [
            ("work", self.work_item_id),
            ("requests", self.request_id),
            ("requests", self.caused_by),
            ("entry_versions", self.entry_version_id),
            ("consumers", self.version_id if is_registration else None),
        ]
