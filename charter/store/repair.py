"""Rebuilds refs/charter from the remaining objects after some were pruned."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from charter.errors import UnavailableError
from charter.git import connectivity
from charter.git.graph import RawCommit, hash_blob
from charter.git.history import TreeBlob
from charter.git.rewriting import import_history
from charter.records.base import Record, generate_random_id, sha256
from charter.records.documents import Version
from charter.records.merging import merge_records
from charter.records.registry import RECORD_TYPES
from charter.records.runs import Packet
from charter.store.integrity import REF
from charter.store.orphans import StateGraph
from charter.store.store import FORMAT, FORMAT_PATH, Store, check_format, read_record, write_commit
from charter.store.transaction import encode_record

SHARED_SUBJECT_PREFIX = b"Share: "  # Only commits of the shared ref have this prefix.


@dataclass
class RepairReport:
    kept_commit_count: int = 0
    lost_commits: list[str] = field(default_factory=list)  # The newest missing commit of each gap in the history.
    incomplete_commits: list[str] = field(default_factory=list)  # They keep their message but lose part of their diff.
    lost_files: dict[str, str | None] = field(default_factory=dict)
    """Maps each path whose latest content is lost to the earlier blob that replaces it, if any."""
    unverified_paths: list[str] = field(default_factory=list)
    """Directories and patterns under which files may be lost, with no tree or index left to list them."""


def repair_ref(store: Store, tip: str) -> RepairReport:
    """Replace the damaged history at `tip`. The caller holds the write lock, and then discards the index."""
    repo = store.repo
    repo.reopen_objects()
    rebuilder = HistoryRebuilder(store, tip)
    new_tip = rebuilder.rebuild_history()
    if not connectivity.is_connected(repo, new_tip):
        hint = "Wait until `git gc` has finished and try again. If it fails again, run `git fsck`."
        message = f"The rebuilt history of {REF} is incomplete too, so the ref was not changed."
        raise UnavailableError(message, hint, code="repair-failed")
    check_format(repo, new_tip)
    repo.odb.move_ref(REF, tip, new_tip)
    connectivity.clear_reflog(repo, REF)
    return rebuilder.report


class HistoryRebuilder:
    def __init__(self, store: Store, tip: str) -> None:
        self._repo = store.repo
        self._graph = StateGraph(store.repo)
        self._tip = tip
        indexed_tip, self._records = _read_index(store)
        self._is_index_current = indexed_tip == tip
        self._files: dict[str, str] = {}  # The blob of each path in the rebuilt history so far.
        self.report = RepairReport()

    def rebuild_history(self) -> str:
        """Write the new history and return its tip. Commits before the first loss keep their ids."""
        commits, previous_tree, history = self._find_commits(), None, []
        for commit in commits:
            history.append((commit, self._replay_commit(commit, previous_tree)))
            previous_tree = commit.tree
        self.report.kept_commit_count = len(commits)
        new_tip = import_history(self._repo, history) if history else None
        if new_tip == self._tip:
            return new_tip
        if not self._is_index_current:
            newest_files = self._graph.diff_trees(None, commits[-1].tree) if commits else ()
            missing_trees = [file.path for file in newest_files if file.path.endswith("/")]
            self.report.unverified_paths += ["/"] if self._tip in self.report.lost_commits else missing_trees
        files = self._recover_latest_files()
        trailers = f"Charter-Transaction: {generate_random_id()}\nCharter-Authority: charter.system\n"
        details = "".join(f"- Missing commit {oid}\n" for oid in self.report.lost_commits)
        message = "\n".join(filter(None, ("Repair this ref after objects were pruned\n", details, trailers)))
        return write_commit(self._repo, new_tip, files, message)

    @cached_property
    def _object_types(self) -> dict[str, str]:
        return connectivity.list_objects(self._repo)

    def _list_objects(self, object_type: str) -> Iterator[str]:
        return (oid for oid, actual_type in self._object_types.items() if actual_type == object_type)

    def _find_commits(self) -> list[RawCommit]:
        """Return the surviving commits, oldest first. After a missing one, continue at the best unreachable one."""
        commits: list[RawCommit] = []
        oid: str | None = self._tip
        while oid:
            if (commit := self._graph.read_commit(oid)) is None:
                self.report.lost_commits.append(oid)
                if (commit := self._find_predecessor(commits)) is None:
                    break
            commits.append(commit)
            oid = next(iter(commit.parents), None)
        return commits[::-1]

    def _find_predecessor(self, successors: list[RawCommit]) -> RawCommit | None:
        """Return the newest commit that precedes `successors` and was on the ref.

        Files are never deleted, so a commit that adds a record which the later state lacks was never on it.
        """
        messages = {commit.message for commit in successors}
        valid_paths = set(self._records if successors or self._is_index_current else ())
        previous_tree = None
        for commit in successors:
            valid_paths.update(file.path for file in self._graph.diff_trees(previous_tree, commit.tree))
            previous_tree = commit.tree
        missing_trees = () if self._is_index_current else (path for path in valid_paths if path.endswith("/"))
        unlisted_prefixes = tuple(path.lstrip("/") for path in missing_trees)
        for candidate in self._candidates:
            if candidate.message in messages:
                continue
            parent = self._graph.read_commit(candidate.parents[0]) if candidate.parents else None
            files = self._graph.diff_trees(parent.tree if parent else None, candidate.tree)
            paths = (file.path for file in files if file.path.endswith(".json"))
            if not valid_paths or all(path in valid_paths or path.startswith(unlisted_prefixes) for path in paths):
                return candidate
        return None

    @cached_property
    def _candidates(self) -> list[RawCommit]:
        """Every commit of a local Charter history, newest first. Within one second, the file count gives the order."""
        commits = {oid: raw for oid in self._list_objects("commit") if (raw := self._graph.read_state_commit(oid))}
        children: dict[str, list[RawCommit]] = {}
        pending = []
        for commit in commits.values():
            if commit.parents and commit.parents[0] in commits:
                children.setdefault(commit.parents[0], []).append(commit)
            else:
                pending.append((commit, 0, 0))
        ranked = []
        while pending:
            commit, parent_file_count, depth = pending.pop()
            if not commit.message.startswith(SHARED_SUBJECT_PREFIX):
                file_count = max(parent_file_count, self._graph.count_files(commit.tree))
                ranked.append((commit.time, file_count, depth, commit))
                pending += [(child, file_count, depth + 1) for child in children.get(commit.id, ())]
        return [commit for *_, commit in sorted(ranked, reverse=True)]

    def _replay_commit(self, commit: RawCommit, previous_tree: str | None) -> list[TreeBlob]:
        """Return the commit's changed files whose blobs are present or could be restored."""
        changes = list(self._graph.diff_trees(previous_tree, commit.tree))
        files = []
        for file in (change for change in changes if not change.path.endswith("/")):
            if self._graph.has_object(file.blob) or self._restore_blob(file):
                files.append(file)
                self._files[file.path] = file.blob
                self.report.lost_files.pop(file.path, None)
            else:
                self.report.lost_files[file.path] = self._files.get(file.path)
        if len(files) < len(changes):
            self.report.incomplete_commits.append(commit.id)
        return files

    def _restore_blob(self, file: TreeBlob) -> bool:
        """Write the missing blob from the index or the work tree, if either has exactly its content."""
        content = b"%d\n" % FORMAT if file.path == FORMAT_PATH else b""
        if record := self._records.get(file.path):
            content = encode_record(record)
        elif isinstance(version := self._records.get(file.path.removesuffix(".md") + ".json"), Version):
            spec_file = self._repo.root_directory / version.repo_path
            content = spec_file.read_bytes() if spec_file.is_file() else b""
        return hash_blob(content) == file.blob and bool(self._repo.odb.write_blob(content))

    def _recover_latest_files(self) -> dict[str, bytes | str]:
        """Return the indexed records that the replayed history lacks or has older, with their attachments."""
        files: dict[str, bytes | str] = {} if FORMAT_PATH in self._files else {FORMAT_PATH: b"%d\n" % FORMAT}
        for path, record in self._records.items():
            stored = self._read_stored_record(path)
            latest = merge_records(stored, record) if stored and not self._is_index_current else record
            if latest != stored:
                files[path] = encode_record(latest)
                files |= self._recover_attachments(latest, is_listed=stored is not None)
            if self._is_index_current:
                self.report.lost_files.pop(path, None)
            elif path in self.report.lost_files and latest != stored:
                self.report.lost_files[path] = hash_blob(encode_record(latest))
        return files

    def _read_stored_record(self, path: str) -> Record | None:
        with suppress(KeyError, ValueError, msgspec.DecodeError):
            return read_record(path, self._graph.read_blob(self._files[path]) or b"")
        return None

    def _recover_attachments(self, record: Record, *, is_listed: bool) -> dict[str, str]:
        """Return the blobs of `record`'s attachments. `is_listed` says that a surviving tree lists the record."""
        files = {}
        for suffix in (*record.text_suffixes, *record.log_suffixes):
            path = record.get_file_path(record.id, suffix)
            # A text is written with its record, so one that is absent beside a listed record was purged or withheld.
            if path in self._files or (suffix in record.text_suffixes and (is_listed or record.withheld)):
                continue
            blob = self._orphaned_files.get(path.rpartition("/")[2]) or self._find_text_blob(record)
            if blob and self._graph.has_object(blob):
                files[path] = blob
            elif blob or suffix in record.text_suffixes:
                self.report.lost_files[path] = None
        if record.log_suffixes and f"{record.id}.json" not in self._orphaned_files:
            suffixes = "{" + ",".join(record.log_suffixes) + "}"
            self.report.unverified_paths.append(record.get_file_path(record.id, suffixes))
        return files

    def _find_text_blob(self, record: Record) -> str | None:
        if isinstance(record, Version):
            return record.version_id
        return self._blobs_by_sha256.get(record.prompt_sha256) if isinstance(record, Packet) else None

    @cached_property
    def _orphaned_files(self) -> dict[str, str]:
        """By file name, the blobs in Charter's surviving trees that the replayed history has nowhere."""
        tree_oids = self._list_objects("tree")
        trees = (self._graph.read_tree(oid) or {} for oid in tree_oids if self._graph.is_state_tree(oid))
        replayed = {(path.rpartition("/")[2], blob) for path, blob in self._files.items()}
        current_blobs = {hash_blob(encode_record(record)) for record in self._records.values() if record.log_suffixes}
        return {
            name: entry.oid
            for tree in trees
            for name, entry in tree.items()
            if (name, entry.oid) not in replayed and (not name.endswith(".json") or entry.oid in current_blobs)
        }

    @cached_property
    def _blobs_by_sha256(self) -> dict[str, str]:
        return {sha256(self._graph.read_blob(oid) or b""): oid for oid in self._list_objects("blob")}


def _read_index(store: Store) -> tuple[str | None, dict[str, Record]]:
    """Return the commit that the index reflects, and its records by path. An unreadable index has no commit."""
    records: dict[str, Record] = {}
    with suppress(sqlite3.DatabaseError):
        for kind in RECORD_TYPES.values():
            for record in store.index.select(kind, ""):
                records[record.get_file_path(record.id)] = record
        return store.index.tip, records
    return None, records
