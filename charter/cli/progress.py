"""Progress output for running consumers."""

import time
from typing import TYPE_CHECKING, Self

from charter.cli.formats import format_usage, print_next_step, style_id, style_status
from charter.cli.screen import Screen, build_rich_text
from charter.records.runs import Request
from charter.runs.observer import Observer
from charter.text import format_duration, format_list, shorten_id, to_single_line

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

MIN_PROGRESS_INTERVAL_SECONDS = 10  # Between a run's progress lines when the output is not a terminal.


class RunProgress(Observer):
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._live: Live | None = None
        self._running: dict[str, tuple[str, float]] = {}
        self._last_lines: dict[str, str] = {}
        self._printed_at: dict[str, float] = {}

    def __enter__(self) -> Self:
        if self._screen.is_terminal:
            from rich.live import Live

            console, render = self._screen.console, self._render_spinners
            self._live = Live(console=console, get_renderable=render, transient=True, redirect_stdout=False)
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def started(self, request: Request, title: str) -> None:
        attempt_note = f", attempt {request.attempt}" if request.attempt > 1 else ""
        label = f"{request.consumer_id}: {to_single_line(title, 60)} ({shorten_id(request.id)}{attempt_note})"
        self._running[request.id] = (label, time.monotonic())
        self._printed_at[request.id] = time.monotonic()
        if not self._live:
            self._screen.print_line(f"running {label}")

    def progress(self, request: Request, line: str) -> None:
        self._last_lines[request.id] = to_single_line(line[:1000], 200)
        if not self._live and time.monotonic() - self._printed_at[request.id] > MIN_PROGRESS_INTERVAL_SECONDS:
            self._printed_at[request.id] = time.monotonic()
            self._screen.print_line(f"  {shorten_id(request.id)}: {self._last_lines[request.id]}")

    def finished(self, request: Request, title: str) -> None:
        last_line = self._last_lines.get(request.id)
        for mapping in (self._running, self._last_lines, self._printed_at):
            mapping.pop(request.id, None)
        screen = self._screen
        duration = format_duration((request.duration_ms or 0) / 1000)
        details = ", ".join(filter(None, (duration, format_usage(request.usage))))
        label = f" {request.consumer_id}: {to_single_line(title, 60)} "
        screen.print_line(style_status(request.report_status), label, style_id(request.id), (f" {details}", "dim"))
        for line in (request.result_text or "").splitlines()[:12]:
            screen.print_line(f"  {line}")
        if last_line and (request.status == "failed" or request.ended_by == "unavailable"):
            screen.print_line((f"  Its last output: {last_line}", "dim"))
        if request.files:
            commit_note = f", committed as {shorten_id(request.commit)}" if request.commit else ""
            changed_paths = [file.path for file in request.files]
            screen.print_line((f"  Changed {format_list(changed_paths, 5)}{commit_note}", "dim"))
        if request.displaced_paths:
            displaced = format_list(request.displaced_paths, 5)
            screen.print_line((f"  It removed your uncommitted edits to {displaced}.", "bold red"))
            print_next_step(screen, f"charter request undo {shorten_id(request.id)}", "bring them back")
        if request.runner_commit:
            head = shorten_id(request.runner_commit)
            screen.print_line((f"  The runner moved HEAD to {head}. Check what was committed.", "yellow"))
        if request.commit_refusal:
            label = "Left out of the commit" if request.commit else "Not committed"
            screen.print_line((f"  {label}: {request.commit_refusal} The patch is kept.", "red"))
            print_next_step(screen, f"charter request show {shorten_id(request.id)}", "see the patch")
        if request.branch:
            print_next_step(screen, f"git merge {request.branch}", "take the result")
        if request.proposal_id:
            proposed = format_list(sorted({*request.changed_paths} - {file.path for file in request.files}), 5)
            screen.print_line((f"  It wrote outside its permitted paths, to {proposed}.", "bold yellow"))
            print_next_step(screen, f"charter proposal show {shorten_id(request.proposal_id)}")
        if request.status == "failed" or (last_line and request.ended_by == "unavailable"):
            print_next_step(screen, f"charter request logs {shorten_id(request.id)}")

    def notice(self, message: str) -> None:
        self._screen.print_line((message, "yellow"))

    def _render_spinners(self) -> RenderableType:
        from rich.console import Group
        from rich.spinner import Spinner

        lines = []
        for request_id, (label, started_at) in list(self._running.items()):
            elapsed = time.monotonic() - started_at
            frame = Spinner("dots").frames[int(elapsed * 4) % 10]
            last_line = self._last_lines.get(request_id, "")
            text = build_rich_text((f"{frame} ", "cyan"), label, (f" {elapsed:.0f}s  {last_line}", "dim"))
            text.no_wrap, text.overflow = True, "ellipsis"
            lines.append(text)
        return Group(*lines)
