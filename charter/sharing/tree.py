"""The tree of the remote's ref, as last merged into this clone."""

from charter.git.repository import Repository
from charter.records.base import Record
from charter.records.events import Event
from charter.sharing.validation import parse_fetched_record
from charter.store.index import Index
from charter.store.schema import Meta
from charter.store.transaction import TRAILERS, Transaction
from charter.text import format_count

MAX_DETAIL_LINES = 40
MAX_TRAILER_IDS = 5000


class SharedTree:
    def __init__(self, repo: Repository, index: Index) -> None:
        self._repo = repo
        self.tip: str | None = index.get_meta(Meta.SHARED_TIP)
        self._former_tip: str | None = index.get_meta(Meta.FORMER_SHARED_TIP)
        self._copies: dict[tuple[str | None, str], Record | None] = {}

    def get_blob_id(self, path: str) -> str | None:
        return self._repo.objects.resolve(f"{self.tip}:{path}") if self.tip else None

    def get_current_copy(self, record: Record) -> Record | None:
        return self._read_record(self.tip, record)

    def get_published_copy(self, record: Record) -> Record | None:
        """Return the remote's copy, or its copy before the ref was deleted or rewound, so any clone can restore it."""
        return self.get_current_copy(record) or self._read_record(self._former_tip, record)

    def _read_record(self, tip: str | None, record: Record) -> Record | None:
        path = record.get_file_path(record.id)
        if (tip, path) not in self._copies:
            blob = self._repo.objects.resolve(f"{tip}:{path}") if tip else None
            try:
                self._copies[tip, path] = parse_fetched_record(path, self._repo.objects.read(blob)) if blob else None
            except ValueError:
                self._copies[tip, path] = None
        return self._copies[tip, path]


def get_record_path(path: str) -> str:
    """Return the path of the record that `path` is, or is an attachment of."""
    directory, _, name = path.rpartition("/")
    return f"{directory}/{name.partition('.')[0]}.json"


def describe_transfer(transaction: Transaction, subject: str, records: list[Record]) -> None:
    """Build the commit message from the events in `records`, whose text is already approved for sharing."""
    events = sorted((record for record in records if isinstance(record, Event)), key=lambda event: event.created_at)
    summaries = [event.summary for event in events if event.summary]
    suffix = f" and {len(events) - 1} more" if events[1:] else ""
    headline = f"{summaries[-1]}{suffix}" if summaries else format_count(len(records), "record")
    transaction.add_summary(f"{subject}: {headline}")
    for summary in summaries[-MAX_DETAIL_LINES:] if suffix else ():
        transaction.add_summary(summary)
    for event in events[-MAX_TRAILER_IDS:]:
        for key in TRAILERS:
            transaction.add_trailers(key, [getattr(event, key)])
    item_ids = [record.id for record in records if record.record_type == "work"]
    transaction.add_trailers("work_item_id", item_ids[-MAX_TRAILER_IDS:])
