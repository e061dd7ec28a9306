"""A served repository, with its pool of `Project` instances."""

import threading
from collections.abc import Callable
from pathlib import Path

from anyio import CapacityLimiter, to_thread

from charter.project.project import Project

MAX_FAST_CALLS = 16
MAX_SLOW_CALLS = 64


class ServedRepository:
    def __init__(self, directory: Path) -> None:
        project = Project(directory)
        with project.open_read() as context:
            self.name = context.config.name or context.record.name
        self.root_directory = project.repo.root_directory
        self._idle = [project]
        self._limiters = {False: CapacityLimiter(MAX_FAST_CALLS), True: CapacityLimiter(MAX_SLOW_CALLS)}
        self._stop_events: set[threading.Event] = set()
        self.is_closing = False

    async def run_in_thread[T](self, action: Callable[[Project], T], *, is_slow: bool = False) -> T:
        """Run `action` on a worker thread. Slow calls, which wait for an agent or remote, have a separate limit."""
        return await to_thread.run_sync(self._run_with_project, action, limiter=self._limiters[is_slow])

    def run_cancellable[T](self, action: Callable[[threading.Event], T]) -> T:
        stop = threading.Event()
        self._stop_events.add(stop)
        try:
            if self.is_closing:
                stop.set()
            return action(stop)
        finally:
            self._stop_events.discard(stop)

    def begin_shutdown(self) -> None:
        """End the event streams, and interrupt the runs as Ctrl-C does."""
        self.is_closing = True
        for stop in list(self._stop_events):
            stop.set()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _run_with_project[T](self, action: Callable[[Project], T]) -> T:
        try:
            project = self._idle.pop()
        except IndexError:
            project = Project(self.root_directory)
        try:
            return action(project)
        finally:
            self._idle.append(project)
