"""Marks the versions written through a front end, so that their commit is recorded as `human.ui`."""

from pathlib import Path

from charter.files import write_atomically
from charter.git.repository import Repository
from charter.records.base import derive_id


def mark_front_end_edit(repo: Repository, path: str, blob: str) -> None:
    write_atomically(_get_marker_path(repo, path, blob), b"")


def is_front_end_edit(repo: Repository, path: str, blob: str | None) -> bool:
    return _get_marker_path(repo, path, blob).exists()


def _get_marker_path(repo: Repository, path: str, blob: str | None) -> Path:
    return repo.local_dir / "edits" / derive_id(path, blob)
