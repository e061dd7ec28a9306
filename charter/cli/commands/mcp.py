from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from charter.cli.context import CliContext, Reply
from charter.cli.registry import command
from charter.cli.screen import Screen
from charter.errors import InvalidError

if TYPE_CHECKING:
    from charter.operations.mcp_setup import McpSetup

APPROVAL_NOTES = {
    "claude-code": "Claude Code asks each user to approve it.",
    "codex": "Codex reads it in a trusted project.",
}


@command("mcp", "charter mcp install claude-code")
def run_mcp(
    cli: CliContext,
    action: Annotated[Literal["install", "uninstall"] | None, Argument(help="Omit to run the server.")] = None,
    agent: Annotated[Literal["claude-code", "codex"] | None, Argument(help="The agent to configure.")] = None,
    shared: Annotated[bool, Option("--shared", help="Write the project's MCP settings, not the user's.")] = False,
    directory: Annotated[Path | None, Option("--repo", metavar="DIR", help="Serve this repository.")] = None,
) -> Reply:
    """Run the MCP server on stdio, or install it in Claude Code or Codex."""
    if action is None and not shared and not cli.is_batch:
        from charter.mcp.server import run_server

        run_server(directory or Path())
        raise typer.Exit
    if action is None or agent is None or directory:
        hint = "Run `charter mcp install claude-code` or `charter mcp install codex`, within the repository."
        raise InvalidError("MCP setup requires an action and an agent, and does not accept --repo.", hint, code="usage")
    from charter.operations.mcp_setup import install_mcp, uninstall_mcp

    if action == "install":
        setup = install_mcp(cli.project, agent, shared=shared)
        return Reply(setup, lambda screen: _print_install_result(screen, setup))
    result = uninstall_mcp(cli.project, agent, shared=shared)
    line = f"Removed the server from {result.path}." if result.changed else f"{result.path} does not have the server."
    return Reply(result, lambda screen: screen.print_line(line))


def _print_install_result(screen: Screen, setup: McpSetup) -> None:
    if not setup.changed:
        screen.print_line(f"{setup.path} has the server already.")
        return
    screen.print_line(("Added", "green"), f" the server to {setup.path}. Restart the agent to load it.")
    if setup.shared:
        screen.print_line(f"Commit the file. It needs `charter` on PATH. {APPROVAL_NOTES[setup.agent]}")
