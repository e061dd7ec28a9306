"""A client's connection to a repository. The client is an interactive agent with a session, or a run."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from charter.errors import CharterError, ConflictError, NotFoundError
from charter.mcp.call import CallProject, CallState
from charter.mcp.replies import render_reply
from charter.mcp.tool import Tool
from charter.operations import sessions
from charter.operations.agents import CallingRun, get_calling_run
from charter.project.project import Project
from charter.sharing.facade import try_push

SHUTDOWN_TIMEOUT_SECONDS = 1.0
"""Timeout for cancelled calls to end after a disconnect. Clients kill a server that takes much longer."""


class ClientInfo(NamedTuple):
    name: str
    version: str = ""


class ToolResult(NamedTuple):
    text: str
    warnings: list[str]
    is_error: bool


class Connection:
    """Executes tool calls, which can arrive on several threads concurrently."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._idle: list[CallProject] = []
        self._busy: list[CallProject] = []
        self._is_closed = False
        self._calls_changed = threading.Condition()
        self._session_lock = threading.Lock()
        self._session_id = os.environ.get("CHARTER_SESSION")
        self._owns_session = False
        self.run: CallingRun | None = None
        # Only a run opens the project here: other clients can start in a directory that does not use Charter.
        if os.environ.get("CHARTER_REQUEST"):
            with self._acquire_project(CallState()) as project:
                self.run = get_calling_run(project)

    def call_tool(self, tool: Tool, arguments: Mapping[str, object], client: ClientInfo, call: CallState) -> ToolResult:
        try:
            values = tool.parse_arguments(arguments, self.run.consumer_id if self.run else client.name)
            writes = tool.will_write(values)
            with self._acquire_project(call) as project:
                if self._is_closed:
                    call.is_cancelled = True
                if self.run:
                    values = {name: self.run.redact_secrets(value) for name, value in values.items()}
                else:
                    self._refresh_session(project, client, writes)
                try:
                    text = render_reply(tool.function(project, **values), is_receipt=tool.writes is True)
                finally:
                    if writes and call.is_cancelled and not self._is_closed:
                        # The cancellation may have come between the call's commit and its push.
                        project.call = CallState()
                        try_push(project)
        except CharterError as error:
            return ToolResult(render_reply(error.to_json()), call.warnings, is_error=True)
        return ToolResult(text, call.warnings, is_error=False)

    @property
    def is_busy(self) -> bool:
        return bool(self._busy)

    def close(self) -> None:
        """Cancel the calls in progress and end the session, which releases its claims."""
        with self._calls_changed:
            self._is_closed = True
            for project in self._busy:
                project.call.is_cancelled = True
            self._calls_changed.wait_for(lambda: not self.is_busy, SHUTDOWN_TIMEOUT_SECONDS)
        with self._session_lock:
            if self._session_id and self._owns_session:
                with self._acquire_project(CallState()) as project:
                    sessions.end_session(project, self._session_id)
        while self._idle:
            self._idle.pop().close()

    def _refresh_session(self, project: Project, client: ClientInfo, writes: bool) -> None:
        with self._session_lock:
            project.session_id = None
            if self._session_id:
                try:
                    sessions.record_heartbeat(project, self._session_id)
                except ConflictError, NotFoundError:
                    # Another process ended the session.
                    self._session_id = None
            if writes and not self._session_id:
                started = sessions.start_session(project, agent=client.name, client=" ".join(client), framework="mcp")
                self._session_id, self._owns_session = started.id, True
            project.session_id = self._session_id

    @contextmanager
    def _acquire_project(self, call: CallState) -> Iterator[CallProject]:
        with self._calls_changed:
            project = self._idle.pop() if self._idle else self._open_project()
            project.call = call
            self._busy.append(project)
        project.is_agent = True
        try:
            yield project
        finally:
            with self._calls_changed:
                self._idle.append(project)
                self._busy.remove(project)
                self._calls_changed.notify_all()

    def _open_project(self) -> CallProject:
        project: CallProject = CallProject(self._directory, on_warning=lambda text: project.call.warnings.append(text))
        return project
