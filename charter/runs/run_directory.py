"""A live run's directory, through which other processes follow it, cancel it, or detect that its owner died."""

import shutil
from pathlib import Path
from typing import BinaryIO

import msgspec

from charter.files import write_atomically
from charter.git.repository import Repository
from charter.records.base import Model
from charter.records.consumers import Consumer
from charter.runs.checkpoints import Checkpoint
from charter.store.lock import try_lock


class RunState(Model, forbid_unknown_fields=False):
    """The state that another process needs to record a run whose owner died."""

    consumer: Consumer  # The consumer at the start of the run, which may since have edited the consumer's file.
    token: str | None
    tree: str = ""
    snapshots: str = ""
    before: str | None = None
    branch: str | None = None
    started: float = 0
    pid: int | None = None
    pid_started: float = 0
    earlier_paths: list[str] = []  # The files that earlier attempts changed, which this run continues from.
    checkpoint: Checkpoint | None = None  # The user's tree at the start. None for a run in a worktree.


class RunDirectory:
    def __init__(self, repo: Repository, request_id: str) -> None:
        self.request_id = request_id
        self.path = get_runs_directory(repo) / request_id
        self._lock: BinaryIO | None = None

    def create(self, state: RunState) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = try_lock(self.path / "lock")
        self.save_state(state)

    def save_state(self, state: RunState) -> None:
        write_atomically(self.path / "state.json", msgspec.json.encode(state))

    def acquire_if_abandoned(self) -> RunState | None:
        """Acquire the lock and return the run's state if its owner has died. Otherwise return None."""
        try:
            if (self.path / "state.json").exists() and (lock := try_lock(self.path / "lock")):
                self._lock = lock
                return msgspec.json.decode((self.path / "state.json").read_bytes(), type=RunState)
        except OSError, msgspec.DecodeError:
            self.release_lock()
        return None

    def record_heartbeat(self) -> None:
        (self.path / "state.json").touch()

    @property
    def last_heartbeat(self) -> float:
        return (self.path / "state.json").stat().st_mtime

    @property
    def git_trace_file(self) -> Path:
        return self.path / "git-trace.jsonl"

    def get_log_path(self, stream: str) -> Path:
        return self.path / f"{stream}.log"

    def request_cancellation(self) -> bool:
        """Create the cancellation marker. Return False if the run is not live in this clone."""
        try:
            (self.path / "cancel").touch()
        except FileNotFoundError:
            return False
        return True

    @property
    def is_cancelled(self) -> bool:
        return (self.path / "cancel").exists()

    def remove(self) -> None:
        (self.path / "state.json").unlink(missing_ok=True)
        shutil.rmtree(self.path, ignore_errors=True)
        self.release_lock()

    def release_lock(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None


def get_runs_directory(repo: Repository) -> Path:
    return repo.local_dir / "runs"


def list_run_directories(repo: Repository) -> list[RunDirectory]:
    return [RunDirectory(repo, path.name) for path in sorted(get_runs_directory(repo).glob("*"))]
