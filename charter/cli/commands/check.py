from typing import Annotated

from typer import Option

from charter.cli.context import CliContext, Reply
from charter.cli.formats import print_problems
from charter.cli.registry import command
from charter.cli.screen import Screen
from charter.operations import checks
from charter.text import format_count


@command("check", "charter check --staged")
def check_project(
    cli: CliContext,
    staged: Annotated[bool, Option("--staged", help="Check only staged files, using their staged content.")] = False,
) -> Reply:
    """Validate specs, config and consumers. Exits 1 on a problem."""
    with cli.err.show_spinner("Checking"):
        result = checks.check_project(cli.project, staged=staged)

    def render(screen: Screen) -> None:
        print_problems(screen, result.warnings, style="yellow")
        print_problems(screen, result.problems)
        summary = ("no problems", "green") if result.ok else (format_count(len(result.problems), "problem"), "red")
        screen.print_line(f"Checked {format_count(result.checked, 'file')}: ", summary, ".")

    return Reply(result, render, 0 if result.ok else 1)
