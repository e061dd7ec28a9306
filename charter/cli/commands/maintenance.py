import getpass
import sys
from typing import Annotated

from typer import Option

from charter.cli.context import CliContext, Reply
from charter.cli.registry import command
from charter.cli.screen import Screen
from charter.errors import InvalidError
from charter.operations import doctor, purging
from charter.text import format_count, format_list

LEVEL_STYLES = {"ok": "green", "warning": "yellow", "problem": "red"}
MAX_SECRET_CHARACTERS = 100_000


@command("doctor", "charter doctor --fix")
def run_doctor(
    cli: CliContext,
    fix: Annotated[bool, Option("--fix", help="First repair the store, install the hooks and sync.")] = False,
) -> Reply:
    """Check git, the store, hooks, settings, runners and sharing. Exits 1 on a problem."""
    with cli.err.show_spinner("Checking"):
        report = doctor.diagnose_project(cli.project, fix=fix)

    def render(screen: Screen) -> None:
        for finding in report.findings:
            level = (f"{finding.level:8}", LEVEL_STYLES[finding.level])
            screen.print_line(level, (f"{finding.area:9}", "bold"), finding.message)
            if finding.mend:
                screen.print_line((" " * 17 + finding.mend, "cyan"))

    return Reply(report, render, int(not report.ok))


@command("purge", "printenv LEAKED_KEY | charter purge")
def purge_secrets(cli: CliContext) -> Reply:
    """Remove a leaked secret from Charter's history, locally and on the remote.

    Reads secrets from stdin, one per line. Revoke each secret too.
    """
    if cli.is_batch:
        raise InvalidError("A purge reads stdin, which a batch is using.", "Run `charter purge` outside the batch.")
    text = getpass.getpass("The secret: ") if sys.stdin.isatty() else sys.stdin.read(MAX_SECRET_CHARACTERS + 1)
    if len(text) > MAX_SECRET_CHARACTERS:
        raise InvalidError(f"The input is over {MAX_SECRET_CHARACTERS:,} characters.", "Give only the secret.")
    with cli.err.show_spinner("Purging"):
        result = purging.purge_secrets(cli.project, text.splitlines())

    def render(screen: Screen) -> None:
        if not result.files:
            screen.print_line("Charter's history does not contain the secret.")
            return
        remote = f" and on {result.remote}. Other clones follow at their next pull or push" if result.remote else ""
        screen.print_line(f"Purged it from {format_count(result.files, 'file')}, here{remote}. Revoke the secret too.")
        if result.retained_objects:
            object_count = format_count(len(result.retained_objects), "object")
            message = (
                f"It remains in {object_count} that your own history or another "
                f"repository may use: {format_list(result.retained_objects)}. "
                "`git log --all --reflog --find-object=ID` shows the commits."
            )
            screen.print_line((message, "yellow"))

    return Reply(result, render)
