"""The writes of one operation, applied to the ref atomically as one commit."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypedDict, Unpack

import msgspec

from charter.records.base import Record, generate_random_id
from charter.records.events import Authority, Event, EventType, Source
from charter.store.index import Index, decode_record
from charter.store.schema import Meta
from charter.text import to_single_line, to_timestamp

MAX_SUBJECT_LENGTH = 100
MICROSECOND = 1e-6
MAX_CLOCK_STEP_SECONDS = 60

TRAILERS = {
    "document_id": "Charter-Document",
    "work_item_id": "Charter-Item",
    "consumer_id": "Charter-Consumer",
    "request_id": "Charter-Request",
}


class EventReferences(TypedDict, total=False):
    document_id: str | None
    previous_document_id: str | None
    version_id: str | None
    previous_version_id: str | None
    change_id: str | None
    work_item_id: str | None
    consumer_id: str | None
    request_id: str | None
    packet_id: str | None
    proposal_id: str | None
    span_id: str | None
    comment_id: str | None
    waiver_id: str | None
    entry_id: str | None
    entry_version_id: str | None
    session_id: str | None
    actor: str | None
    caused_by: str | None
    source: Source | None


class Transaction:
    def __init__(self, index: Index, authority: Authority, start_time: float, caused_by: str | None) -> None:
        self.id = generate_random_id()
        self.index = index  # Reads from the index include this transaction's uncommitted writes.
        self.authority = authority
        self.caused_by = caused_by  # The request whose runner called Charter, if one did.
        self.session_id: str | None = None
        self.redact: Callable[[bytes], bytes] | None = None  # Removes purged secrets from all written content.
        self.start_time = start_time
        self.files: dict[str, bytes | str] = {}
        self.events: list[Event] = []
        self.claimed_records: list[Record] = []  # If these are shared, the commit waits until the remote accepts it.
        # A clock that stalls or is set back must not reorder the queue.
        previous_stamp = index.get_meta(Meta.LAST_STAMP) or 0
        is_behind = 0 <= previous_stamp - start_time < MAX_CLOCK_STEP_SECONDS
        self.last_stamp: float = previous_stamp if is_behind else start_time
        self._summaries: list[str] = []
        self._mentions: dict[tuple[str, str], None] = {}

    def next_timestamp(self) -> str:
        """Return a timestamp one microsecond after the previous one, so that records sort in creation order."""
        self.last_stamp = round(self.last_stamp + MICROSECOND, 6)
        return to_timestamp(self.last_stamp)

    def put(self, record: Record) -> None:
        self.put_all([self._redact_record(record)], [None])

    def put_all(self, records: Sequence[Record], blobs: Sequence[str | None]) -> None:
        """Write `records`. Each item of `blobs` is the id of an existing blob that encodes the record, or None."""
        self.index.put_all(records)
        for record, blob in zip(records, blobs, strict=True):
            self.files[record.get_file_path(record.id)] = blob or encode_record(record)

    def attach_file(self, record: Record, suffix: str, content: bytes | str) -> None:
        """Store `content`, which is bytes or the id of an existing blob, as an attachment of `record`."""
        path = record.get_file_path(record.id, suffix)
        self.files[path] = self.redact(content) if self.redact and isinstance(content, bytes) else content

    def emit_event(
        self,
        event_type: EventType,
        summary: str,
        *,
        event_id: str | None = None,
        authority: Authority | None = None,
        **references: Unpack[EventReferences],
    ) -> Event:
        references.setdefault("caused_by", self.caused_by)
        event = Event(
            id=event_id or generate_random_id(),
            created_at=self.next_timestamp(),
            type=event_type,
            authority=authority or self.authority,
            transaction_id=self.id,
            summary=summary,
            **references,
        )
        self.put(event)
        self.events.append(event)
        for key in TRAILERS:
            self.add_trailers(key, [getattr(event, key)])
        return event

    def add_summary(self, summary: str, *, headline: bool = False) -> None:
        """Add `summary` to the commit message. The first line added, or a `headline`, is the subject."""
        self._summaries.insert(0 if headline else len(self._summaries), summary)

    def add_trailers(self, key: str, ids: Iterable[str | None]) -> None:
        """Add `ids` to the commit trailers, which `charter log` filters on."""
        self._mentions.update({(TRAILERS[key], to_single_line(value)): None for value in ids if value})

    def format_message(self) -> str:
        subject, *details = (to_single_line(line, MAX_SUBJECT_LENGTH) for line in self._summaries)
        trailers = [("Charter-Transaction", self.id), ("Charter-Authority", self.authority), *self._mentions]
        if self.caused_by:
            trailers.append(("Charter-Caused-By", self.caused_by))
        trailer_lines = "\n".join(f"{key}: {value}" for key, value in trailers)
        paragraphs = (subject, "\n".join(f"- {line}" for line in details), trailer_lines)
        message = "\n\n".join(filter(None, paragraphs)) + "\n"
        return self.redact(message.encode()).decode() if self.redact else message

    def _redact_record(self, record: Record) -> Record:
        with suppress(msgspec.DecodeError):
            return decode_record(type(record), self.redact(encode_record(record))) if self.redact else record
        return record


def encode_record(record: Record) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=2) + b"\n"
