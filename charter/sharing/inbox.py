"""Merges the records on the remote's ref into the local ref."""

from charter.git.history import TreeBlob, diff_commits
from charter.git.repository import Repository
from charter.history.lineage import Lineage
from charter.records.base import Record
from charter.records.documents import Change, Version
from charter.records.merging import merge_records
from charter.records.registry import RECORD_TYPES
from charter.records.work import WorkItem
from charter.sharing.tables import add_refusals, add_to_outbox, remove_refusals
from charter.sharing.tree import describe_transfer, get_record_path
from charter.sharing.validation import MAX_RECORD_BYTES, parse_fetched_record
from charter.store.index import Index
from charter.store.integrity import REF
from charter.store.schema import Meta
from charter.store.store import FORMAT_PATH, check_format
from charter.store.transaction import Transaction
from charter.work.queue import list_open_change_ids


def merge_remote_state(transaction: Transaction, repo: Repository, remote_name: str, tip: str | None) -> int:
    """Merge the remote's state at `tip`, and return the number of new or updated records."""
    index = transaction.index
    last_tip, local_tip = index.get_meta(Meta.SHARED_TIP), index.tip
    if tip == last_tip:
        return 0
    if tip:
        check_format(repo, tip, f"The shared ref on {remote_name}")
    is_comparable = bool(last_tip and repo.objects.resolve(f"{last_tip}^{{tree}}"))
    edits = diff_commits(repo, last_tip if is_comparable else local_tip, tip, [])
    if is_comparable and (deleted_paths := [edit.old.path for edit in edits if edit.old and not edit.new]):
        index.set_meta(Meta.FORMER_SHARED_TIP, last_tip)
        remove_refusals(index, deleted_paths)
        add_to_outbox(index, deleted_paths)
    elif not is_comparable:
        index.set_meta(Meta.SCANNED_TIP, None)
    files = [edit.new for edit in edits if edit.new and edit.new.path != FORMAT_PATH]
    received = _merge_records(transaction, repo, [file for file in files if file.path == get_record_path(file.path)])
    attachments = [file for file in files if file.path != get_record_path(file.path)]
    _import_attachments(transaction, repo, attachments, local_tip)
    if local_tip:
        _mark_unverified_changes(index, received)
    describe_transfer(transaction, f"Pull from {remote_name}", received)
    index.set_meta(Meta.SHARED_TIP, tip)
    return len(received)


def _merge_records(transaction: Transaction, repo: Repository, files: list[TreeBlob]) -> list[Record]:
    index, received, blobs = transaction.index, [], []
    sizes = repo.objects.get_sizes([file.blob for file in files])
    oversized = {file for file, size in zip(files, sizes, strict=True) if size > MAX_RECORD_BYTES}
    rejected = [(file.path, "it is too large") for file in oversized]
    files = [file for file in files if file not in oversized]
    remove_refusals(index, [file.path for file in files])
    for file, content in zip(files, repo.objects.read_many([file.blob for file in files]), strict=True):
        try:
            remote_record = parse_fetched_record(file.path, content)
        except ValueError as error:
            rejected.append((file.path, str(error)))
            continue
        local_record = index.get(type(remote_record), remote_record.id)
        merged = merge_records(local_record, remote_record) if local_record else remote_record
        if merged != remote_record:
            add_to_outbox(index, [file.path])
        if merged != local_record:
            received.append(merged)
            blobs.append(file.blob if merged == remote_record else None)
    transaction.put_all(received, blobs)
    add_refusals(index, rejected)
    add_to_outbox(index, [path for path, _ in rejected])
    return received


def _import_attachments(
    transaction: Transaction, repo: Repository, files: list[TreeBlob], local_tip: str | None
) -> None:
    """Import the `files` that are valid attachments of a local record, without overwriting existing ones."""
    for file in files:
        record_id, _, suffix = file.path.rpartition("/")[2].partition(".")
        kind = RECORD_TYPES.get(file.path.removeprefix(".charter/").partition("/")[0])
        record = transaction.index.get(kind, record_id) if kind else None
        suffixes = (*record.text_suffixes, *record.log_suffixes) if record else ()
        if not record or suffix not in suffixes or record.get_file_path(record.id, suffix) != file.path:
            continue
        is_forged = isinstance(record, Version) and file.blob != record.version_id
        if not is_forged and not (local_tip and repo.objects.resolve(f"{REF}:{file.path}")):
            transaction.attach_file(record, suffix, file.blob)


def _mark_unverified_changes(index: Index, received: list[Record]) -> None:
    """Mark changes for sync to verify, if either clone created their work without the other's records."""
    ids = {record.change_id for record in received if isinstance(record, WorkItem) and not record.deliveries}
    for record in received:
        if isinstance(record, Change):
            Lineage(index, "").add_included_changes(record.id, record.carries)
            ids.add(record.id)
    for document_id in {record.document_id for record in received if isinstance(record, Change | Version)}:
        ids.update(list_open_change_ids(index, document_id))
    Lineage(index, "").mark_unverified(filter(None, ids))
