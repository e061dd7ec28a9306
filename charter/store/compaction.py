"""Merges small packs in a background process, which runs this module as a script."""

import subprocess
import sys
from pathlib import Path

from charter.git.packing import merge_small_packs
from charter.git.repository import Repository
from charter.store.lock import acquire_lock

PACK_LOCK_NAME = "pack.lock"


def start_compaction(repo: Repository) -> None:
    """Start the process without waiting: its duration grows with the size of the packs."""
    directories = (repo.root_directory, repo.git_dir, repo.common_dir)
    command = [sys.executable, "-P", "-m", "charter.store.compaction", *directories]
    null = subprocess.DEVNULL
    # The shell exits immediately, so a long-running Charter process has no child to reap.
    argv = ["sh", "-c", '"$@" &', "sh", *map(str, command)]
    subprocess.run(argv, stdin=null, stdout=null, stderr=null, start_new_session=True)


def compact_packs(repo: Repository) -> None:
    with acquire_lock(repo.local_dir / PACK_LOCK_NAME):
        merge_small_packs(repo)


if __name__ == "__main__":
    compact_packs(Repository(*map(Path, sys.argv[1:])))
