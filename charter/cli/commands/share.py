from charter.cli.context import CliContext, Reply
from charter.cli.formats import print_withheld
from charter.cli.registry import command
from charter.cli.screen import Screen
from charter.operations import sharing
from charter.operations.sharing import ShareResult
from charter.text import format_count


@command("push", "charter push")
def push_state(cli: CliContext) -> Reply:
    """Pull, then push all shareable records. With sharing enabled, `git push` does this too."""
    with cli.err.show_spinner("Sharing"):
        result = sharing.push_state(cli.project)
    return Reply(result, lambda screen: _print_result(screen, result))


@command("pull", "charter pull")
def pull_state(cli: CliContext) -> Reply:
    """Merge the remote's shared state into this clone."""
    with cli.err.show_spinner("Pulling"):
        result = sharing.pull_state(cli.project)
    return Reply(result, lambda screen: _print_result(screen, result))


def _print_result(screen: Screen, result: ShareResult) -> None:
    screen.print_line(f"{result.remote}: sent {format_count(result.sent, 'record')}, received {result.received:,}.")
    if result.unsent:
        screen.print_line(f"Not sent yet: {format_count(result.unsent, 'record')}. Run `charter push`.")
    print_withheld(screen, result)
