"""Kills a command's processes as soon as the supervising Charter process dies, even by SIGKILL."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# The second `read` returns when Charter's end of the pipe closes. The group is stopped and not killed, so that its
# children in other groups can still be found.
SCRIPT = 'read pid || exit; read unused; kill -s STOP -- "-$pid" && exec "$@" "$pid"'


@contextmanager
def start_watchdog() -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the pid of the leader of the process group to kill."""
    read_end, write_end = os.pipe()
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", SCRIPT, "charter-watchdog", sys.executable, "-P", "-m", __name__],
        stdin=read_end,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.close(read_end)

    def watch_group(pid: int) -> None:
        os.write(write_end, b"%d\n" % pid)

    try:
        yield watch_group
    finally:
        watchdog.kill()
        watchdog.wait()
        os.close(write_end)


if __name__ == "__main__":
    from charter.runs.process import kill_process_tree

    kill_process_tree(int(sys.argv[1]))
