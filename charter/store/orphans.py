"""Distinguishes Charter's unreachable objects from the user's."""

import re
from functools import cache

from charter.git.graph import ObjectGraph, RawCommit
from charter.git.repository import Repository

RECORD_FILE_NAME = re.compile(r"[0-9a-f]{24}\.(json|md|prompt\.md|stdout|stderr|verify|patch)")


class StateGraph(ObjectGraph):
    def __init__(self, repo: Repository) -> None:
        super().__init__(repo)
        self.is_state_tree = cache(self._is_state_tree)
        self.count_files = cache(self._count_files)

    def read_state_commit(self, oid: str) -> RawCommit | None:
        """Return the commit if it belongs to a history of refs/charter or of the shared ref."""
        if (commit := self.read_commit(oid)) is None:
            return None
        root = self.read_tree(commit.tree)
        if root is not None and root.keys() != {".charter"}:
            return None
        state_tree = self.read_tree(root[".charter"].oid) if root else None
        is_state = b"\nCharter-Transaction: " in commit.message if state_tree is None else "format" in state_tree
        return commit if is_state else None

    def _is_state_tree(self, oid: str) -> bool:
        """Return whether the tree contains only record files, ignoring missing subtrees."""
        entries = {
            name: entry
            for name, entry in (self.read_tree(oid) or {}).items()
            if (self.has_object(entry.oid) if entry.is_tree else name != "format")
        }
        return bool(entries) and all(
            self.is_state_tree(entry.oid) if entry.is_tree else RECORD_FILE_NAME.fullmatch(name)
            for name, entry in entries.items()
        )

    def _count_files(self, oid: str) -> int:
        entries = (self.read_tree(oid) or {}).values()
        return sum(self.count_files(entry.oid) if entry.is_tree else 1 for entry in entries)
