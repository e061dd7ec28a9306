import os
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer
from typer import Option

from charter.cli.context import CliContext, Reply
from charter.cli.registry import command
from charter.cli.screen import Screen
from charter.extras import require_extra

DEFAULT_PORT = 8747


@command("serve", "charter serve --open")
def serve_workspace(
    cli: CliContext,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="TCP port. 0 selects a free one.")] = DEFAULT_PORT,
    directories: Annotated[
        list[Path] | None, Option("--repo", metavar="DIR", help="Serve this repository. Repeatable. Default: this one.")
    ] = None,
    launch: Annotated[bool, Option("--open", help="Open the workspace in a browser.")] = False,
) -> Reply:
    """Serve the web workspace and the HTTP API on loopback, until Ctrl-C.

    Each repository has its own token, read from CHARTER_TOKEN (comma-separated) or else generated.
    """
    with require_extra("serve"):
        from charter.web.server import WebServer

    # Remove the variable so that the server's subprocesses, such as hooks, do not inherit the tokens.
    env_tokens = os.environ.pop("CHARTER_TOKEN", "").strip()
    server = WebServer(directories or [Path()], [token.strip() for token in env_tokens.split(",") if env_tokens], port)
    links = [f"{server.url}/#token={quote(token, safe='')}" for token in server.repositories]
    repositories = [
        {"name": repository.name, "path": str(repository.root_directory), "token": None if env_tokens else token}
        for token, repository in server.repositories.items()
    ]

    def render(screen: Screen) -> None:
        for repository, link in zip(server.repositories.values(), links, strict=True):
            address = f"{server.url}/ with CHARTER_TOKEN" if env_tokens else link
            screen.print_line((repository.name, "bold"), " ", (address, "cyan"))
        screen.print_line(("Ctrl-C stops.", "dim"))

    cli.print_reply(Reply({"url": server.url, "repositories": repositories}, render))
    cli.out.stream.flush()
    if launch:
        typer.launch(links[0])
    server.serve_until_stopped()
    raise typer.Exit
