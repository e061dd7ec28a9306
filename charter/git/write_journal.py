"""A journal of the files that Charter's own commands write while a run works in the same tree."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from charter.git.process import GitError
from charter.git.repository import Repository
from charter.git.snapshots import SNAPSHOTS_NAME, FileEdit, Snapshots

JOURNAL_NAME = "writes.jsonl"


@contextmanager
def journal_writes(repo: Repository, paths: Sequence[str]) -> Iterator[None]:
    """Record how the block changes `paths`, so that a run in this tree does not count those changes as its own.

    A command that a runner calls is part of its run, and is not recorded.
    """
    directory = repo.git_dir / SNAPSHOTS_NAME
    if os.environ.get("CHARTER_REQUEST") or not directory.exists():
        yield
        return
    old_versions = None
    # The run deletes the directory when it ends, which must not fail the write.
    with suppress(GitError, OSError):
        snapshots = Snapshots(repo, directory)
        old_versions = {path: snapshots.hash_file(path) for path in paths}
    yield
    if old_versions:
        with suppress(GitError, OSError), (directory / JOURNAL_NAME).open("ab") as journal:
            edits = [FileEdit(path, old, snapshots.hash_file(path)) for path, old in old_versions.items()]
            journal.write(msgspec.json.Encoder().encode_lines(edits))


def read_journal(snapshots_directory: Path) -> list[FileEdit]:
    """Return the recorded writes, oldest first."""
    file = snapshots_directory / JOURNAL_NAME
    return msgspec.json.Decoder(FileEdit).decode_lines(file.read_bytes()) if file.exists() else []
