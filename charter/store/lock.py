"""File locks that are released when their process exits."""

import fcntl
from pathlib import Path
from typing import BinaryIO

# flock and not filelock: waiters sleep in the kernel instead of polling, and there is no 20 ms import.


def acquire_lock(path: Path) -> BinaryIO:
    """Block until `path` is locked. Closing the returned file releases the lock."""
    return _open_locked(path, fcntl.LOCK_EX)


def try_lock(path: Path) -> BinaryIO | None:
    try:
        return _open_locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return None


def _open_locked(path: Path, mode: int) -> BinaryIO:
    file = path.open("ab")
    try:
        fcntl.flock(file, mode)
    except BaseException:
        file.close()
        raise
    return file
