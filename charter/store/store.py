"""Reads and writes refs/charter, and keeps its index up to date."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache
from itertools import batched

import msgspec

from charter.errors import UnavailableError
from charter.git.connectivity import read_ref
from charter.git.history import TreeBlob, diff_commits
from charter.git.repository import Repository
from charter.records.base import Record
from charter.records.registry import RECORD_TYPES
from charter.store.index import CorruptIndexError, Index, decode_record
from charter.store.integrity import REF as REF
from charter.store.integrity import DamagedStoreError, check_integrity
from charter.store.lock import acquire_lock
from charter.store.schema import Meta
from charter.store.transaction import Transaction

FORMAT = 1
FORMAT_PATH = ".charter/format"
WRITES_PER_PACK = 64
PACKS_PER_MERGE = 8
INDEX_BATCH_SIZE = 5000
INDEX_NAME = "index.sqlite3"
OBJECT_ERROR_CODES = frozenset({"git", "missing-object", "write-failed", "format", "push-refused"})
"""The errors that a missing object can cause."""


class Store:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self._index: Index | None = None
        # Cached, because git would parse a bulk write's long commit message again for each file.
        self._resolve_tree = lru_cache(maxsize=1)(lambda commit: repo.objects.resolve(f"{commit}^{{tree}}"))
        self._is_writable = os.access(repo.local_dir if repo.local_dir.exists() else repo.common_dir, os.W_OK)

    def get_tip(self) -> str | None:
        tip = self.repo.objects.resolve(REF)
        # The second lookup finds a ref that another process has just created.
        if tip is None and read_ref(self.repo, REF) and (tip := self.repo.objects.resolve(REF)) is None:
            raise DamagedStoreError(REF)
        return tip

    @property
    def index(self) -> Index:
        if self._index is None:
            if self._is_writable:
                self.repo.local_dir.mkdir(exist_ok=True)
            self._index = Index(self.repo.local_dir / INDEX_NAME if self._is_writable else None)
        return self._index

    @contextmanager
    def open_snapshot(self) -> Iterator[Index | None]:
        """Yield the index in a non-blocking read transaction, or None if it is behind the ref."""
        tip, index = self.get_tip(), self.index
        index.execute("BEGIN")
        try:
            with self._diagnose_failure():
                yield index if index.has_schema and index.tip == tip else None
        finally:
            index.rollback()

    @contextmanager
    def open_for_writing(self) -> Iterator[Index]:
        """Yield the up-to-date index under the write lock. Commit its changes unless the block raises."""
        index = self.index
        with self.acquire_write_lock(), self._diagnose_failure():
            if not index.has_schema:
                index.create_schema()
            index.execute("BEGIN IMMEDIATE")
            try:
                self._update_index(index)
                yield index
                # The ref is already updated. If the disk is full, the index catches up later.
                with suppress(sqlite3.OperationalError):
                    index.commit()
            finally:
                index.rollback()

    def commit_index(self) -> None:
        """Commit the index changes so far, so that they survive a failed operation. Requires `open_for_writing`."""
        self.index.commit()
        self.index.execute("BEGIN IMMEDIATE")

    def commit(self, transaction: Transaction) -> None:
        """Update the ref before the index, so that a crash only leaves the index stale. Requires `open_for_writing`."""
        if transaction.files:
            self.update_ref(transaction, self.write_commit(transaction))

    def write_commit(self, transaction: Transaction) -> str:
        """Write the commit of `transaction` and return its id. It has no effect until `update_ref`."""
        return write_commit(self.repo, self.index.tip, transaction.files, transaction.format_message())

    def update_ref(self, transaction: Transaction, commit: str) -> None:
        self.repo.odb.move_ref(REF, self.index.tip, commit)
        self.index.set_meta(Meta.TIP, commit)
        self.index.set_meta(Meta.LAST_STAMP, transaction.last_stamp)
        self._pack_if_due(commit)

    def read_attachment(self, record: Record, suffix: str) -> bytes | None:
        objects, root = self.repo.objects, self._resolve_tree(self.get_tip())
        path = record.get_file_path(record.id, suffix)
        if blob := objects.resolve(f"{root}:{path}"):
            return objects.read(blob)
        # git reports an absent path and a missing object alike. The deepest readable tree distinguishes them.
        tree = None
        while path and not tree:
            path, _, name = path.rpartition("/")
            tree = objects.resolve(f"{root}:{path}")
        if tree is None or f" {name}\0".encode() in objects.read(tree):
            check_integrity(self.repo)
        return None

    def replace_history(self, build_history: Callable[[], str | None]) -> bool:
        """Point the ref at `build_history()`, if not None, and delete the indexes. Only a purge uses this."""
        with self.acquire_write_lock(), self._diagnose_failure():
            old_tip, new_tip = self.get_tip(), build_history()
            if new_tip:
                # In this order, so that a crash leaves no index of the old history.
                self.delete_indexes()
                self.repo.odb.move_ref(REF, old_tip, new_tip)
        return bool(new_tip)

    def discard_index(self) -> None:
        with self.acquire_write_lock():
            self.delete_indexes()

    def close(self) -> None:
        if self._index:
            self._index.close()
            self._index = None

    def list_unreadable(self) -> list[tuple[str, str]]:
        """Return the path of each file on the ref that is not a valid record, with the reason."""
        return self.index.fetch_rows("SELECT path, reason FROM unreadable")

    def delete_indexes(self) -> None:
        """Delete all SQLite files. The caller holds the write lock."""
        self.close()
        for file in self.repo.local_dir.glob("*.sqlite3*"):
            file.unlink(missing_ok=True)

    def _pack_if_due(self, commit: str) -> None:
        """Pack every WRITES_PER_PACK writes. Each adds about ten loose objects, and `git gc` may never run."""
        index = self.index
        write_count = (index.get_meta(Meta.WRITE_COUNT) or 0) + 1
        index.set_meta(Meta.WRITE_COUNT, write_count)
        if write_count % WRITES_PER_PACK:
            return
        from charter.git.packing import pack_history
        from charter.store.compaction import start_compaction

        packed_tips = (index.get_meta(Meta.PACKED_TIPS) or "").split()
        tips = list(filter(None, (commit, index.get_meta(Meta.SHARED_TIP))))
        pack_history(self.repo, tips, list(filter(self.repo.objects.resolve, packed_tips)))
        index.set_meta(Meta.PACKED_TIPS, " ".join(tips))
        if write_count % (WRITES_PER_PACK * PACKS_PER_MERGE) == 0:
            start_compaction(self.repo)

    def acquire_write_lock(self) -> AbstractContextManager[object]:
        return self._lock_file("write.lock")

    def acquire_share_lock(self) -> AbstractContextManager[object]:
        """Return the lock that excludes fetches and pushes. Acquire it before the write lock."""
        return self._lock_file("share.lock")

    def _lock_file(self, name: str) -> AbstractContextManager[object]:
        if not self._is_writable:
            return nullcontext()
        self.repo.local_dir.mkdir(exist_ok=True)
        return acquire_lock(self.repo.local_dir / name)

    @contextmanager
    def _diagnose_failure(self) -> Iterator[None]:
        """Replace a failure of git with DamagedStoreError if objects of Charter's refs are missing."""
        try:
            yield
        except UnavailableError as error:
            if error.code in OBJECT_ERROR_CODES:
                check_integrity(self.repo)
            raise

    def _update_index(self, index: Index) -> None:
        tip, indexed_tip = self.get_tip(), index.tip
        if tip == indexed_tip:
            return
        if tip:
            check_format(self.repo, tip)
        is_comparable = tip and indexed_tip and self.repo.objects.resolve(f"{indexed_tip}^{{tree}}")
        edits = diff_commits(self.repo, indexed_tip, tip, []) if is_comparable else []
        # Charter never deletes a file, so a deletion means that the ref was rewound or replaced.
        if not is_comparable or any(edit.new is None for edit in edits):
            index.clear_all()
            edits = diff_commits(self.repo, None, tip, [])
        files = [edit.new for edit in edits if edit.new and edit.new.path.endswith(".json")]
        for batch in batched(files, INDEX_BATCH_SIZE, strict=False):
            self._index_files(index, batch)
        index.set_meta(Meta.TIP, tip)

    def _index_files(self, index: Index, files: Sequence[TreeBlob]) -> None:
        records, unreadable = [], []
        for file, content in zip(files, self.repo.objects.read_many([file.blob for file in files]), strict=True):
            try:
                records.append(read_record(file.path, content))
            except (msgspec.DecodeError, ValueError) as error:
                unreadable.append((file.path, str(error)))
        if index.fetch_value("SELECT 1 FROM unreadable"):
            index.execute_many("DELETE FROM unreadable WHERE path = ?", [(file.path,) for file in files])
        index.put_all(records)
        index.execute_many("INSERT OR REPLACE INTO unreadable VALUES (?, ?)", unreadable)


