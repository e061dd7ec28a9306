"""A snapshot of a work tree together with the git state at that time."""

import time

from charter.git.activity import GitState, read_git_state
from charter.git.repository import Repository
from charter.git.snapshots import Snapshots
from charter.git.write_journal import read_journal
from charter.records.base import Model

SETTLE_TIMEOUT = 5.0  # Seconds to wait for a git command that is changing the work tree.
POLL_INTERVAL = 0.02
MAX_REUSE_AGE = 0.5


class Checkpoint(Model):
    tree: str
    git_state: GitState
    journal_length: int
    timestamp: float

    def is_recent(self, repo: Repository) -> bool:
        """Return whether the checkpoint is reusable: git's state is unchanged, and it is too new for a manual edit."""
        return time.time() - self.timestamp < MAX_REUSE_AGE and read_git_state(repo) == self.git_state


def take_checkpoint(repo: Repository, snapshots: Snapshots) -> Checkpoint:
    """Take a snapshot, and take it again if a git command ran meanwhile, since its files may be half written."""
    deadline = time.monotonic() + SETTLE_TIMEOUT
    while True:
        while (repo.git_dir / "index.lock").exists() and time.monotonic() < deadline:
            time.sleep(POLL_INTERVAL)
        git_state, journal_length = read_git_state(repo), len(read_journal(snapshots.directory))
        tree = snapshots.write_tree()
        if read_git_state(repo) == git_state or time.monotonic() > deadline:
            return Checkpoint(tree, git_state, journal_length, time.time())
