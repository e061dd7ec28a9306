"""Runs a command in its own process group, and terminates that whole group."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from charter.records.runs import EndReason
from charter.runs.capture import OutputCapture

POLL_INTERVAL = 0.05
GRACE_PERIOD = 3.0  # Seconds between SIGTERM and SIGKILL.
DRAIN_TIMEOUT = 0.5  # Seconds to read after exit: a child that left the group can hold the pipes open indefinitely.


class ExitStatus(NamedTuple):
    code: int
    ended_by: EndReason | None


def start_process(
    argv: Sequence[str], directory: Path, env: dict[str, str], stdin: Path, *, merge_stderr: bool = False
) -> subprocess.Popen[bytes]:
    with stdin.open("rb") as source:
        return subprocess.Popen(
            argv,
            cwd=directory,
            env=env,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
            start_new_session=True,
        )


def supervise_process(
    process: subprocess.Popen[bytes],
    captures: Sequence[OutputCapture],
    timeout: float,
    on_tick: Callable[[], EndReason | None],
) -> ExitStatus:
    """Read the output until `process` exits, `timeout` seconds elapse, or `on_tick` returns a stop reason."""
    with process, selectors.DefaultSelector() as selector:
        for pipe, capture in zip(filter(None, (process.stdout, process.stderr)), captures, strict=True):
            selector.register(pipe, selectors.EVENT_READ, capture)

        def read_until(should_stop: Callable[[], bool]) -> None:
            while not should_stop():
                if not selector.get_map():
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(POLL_INTERVAL)
                    continue
                for key, _ in selector.select(POLL_INTERVAL):
                    if chunk := os.read(key.fd, 1 << 16):
                        key.data.feed(chunk)
                    else:
                        selector.unregister(key.fileobj)

        def read_for(seconds: float, should_stop: Callable[[], bool]) -> None:
            read_deadline = time.monotonic() + seconds
            read_until(lambda: should_stop() or time.monotonic() > read_deadline)

        def has_exited() -> bool:
            return process.poll() is not None

        deadline, ended_by = time.monotonic() + timeout, None
        descendant_pids: list[int] = []
        try:
            while not has_exited() and not ended_by:
                read_for(POLL_INTERVAL, has_exited)
                if not has_exited():
                    ended_by = on_tick() or ("timeout" if time.monotonic() > deadline else None)
            if ended_by:
                descendant_pids = list_descendants(process.pid)
                signal_processes(process.pid, descendant_pids, signal.SIGTERM)
                read_for(GRACE_PERIOD, has_exited)
        finally:
            signal_processes(process.pid, descendant_pids, signal.SIGKILL)
        read_for(DRAIN_TIMEOUT, lambda: not selector.get_map())
        return ExitStatus(process.wait(), ended_by)


def list_descendants(pid: int) -> list[int]:
    """Return all descendant pids. Agents start shells in separate groups, which a group signal would miss."""
    import psutil

    try:
        return [child.pid for child in psutil.Process(pid).children(recursive=True)]
    except psutil.Error:
        return []


def signal_processes(group_id: int, other_pids: Sequence[int], signal_number: int) -> None:
    for target in (-group_id, *other_pids):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, signal_number)


def kill_process_tree(pid: int) -> None:
    signal_processes(pid, list_descendants(pid), signal.SIGKILL)


def kill_orphan(pid: int, started: float) -> bool:
    """Kill the process group of a runner that outlived Charter, unless `pid` has been reused.

    Return whether the runner was still executing, which means that its watchdog died too.
    """
    import psutil

    is_executing = False
    try:
        orphan = psutil.Process(pid)
        is_same_process = abs(orphan.create_time() - started) < GRACE_PERIOD
        is_executing = is_same_process and orphan.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        is_same_process = psutil.boot_time() < started
    except psutil.Error:
        is_same_process = False
    if is_same_process:
        kill_process_tree(pid)
    return is_executing
