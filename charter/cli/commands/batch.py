import sys

import msgspec
import typer

from charter.cli.context import CliContext, Reply
from charter.cli.registry import command, run_command
from charter.errors import InvalidError

MAX_LINE_BYTES = 12 * 1024 * 1024


@command("batch", """echo '["work", "show", "3f9a"]' | charter batch""")
def run_batch(cli: CliContext) -> Reply:
    """Run many commands in one process.

    Each line of stdin is a JSON array of arguments. Each line of stdout is that command's JSON, or its error.
    """
    if cli.is_batch:
        raise InvalidError("Batches cannot be nested.", "Put all commands in the outer batch.")
    cli.is_batch = cli.is_json = True
    while line := sys.stdin.buffer.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            while line and not line.endswith(b"\n"):
                line = sys.stdin.buffer.readline(MAX_LINE_BYTES)
            message = f"This line is over {MAX_LINE_BYTES // 2**20} MB."
            cli.report_error(InvalidError(message, "Put one command on each line.", code="usage"))
        elif line.strip():
            _run_line(cli, line)
        sys.stdout.flush()
    raise typer.Exit


def _run_line(cli: CliContext, line: bytes) -> None:
    try:
        arguments = msgspec.json.decode(line.decode("utf-8-sig"), type=list[str | int])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        hint = 'Give a JSON array of arguments, such as ["work", "list"].'
        cli.report_error(InvalidError(f"This line is not a command: {error}.", hint, code="usage"))
    else:
        run_command(cli, list(map(str, arguments)))
