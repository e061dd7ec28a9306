"""Selects the records that the remote lacks and may receive, in time proportional to the unsent records."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from charter.git.history import diff_commits
from charter.history.view import WorktreeView
from charter.records.base import Record
from charter.records.merging import merge_records
from charter.records.registry import RECORD_TYPES
from charter.sharing import tables
from charter.sharing.policy import SharingPolicy
from charter.sharing.pushed_objects import PushedObjects
from charter.sharing.tree import SharedTree
from charter.sharing.validation import MAX_RECORD_BYTES, NewerFormatError, parse_fetched_record
from charter.store.schema import Meta
from charter.store.transaction import encode_record

NEWER_ON_REMOTE = "the remote's copies were written by a newer Charter"


class PushBatch(NamedTuple):
    files: dict[str, bytes | str]
    records: list[Record]
    withheld_reasons: dict[str, str | None]  # By path of each evaluated record, why part of it is withheld, if any is.


class Outbox:
    def __init__(self, view: WorktreeView, pushed: Sequence[str], logs: bool, outgoing: Set[str] = frozenset()) -> None:
        self._repo = view.repo
        self._index = index = view.index
        self._shared = SharedTree(view.repo, index)
        pushed_objects = PushedObjects(view)
        if pushed_objects.add_tips(pushed) or outgoing:
            tables.clear_withheld_reasons(index)
        if index.get_meta(Meta.SHARES_LOGS) != logs:
            index.set_meta(Meta.SHARES_LOGS, logs)
            index.set_meta(Meta.SCANNED_TIP, None)
        get_published = self._shared.get_published_copy
        self.policy = SharingPolicy(index, view.repo.root_directory, pushed_objects, get_published, outgoing, logs)

    def build_batch(self, local_tip: str) -> PushBatch:
        index, batch = self._index, PushBatch({}, [], {})
        scanned_tip = index.get_meta(Meta.SCANNED_TIP)
        if scanned_tip != local_tip:
            edits = diff_commits(self._repo, scanned_tip or self._shared.tip, local_tip, [])
            tables.add_to_outbox(index, [edit.new.path for edit in edits if edit.new])
            index.set_meta(Meta.SCANNED_TIP, local_tip)
        for path in tables.list_unevaluated_paths(index):
            kind, _, name = path.removeprefix(".charter/").partition("/")
            record = index.get(RECORD_TYPES[kind], name[3:].removesuffix(".json")) if kind in RECORD_TYPES else None
            file_count = len(batch.files)
            batch.withheld_reasons[path] = self._add_record(batch, record, path, local_tip) if record else None
            if len(batch.files) == file_count:
                tables.set_withheld_reason(index, path, batch.withheld_reasons.pop(path))
        return batch

    def mark_sent(self, batch: PushBatch, tip: str) -> None:
        for path, withheld_reason in batch.withheld_reasons.items():
            tables.set_withheld_reason(self._index, path, withheld_reason)
        tables.remove_refusals(self._index, batch.withheld_reasons)
        self._index.set_meta(Meta.SHARED_TIP, tip)

    def count_withheld(self, batch: PushBatch | None = None) -> dict[str, int]:
        counts = tables.count_withheld_reasons(self._index)
        for reason in filter(None, batch.withheld_reasons.values() if batch else ()):
            counts[reason] = counts.get(reason, 0) + 1
        return counts

    def is_newer_on_remote(self, record: Record) -> bool:
        """Return whether the remote's copy of `record` was refused because a newer Charter wrote it."""
        path, objects = record.get_file_path(record.id), self._repo.objects
        blob = self._shared.get_blob_id(path) if tables.is_refused(self._index, path) else None
        try:
            if blob and objects.get_size(blob) <= MAX_RECORD_BYTES:
                parse_fetched_record(path, objects.read(blob))
        except ValueError as error:
            return isinstance(error, NewerFormatError)
        return False

    def _add_record(self, batch: PushBatch, record: Record, path: str, local_tip: str) -> str | None:
        if self.is_newer_on_remote(record):
            return NEWER_ON_REMOTE
        copy, suffixes, withheld_reason = self.policy.evaluate_record(record)
        if copy is None:
            return withheld_reason
        published = self._shared.get_published_copy(record)
        merged = merge_records(copy, published) if published else copy
        if merged != self._shared.get_current_copy(record):
            batch.files[path] = encode_record(merged)
            batch.records.append(merged)
        for attachment in (record.get_file_path(record.id, suffix) for suffix in suffixes):
            is_shared = self._shared.get_blob_id(attachment)
            if not is_shared and (blob := self._repo.objects.resolve(f"{local_tip}:{attachment}")):
                batch.files[attachment] = blob
        return None if merged == record else withheld_reason
