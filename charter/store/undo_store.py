"""The unredacted changes that `undo` and `reject` removed. They are stored in .git/charter/undo, never on the ref."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from charter.files import write_atomically
from charter.git.file_versions import FileChangeVersions
from charter.git.repository import Repository
from charter.records.base import derive_id
from charter.records.runs import Request


def save_changes(repo: Repository, record_id: str, changes: Mapping[str, FileChangeVersions]) -> None:
    _write_changes(_get_file(repo, record_id, "changes"), changes)


def has_saved_changes(repo: Repository, record_id: str) -> bool:
    return _get_file(repo, record_id, "changes").exists()


def load_changes(repo: Repository, record_id: str) -> dict[str, FileChangeVersions] | None:
    return _read_changes(_get_file(repo, record_id, "changes")) if has_saved_changes(repo, record_id) else None


def scrub_saved_changes(repo: Repository, scrub: Callable[[bytes], bytes]) -> None:
    """Pass every saved path and content through `scrub`."""
    for file in (repo.local_dir / "undo").glob("*.changes"):
        changes = {
            os.fsdecode(scrub(os.fsencode(path))): FileChangeVersions(
                *(version and version._replace(content=scrub(version.content)) for version in versions)
            )
            for path, versions in _read_changes(file).items()
        }
        _write_changes(file, changes)


def mark_worktree_run(repo: Repository, request_id: str) -> None:
    """Record that the run wrote nothing into the user's tree. Its request shows that only if it left a branch."""
    _write_file(_get_file(repo, request_id, "worktree"), b"")


def is_worktree_run(repo: Repository, request: Request) -> bool:
    return bool(request.branch or request.replay_of) or _get_file(repo, request.id, "worktree").exists()


def _get_file(repo: Repository, record_id: str, suffix: str) -> Path:
    return repo.local_dir / "undo" / f"{derive_id(record_id)}.{suffix}"


def _read_changes(file: Path) -> dict[str, FileChangeVersions]:
    changes = msgspec.msgpack.decode(file.read_bytes(), type=dict[bytes, FileChangeVersions])
    return {os.fsdecode(path): versions for path, versions in changes.items()}


def _write_changes(file: Path, changes: Mapping[str, FileChangeVersions]) -> None:
    _write_file(file, msgspec.msgpack.encode({os.fsencode(path): versions for path, versions in changes.items()}))


def _write_file(file: Path, content: bytes) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(file, content)
    # The caller is about to delete what may be the only other copy.
    with file.open("rb") as stream:
        os.fsync(stream.fileno())
