"""File versions in memory: reading and writing them, converting them as git does, and their three-way merge."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import batched
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from charter.errors import ConflictError
from charter.git.repository import Repository
from charter.git.scratch import IndexEntry, ScratchIndex, format_index_info, merge_contents, parse_listing
from charter.git.worktree import MAX_PATHS_PER_CALL

REGULAR_MODE, EXECUTABLE_MODE, SYMLINK_MODE = 0o100644, 0o100755, 0o120000


class FileVersion(NamedTuple):
    """A git mode, and a file's content or a symlink's target. None stands for an absent file."""

    mode: int
    content: bytes


class FileChangeVersions(NamedTuple):
    before: FileVersion | None
    after: FileVersion | None


type Versions = dict[str, FileVersion | None]


class PatchConflictError(ConflictError):
    """A patch cannot be applied or reversed without loss. The message names the files and the causes."""

    default_code = "patch-conflict"


class TemporaryIndex(ScratchIndex):
    def __init__(self, repo: Repository, directory: Path) -> None:
        settings = ("core.sparseCheckout=false", "core.fsmonitor=false", "core.ignoreStat=false")
        super().__init__(repo, directory / "index", *settings)

    def set_entries(self, entries: Mapping[str, IndexEntry]) -> None:
        self.file.unlink(missing_ok=True)
        self.run_git("update-index", "-z", "--index-info", stdin=format_index_info(entries))

    def get_entries(self) -> dict[str, IndexEntry]:
        rows = parse_listing(self.run_git("ls-files", "--stage", "-z"))
        return {path: IndexEntry(mode, blob) for path, (mode, blob, _) in rows.items()}

    def read_versions(self, entries: Mapping[str, IndexEntry]) -> Versions:
        pairs = zip(entries.items(), self.objects.read_many([entry.blob for entry in entries.values()]), strict=True)
        return {path: FileVersion(int(entry.mode, 8), content) for (path, entry), content in pairs}

    def add_files(self, paths: Collection[str], staged: Mapping[str, IndexEntry]) -> dict[str, IndexEntry]:
        """Return what `git add` would stage. Modes and line endings can depend on the `staged` entries."""
        self.set_entries({path: staged[path] for path in paths if path in staged})
        self.run_git("update-index", "--add", "-z", "--stdin", stdin=b"".join(os.fsencode(f"{p}\0") for p in paths))
        return self.get_entries()

    def check_out_versions(self, versions: Versions) -> Versions:
        """Return `versions` as a checkout would write them, after smudge filters and line ending conversion."""
        present = {path: version for path, version in versions.items() if version}
        directory = Path(mkdtemp(dir=self.file.parent))
        for index, version in enumerate(present.values()):
            (directory / str(index)).write_bytes(version.content)
        names = b"".join(os.fsencode(f"{directory}/{index}\n") for index in range(len(present)))
        blobs = self.run_git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names).split()
        modes = (f"{version.mode:o}" for version in present.values())
        self.set_entries(dict(zip(present, map(IndexEntry, modes, blobs, strict=True), strict=True)))
        self.run_git("checkout-index", "--all", f"--prefix={directory}/tree/")
        return {path: read_file(directory / "tree", path) for path in versions}

    def merge_versions(
        self, base: FileVersion | None, current: FileVersion | None, target: FileVersion | None
    ) -> FileVersion | None:
        """Return `current` with the change from `base` to `target`, or raise PatchConflictError with the cause."""
        if current == base:
            return target
        if target in (base, current):
            return current
        if not current:
            raise PatchConflictError("does not exist")
        if not base:
            raise PatchConflictError("exists with different content")
        if not target:
            raise PatchConflictError("has other edits, which deleting it would lose")
        mode = target.mode if current.mode == base.mode else current.mode
        if SYMLINK_MODE in (base.mode, current.mode, target.mode):
            raise PatchConflictError("has a different type or symlink target")
        if current.content == base.content:
            return FileVersion(mode, target.content)
        if target.content in (base.content, current.content):
            return FileVersion(mode, current.content)
        merged = merge_contents(self.file.parent, (base.content, current.content, target.content), "--quiet")
        if merged.returncode:
            raise PatchConflictError("has other edits in or adjacent to the lines that the patch changes")
        return FileVersion(mode, merged.stdout)


def read_file(root_directory: Path, path: str) -> FileVersion | None:
    """Return the bytes on disk. A directory, or a path below a symlink, counts as absent."""
    file = root_directory / path
    if _has_symlink_parent(root_directory, path):
        return None
    if file.is_symlink():
        return FileVersion(SYMLINK_MODE, os.fsencode(os.readlink(file)))
    if not file.is_file():
        return None
    return FileVersion(EXECUTABLE_MODE if file.stat().st_mode & stat.S_IXUSR else REGULAR_MODE, file.read_bytes())


def replace_file(root_directory: Path, path: str, version: FileVersion | None, permissions: int | None) -> None:
    """Atomically write or delete one file. Of its `permissions`, only the executable bits follow `version`."""
    file = root_directory / path
    if _has_symlink_parent(root_directory, path):
        raise PatchConflictError(f"{path} is below a symlink")
    if not version:
        file.unlink()
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                if not (root_directory / parent).samefile("."):
                    (root_directory / parent).rmdir()
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary_file = file.with_name(f".charter-{os.urandom(4).hex()}")
    is_executable = version.mode == EXECUTABLE_MODE
    try:
        if version.mode == SYMLINK_MODE:
            temporary_file.symlink_to(os.fsdecode(version.content))
        else:
            temporary_file.touch(0o777 if is_executable else 0o666)
            if permissions is not None:
                if is_executable != bool(permissions & 0o100):
                    permissions = permissions & 0o666 | ((permissions & 0o444) >> 2) * is_executable
                temporary_file.chmod(permissions)
            temporary_file.write_bytes(version.content)
        temporary_file.replace(file)
    finally:
        temporary_file.unlink(missing_ok=True)


def _has_symlink_parent(root_directory: Path, path: str) -> bool:
    return any((root_directory / parent).is_symlink() for parent in Path(path).parents[:-1])


def list_paths(repo: Repository, paths: Collection[str], *command: str) -> dict[str, list[str]]:
    """Return the fields that `ls-files` or `ls-tree` prints for exactly these paths."""
    batches = batched(paths, MAX_PATHS_PER_CALL, strict=False)
    rows = parse_listing("".join(repo.run_git(*command, "--", *batch) for batch in batches))
    return {path: rows[path] for path in paths if path in rows}


def find_added_lines(old: FileVersion | None, new: FileVersion | None) -> Counter[bytes]:
    old_lines, new_lines = (Counter(version.content.splitlines() if version else ()) for version in (old, new))
    return Counter({line: count for line, count in (new_lines - old_lines).items() if line.strip()})
