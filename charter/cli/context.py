"""The state that all commands in a process share: the open project and the output streams."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from charter.cli.screen import Screen
from charter.errors import CharterError, InvalidError

if TYPE_CHECKING:
    from charter.project.project import Project

EXIT_INTERRUPTED = 130


class Reply(NamedTuple):
    """A command's result. `--json` prints `value`; otherwise `render` prints it as text."""

    value: object
    render: Callable[[Screen], object]
    exit_code: int = 0


class CliContext:
    def __init__(self) -> None:
        self.out = Screen(sys.stdout)
        self.err = Screen(sys.stderr)
        self.is_json = False
        self.is_batch = False
        self._project: Project | None = None

    @property
    def project(self) -> Project:
        if self._project is None:
            from charter.project.project import Project

            self._project = Project(on_warning=self.print_warning)
        return self._project

    def read_input(self, file: str, max_bytes: int) -> bytes:
        """Read `file`, or stdin for `-`. Return up to `max_bytes + 1` bytes, so the caller can detect overflow."""
        if file == "-" and self.is_batch:
            raise InvalidError("A batch reads its commands from stdin.", "Pass a file path instead of `-`.")
        try:
            with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as source:
                return source.read(max_bytes + 1)
        except OSError as error:
            raise InvalidError(f"{file} cannot be read: {error.strerror}.", "Check the path.") from None

    def print_reply(self, reply: Reply) -> int:
        if self.is_json:
            self.print_json(reply.value)
        else:
            reply.render(self.out)
        return reply.exit_code

    def report_error(self, error: CharterError) -> int:
        if self.is_json:
            self.print_json(error.to_json())
        else:
            self.err.print_line(("error: ", "bold red"), error.message)
            if error.hint:
                self.err.print_line(("hint: ", "cyan"), error.hint)
        return error.exit_code

    def print_warning(self, message: str) -> None:
        self.err.print_line(("warning: ", "yellow"), message)

    def print_json(self, value: object) -> None:
        encoded = msgspec.json.encode(value)
        if self.out.is_terminal and not self.is_batch:
            encoded = msgspec.json.format(encoded, indent=2)
        sys.stdout.flush()
        sys.stdout.buffer.write(encoded + b"\n")

    def close(self) -> None:
        if self._project:
            self._project.close()
