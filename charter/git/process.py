"""Runs the `git` executable."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from charter.errors import UnavailableError
from charter.git.environment import build_git_environment

PROMPTING_COMMANDS = frozenset({"commit", "merge", "worktree", "fetch", "push", "ls-remote"})


class GitError(UnavailableError):
    """A git command failed."""

    default_code = "git"


def run_git(
    directory: Path, *args: str, stdin: bytes | BinaryIO = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    # Without optional locks, Charter's reads never make the user's own git command fail on index.lock.
    command = ["git", "--literal-pathspecs", "--no-optional-locks", "-C", str(directory), *args]
    try:
        return subprocess.run(
            command,
            input=stdin if isinstance(stdin, bytes) else None,
            stdin=None if isinstance(stdin, bytes) else stdin,
            capture_output=True,
            env=build_git_environment(directory, env),
            # Ctrl-C must not kill the git commands that record the interrupt. Those that may prompt keep the terminal.
            process_group=None if PROMPTING_COMMANDS.intersection(args) else 0,
        )
    except FileNotFoundError:
        raise UnavailableError("git is not on PATH.", "Install git 2.34 or newer.", code="no-git") from None


class GitRunner:
    def __init__(self, root_directory: Path, git_dir: Path, common_dir: Path) -> None:
        self.root_directory = root_directory
        self.git_dir = git_dir  # This work tree's own git directory.
        self.common_dir = common_dir  # The git directory that linked worktrees share.

    def run_git_bytes(self, *args: str, stdin: bytes | BinaryIO = b"", env: Mapping[str, str] | None = None) -> bytes:
        process = run_git(self.root_directory, *args, stdin=stdin, env=env)
        if process.returncode:
            reason = process.stderr.decode(errors="replace").strip()
            command = next(word for word in args if word[:1] != "-" and "=" not in word)
            raise GitError(f"`git {command}` failed: {reason}")
        return process.stdout

    def run_git(self, *args: str, stdin: bytes | BinaryIO = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run_git_bytes(*args, stdin=stdin, env=env)).removesuffix("\n")

    def try_git(self, *args: str) -> str | None:
        """Return git's output, or None if it fails. For queries such as `config --get`."""
        process = run_git(self.root_directory, *args)
        return None if process.returncode else os.fsdecode(process.stdout).removesuffix("\n")
