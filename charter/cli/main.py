"""The entry point of the `charter` executable."""

import gc
import io
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from charter import git

if TYPE_CHECKING:
    from charter.cli.context import CliContext

EXIT_BROKEN_PIPE = 141


def main() -> NoReturn:
    # Imports allocate many objects and no garbage, so a high threshold avoids useless collections.
    gc.set_threshold(200_000)
    from charter.cli.context import EXIT_INTERRUPTED, CliContext

    git.skip_certificate_loading()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    cli = CliContext()
    try:
        exit_code = execute(cli, sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        exit_code = EXIT_INTERRUPTED
    except BrokenPipeError:
        exit_code = EXIT_BROKEN_PIPE
    cli.close()
    with suppress(OSError):
        sys.stderr.flush()
    # Output is flushed and the project is closed. Interpreter shutdown would add 20% to a short command's time.
    os._exit(exit_code)


def execute(cli: CliContext, arguments: list[str]) -> int:
    """Run one command line, and return its exit code."""
    if sys.platform == "win32":
        from charter import windows
        from charter.errors import UnavailableError

        cli.is_json = "--json" in arguments
        return cli.report_error(UnavailableError(windows.MESSAGE, windows.HINT, code="platform"))
    if arguments[:1] == ["hook"]:
        from charter.cli.hook import run_hook

        return run_hook(cli, arguments[1:])
    from charter.cli.registry import run_command

    return run_command(cli, arguments)