def write_commit(repo: Repository, parent: str | None, files: Mapping[str, bytes | str], message: str) -> str:
    return repo.odb.commit(parent, files if parent else {**files, FORMAT_PATH: b"%d\n" % FORMAT}, message)


def read_record(path: str, content: bytes) -> Record:
    kind = RECORD_TYPES.get(path.removeprefix(".charter/").partition("/")[0])
    if kind is None:
        raise ValueError("its family is unknown to this Charter")
    record = decode_record(kind, content)
    if record.get_file_path(record.id) != path:
        raise ValueError("its id does not match its file name")
    return record


def check_format(repo: Repository, commit: str, ref: str = REF) -> None:
    blob = repo.objects.resolve(f"{commit}:{FORMAT_PATH}")
    version = repo.objects.read(blob).strip() if blob else b""
    if not version.isdigit():
        hint = "If another tool uses that ref, move it aside."
        message = f"{ref} does not hold Charter's state: it has no format number in {FORMAT_PATH}."
        raise UnavailableError(message, hint, code="format")
    if int(version) > FORMAT:
        message = f"{ref} has format {int(version)}, newer than format {FORMAT}, which this Charter reads."
        raise UnavailableError(message, "Upgrade Charter. Nothing was changed.", code="format")


def is_index_corrupt(error: sqlite3.DatabaseError) -> bool:
    """Return whether rebuilding the index would fix `error`, unlike a full disk or a lock timeout."""
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    is_corrupt = primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return is_corrupt or "no such table" in str(error) or isinstance(error, CorruptIndexError)
