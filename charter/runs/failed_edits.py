"""Tracks a failed run's edits in the user's tree, so that no other run builds on them by default."""

from pathlib import Path

from charter.context import Context
from charter.files import write_atomically
from charter.git.repository import Repository
from charter.git.worktree import hash_files
from charter.records.base import sha256
from charter.records.consumers import Consumer
from charter.records.runs import Request
from charter.records.work import WorkItem
from charter.store.index import Index
from charter.work.queue import list_packet_items

MARKER_NAME = "charter-leftovers"


def record_failed_run_edits(repo: Repository, request: Request | None) -> None:
    marker = repo.git_dir / MARKER_NAME
    if request:
        marker.write_text(request.id)
    else:
        marker.unlink(missing_ok=True)


def find_failed_run_edits(repo: Repository, index: Index) -> Request | None:
    """Return the failed run's request until its edits are undone, committed or changed by hand."""
    marker = repo.git_dir / MARKER_NAME
    request = index.get(Request, marker.read_text()) if marker.exists() else None
    if request is None:
        return None
    blobs = hash_files(repo, [file.path for file in request.files])
    is_dirty = (
        blobs.get(file.path) == file.after != repo.objects.resolve(f"HEAD:{file.path}") for file in request.files
    )
    return request if any(is_dirty) else None


def record_local_patch(repo: Repository, patch: bytes) -> None:
    write_atomically(_get_patch_marker(repo, patch), b"")


def is_local_patch(repo: Repository, patch: bytes) -> bool:
    """Return whether this clone produced `patch`. A retry never applies a fetched one, which could inject code."""
    return _get_patch_marker(repo, patch).exists()


def _get_patch_marker(repo: Repository, patch: bytes) -> Path:
    return repo.local_dir / "attempts" / sha256(patch)


def is_continuation(context: Context, failed: Request, item: WorkItem, consumer: Consumer) -> bool:
    """Return whether running `item` with `consumer` would continue the work of the request `failed`."""
    batch = list_packet_items(context, item)
    return consumer.id == failed.consumer_id and any(member.id in failed.work_item_ids for member in batch)
