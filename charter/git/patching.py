"""Merges file changes into the working tree, or out of it and the index, as one atomic update."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from charter.errors import UnavailableError
from charter.git.file_versions import (
    FileChangeVersions,
    FileVersion,
    PatchConflictError,
    TemporaryIndex,
    Versions,
    find_added_lines,
    list_paths,
    read_file,
    replace_file,
)
from charter.git.repository import Repository
from charter.git.scratch import IndexEntry, format_index_info


class TreeUpdate:
    """Reads `paths` once. The `plan_*` methods work in memory, and only `write_files` changes anything."""

    def __init__(self, repo: Repository, index: TemporaryIndex, paths: Collection[str]) -> None:
        self._repo = repo
        self.index = index
        rows = list_paths(repo, paths, "ls-files", "--stage", "-t", "-z")
        self._staged = {path: IndexEntry(mode, blob) for path, (_, mode, blob, _) in rows.items()}
        self._on_disk = {path: read_file(repo.root_directory, path) for path in paths}
        self._unmerged_paths = {path for path, row in rows.items() if row[3] != "0"}
        self._sparse_paths = {path for path, row in rows.items() if row[0] == "S" and not self._on_disk[path]}
        self.entries = index.add_files([path for path in paths if self._on_disk[path]], self._staged)
        """The working tree's files as git would store them."""
        self.entries |= {path: self._staged[path] for path in self._sparse_paths}
        self._current = index.read_versions(self.entries)
        self._new_files: Versions = {}
        self._new_staged: Versions = {}
        self.committed_paths: list[str] = []  # Reversed files whose change is still in HEAD.

    @property
    def changed_paths(self) -> list[str]:
        return sorted({*self._new_files, *self._new_staged})

    def plan_merge(self, changes: Mapping[str, FileChangeVersions], *, reverse: bool) -> dict[str, FileChangeVersions]:
        """Plan to apply or reverse `changes`. Returns them rebased onto the current files."""
        results: Versions = {}
        rebased, conflicts = dict(changes), []
        for path, (before, after) in changes.items():
            base, target = (after, before) if reverse else (before, after)
            current = self._current.get(path)
            try:
                if path in self._unmerged_paths:
                    raise PatchConflictError("has an unresolved merge conflict")
                if (result := self.index.merge_versions(base, current, target)) == current:
                    continue
                if path in self._sparse_paths:
                    raise PatchConflictError("is outside the sparse checkout (see `git sparse-checkout add`)")
            except PatchConflictError as error:
                conflicts.append(f"{path} {error.message}")
                continue
            results[path] = result
            # The current file may lack some hunks, which the rebased change must keep.
            with suppress(PatchConflictError):
                current = self.index.merge_versions(target, current, base)
            rebased[path] = FileChangeVersions(result, current) if reverse else FileChangeVersions(current, result)
        if conflicts:
            raise PatchConflictError("; ".join(conflicts))
        self._plan_files(results)
        if reverse:
            self._plan_unstaging(changes)
        return rebased

    def _plan_files(self, results: Versions) -> None:
        """Convert `results` to their form on disk, keeping any text that a clean filter hides from git."""
        bases = self.index.check_out_versions({path: self._current.get(path) for path in results})
        for path, target in self.index.check_out_versions(results).items():
            base, on_disk = bases[path], self._on_disk[path]
            if base and on_disk and base.content.splitlines() == on_disk.content.splitlines():
                on_disk = FileVersion(on_disk.mode, base.content)
            try:
                self._new_files[path] = self.index.merge_versions(base, on_disk, target)
            except PatchConflictError:
                raise PatchConflictError(f"{path} has text that its clean filter omits from the patch") from None

    def _plan_unstaging(self, changes: Mapping[str, FileChangeVersions]) -> None:
        """Plan to reverse in the index what is staged of `changes`, but not what is committed."""
        merge = self.index.merge_versions
        rows = list_paths(self._repo, changes, "ls-tree", "-r", "-z", "HEAD") if self._repo.get_head() else {}
        in_head = self.index.read_versions({path: IndexEntry(row[0], row[2]) for path, row in rows.items()})
        in_index = self.index.read_versions({path: self._staged[path] for path in changes if path in self._staged})
        for path, (before, after) in changes.items():
            reversed_head = head = in_head.get(path)
            with suppress(PatchConflictError):
                reversed_head = merge(after, head, before)
            if reversed_head != head:
                self.committed_paths.append(path)
            if (staged := in_index.get(path)) == head:
                continue
            try:
                reversed_staged = merge(after, staged, before)
            except PatchConflictError:
                if find_added_lines(before, after) & find_added_lines(head, staged):
                    raise PatchConflictError(f"{path} is staged with other edits inside a hunk") from None
                continue
            with suppress(PatchConflictError):
                reversed_staged = merge(reversed_head, reversed_staged, head)
            if reversed_staged != staged:
                self._new_staged[path] = reversed_staged

    def write_files(self, rollback: ExitStack) -> None:
        """Write the planned files and index entries, and push the inverse of each write onto `rollback`."""
        # Deletions come first, since a file may replace a directory.
        for path, version in sorted(self._new_files.items(), key=lambda item: (item[1] is not None, item[0])):
            file = self._repo.root_directory / path
            try:
                if read_file(self._repo.root_directory, path) != self._on_disk[path]:
                    raise PatchConflictError(f"{path} was modified by another program meanwhile")
                permissions = file.stat().st_mode & 0o777 if file.is_file() and not file.is_symlink() else None
                replace_file(self._repo.root_directory, path, version, permissions)
            except OSError as error:
                message = f"Nothing was changed: {path} cannot be written ({error.strerror})."
                raise UnavailableError(message, "Fix that, and run the command again.", code="write-failed") from None
            rollback.callback(replace_file, self._repo.root_directory, path, self._on_disk[path], permissions)
        if self._new_staged:
            self._update_index({path: self._write_entry(version) for path, version in self._new_staged.items()})
            rollback.callback(self._update_index, {path: self._staged.get(path) for path in self._new_staged})

    def _write_entry(self, version: FileVersion | None) -> IndexEntry | None:
        return IndexEntry(f"{version.mode:o}", self._repo.odb.write_blob(version.content)) if version else None

    def _update_index(self, entries: Mapping[str, IndexEntry | None]) -> None:
        self._repo.run_git("update-index", "-z", "--index-info", stdin=format_index_info(entries))


@contextmanager
def open_tree_update(repo: Repository, paths: Collection[str]) -> Iterator[TreeUpdate]:
    try:
        with TemporaryDirectory(prefix="charter-merge-") as directory:
            index = TemporaryIndex(repo, Path(directory))
            with closing(index.objects):
                yield TreeUpdate(repo, index, paths)
    except OSError as error:
        raise UnavailableError(f"Nothing was changed: {error}.", "Fix that, and run the command again.") from None
