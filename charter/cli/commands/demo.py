import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Option

from charter.cli.context import CliContext, Reply
from charter.cli.registry import command
from charter.cli.screen import Screen
from charter.errors import UnavailableError
from charter.text import shorten_id

SPEC = """\
---
id: login
governs: app/login.py
---
# Login

An account locks after {attempts} failed attempts.
"""


@command("demo", "charter demo --keep")
def run_demo(
    cli: CliContext, keep: Annotated[bool, Option("--keep", help="Do not delete the temporary repository.")] = False
) -> Reply:
    """Run a demo in a temporary repository. It needs no API key and no network."""
    directory = Path(tempfile.mkdtemp(prefix="charter-demo-"))
    demo = _Demo(directory / "shop", cli.err if cli.is_json else cli.out)
    try:
        demo.run_steps()
    finally:
        if not keep:
            shutil.rmtree(directory, ignore_errors=True)
    message = f"The repository is in {demo.root}." if keep else "To start in your own repository, run `charter init`."
    result = {"commands": demo.commands, "path": str(demo.root) if keep else None}
    return Reply(result, lambda screen: screen.print_heading(message))


class _Demo:
    def __init__(self, root: Path, screen: Screen) -> None:
        self.root = root
        self.commands: list[str] = []
        self._screen = screen
        # Isolate the demo from the user's git hooks, signing configuration and enclosing repository.
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "CHARTER_"))}
        self._env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_PAGER": "cat"}

    def run_steps(self) -> None:
        self._write_file("spec/login.md", SPEC.format(attempts=5))
        self._write_file("app/login.py", "MAX_FAILED_ATTEMPTS = 5\n")
        self._write_file("agent.py", files("charter.cli").joinpath("demo_agent.py").read_text())
        self._run_quietly("git", "init", "--initial-branch=main")
        self._run_quietly("git", "config", "user.name", "Demo")
        self._run_quietly("git", "config", "user.email", "demo@example.com")
        self._run_quietly("git", "add", ".")
        self._run_quietly("git", "commit", "-m", "Start")

        heading = "1. A repository has a spec and code that follows it. Register a consumer: here, a script."
        self._screen.print_heading(heading)
        self._run_visibly("charter", "init")
        agent_command = shlex.join([sys.executable, "agent.py"])
        self._run_visibly("charter", "consumer", "add", "implementer", "--command", agent_command)
        self._run_quietly("git", "add", ".")
        self._run_quietly("git", "commit", "-m", "Add Charter")

        self._screen.print_heading("2. Someone edits the spec and commits. A hook turns that into work.")
        self._write_file("spec/login.md", SPEC.format(attempts=3))
        self._run_visibly("git", "commit", "--quiet", "-am", "Lock accounts sooner")
        self._run_visibly("charter", "status")

        self._screen.print_heading("3. The consumer gets a packet, and changes the code.")
        self._run_visibly("charter", "run")
        self._run_visibly("git", "diff")

        self._screen.print_heading("4. The packet is stored, byte for byte, and can be rebuilt from its pinned parts.")
        packet_id = shorten_id(msgspec.json.decode(self._run_quietly("charter", "packet", "list", "--json"))[0]["id"])
        self._run_visibly("charter", "packet", "show", packet_id)
        self._run_visibly("charter", "packet", "verify", packet_id)

        self._screen.print_heading("5. Every step is a commit on refs/charter.")
        self._run_visibly("charter", "log")

    def _write_file(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def _run_visibly(self, *arguments: str) -> None:
        self.commands.append(shlex.join(arguments))
        self._screen.print_line()
        self._screen.print_line((f"$ {self.commands[-1]}", "bold cyan"))
        self._screen.stream.flush()
        self._run_process(arguments, self._screen.stream.fileno(), self._screen.stream.fileno())

    def _run_quietly(self, *arguments: str) -> bytes:
        return self._run_process(arguments, subprocess.PIPE, subprocess.PIPE)

    def _run_process(self, arguments: tuple[str, ...], stdout: int, stderr: int) -> bytes:
        argv = [sys.executable, "-m", *arguments] if arguments[0] == "charter" else arguments
        process = subprocess.run(
            argv, cwd=self.root, env=self._env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
        if process.returncode:
            reason = (process.stderr or b"").decode(errors="replace").strip()
            message = f"`{shlex.join(arguments)}` failed in the demo. {reason}"
            raise UnavailableError(message, "Check that git is 2.34 or newer.")
        return process.stdout
