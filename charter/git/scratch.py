"""Runs git on files in a scratch directory, so that uncommitted content never enters the repository's objects."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from charter.git.objects import ObjectReader
from charter.git.process import run_git
from charter.git.repository import Repository

MAX_CONFLICT_COUNT = 127  # `git merge-file` exits with the conflict count, capped at this. Other codes are errors.


class IndexEntry(NamedTuple):
    """A file's mode, in octal digits, and its blob id."""

    mode: str
    blob: str


class ScratchIndex:
    """An index `file` with an object directory beside it. The repository's objects are readable through it."""

    def __init__(self, repo: Repository, file: Path, *settings: str) -> None:
        self.file = file
        self._repo = repo
        object_directory = file.with_name("objects")
        (object_directory / "info").mkdir(parents=True, exist_ok=True)
        (object_directory / "info" / "alternates").write_bytes(os.fsencode(repo.common_dir / "objects") + b"\n")
        self.env = {"GIT_OBJECT_DIRECTORY": str(object_directory), "GIT_INDEX_FILE": str(file)}
        settings = ("core.splitIndex=false", "core.safecrlf=false", *settings)
        self.options = [word for setting in settings for word in ("-c", setting)]
        self.objects = ObjectReader(repo.root_directory, repo.common_dir, self.env)

    def run_git(self, *arguments: str, stdin: bytes = b"") -> str:
        return self._repo.run_git(*self.options, *arguments, stdin=stdin, env=self.env)


def merge_contents(directory: Path, versions: Iterable[bytes], *options: str) -> CompletedProcess[bytes]:
    """Run `git merge-file` in `directory` on three `versions`: base, ours and theirs.

    libgit2 merges only blobs, and pygit2 decodes the result as UTF-8.
    """
    for name, content in zip(("base", "ours", "theirs"), versions, strict=True):
        (directory / name).write_bytes(content)
    command = ("merge-file", "--stdout", *options, "ours", "base", "theirs")
    return run_git(directory, "-c", "merge.conflictStyle=merge", *command)


def format_index_info(entries: Mapping[str, IndexEntry | None]) -> bytes:
    """Return the input of `update-index -z --index-info`. None removes a path, before any path is added."""
    ordered = sorted(entries.items(), key=lambda item: item[1] is not None)
    return os.fsencode("".join(f"{' '.join(entry or ('0', '0' * 40))}\t{path}\0" for path, entry in ordered))


def parse_listing(output: str) -> dict[str, list[str]]:
    """Return the fields of each path in the `-z` output of `ls-files` or `ls-tree`."""
    rows = (row.partition("\t") for row in output.split("\0") if row)
    return {path: fields.split() for fields, _, path in rows}
