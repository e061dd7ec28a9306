"""Reads the object graph where objects may be missing or unreachable. A partial clone fetches nothing."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

import pygit2
from pygit2.enums import RepositoryOpenFlag

from charter.git.history import TreeBlob
from charter.git.repository import Repository


class RawCommit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    time: int
    signatures: bytes  # The author and committer lines.
    message: bytes


class TreeChild(NamedTuple):
    oid: str
    is_tree: bool


class ObjectGraph:
    def __init__(self, repo: Repository) -> None:
        _ = repo.odb
        # A new instance: the cache of a used one can hold objects that have since been deleted.
        self._git = pygit2.Repository(str(repo.git_dir), RepositoryOpenFlag.NO_SEARCH)

    def has_object(self, oid: str) -> bool:
        return self._git.odb.exists(oid)

    def read_blob(self, oid: str) -> bytes | None:
        blob = self._git.get(oid)
        return blob.data if isinstance(blob, pygit2.Blob) else None

    def read_tree(self, oid: str) -> dict[str, TreeChild] | None:
        tree = self._git.get(oid)
        if not isinstance(tree, pygit2.Tree):
            return None
        return {entry.name or "": TreeChild(str(entry.id), entry.type_str == "tree") for entry in tree}

    def read_commit(self, oid: str) -> RawCommit | None:
        commit = self._git.get(oid)
        if not isinstance(commit, pygit2.Commit):
            return None
        headers, _, message = commit.read_raw().partition(b"\n\n")
        header_lines = headers.split(b"\n")
        signatures = b"".join(line + b"\n" for line in header_lines if line.startswith((b"author ", b"committer ")))
        parents = [str(parent) for parent in commit.parent_ids]
        return RawCommit(oid, str(commit.tree_id), parents, commit.commit_time, signatures, message)

    def list_references(self, oid: str) -> list[str]:
        """Return the ids that a commit, tree or tag references directly."""
        match self._git.get(oid):
            case pygit2.Commit() as commit:
                return [str(target) for target in (commit.tree_id, *commit.parent_ids)]
            case pygit2.Tree() as tree:
                return [str(entry.id) for entry in tree]
            case pygit2.Tag() as tag:
                return [str(tag.target)]
        return []

    def find_closure(self, roots: Iterable[str], within: Container[str]) -> set[str]:
        """Return `roots` and all that they lead to, following only references to ids in `within`."""
        closure = set(roots)
        pending = list(closure)
        while pending:
            targets = {oid for oid in self.list_references(pending.pop()) if oid in within and oid not in closure}
            closure |= targets
            pending += targets
        return closure

    def diff_trees(self, old: str | None, new: str, prefix: str = "") -> Iterator[TreeBlob]:
        """Yield the files of `new` that `old` is not known to have. A missing tree's path ends with a slash."""
        if old == new:
            return
        if (entries := self.read_tree(new)) is None:
            yield TreeBlob(prefix or "/", new)
            return
        old_entries = (old and self.read_tree(old)) or {}
        for name, entry in entries.items():
            if (old_entry := old_entries.get(name)) == entry:
                continue
            if entry.is_tree:
                yield from self.diff_trees(old_entry.oid if old_entry else None, entry.oid, f"{prefix}{name}/")
            else:
                yield TreeBlob(prefix + name, entry.oid)


def hash_blob(content: bytes) -> str:
    return str(pygit2.hash(content))
