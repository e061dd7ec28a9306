import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from charter.git import hooks
from charter.git.repository import Repository

SOURCE = Path(__file__).parents[2]
TOOL_PATH = os.pathsep.join([str(SOURCE / "node_modules/.bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
PYTHON_STUB = """#!/bin/sh
shift 4
echo "charter $*" >>"$HOME/calls"
case $1 in pre-push | post-rewrite) cat >"$HOME/charter-stdin" ;; esac
[ -z "$STUB_STDERR" ] || printf '%s\\n' "$STUB_STDERR" >&2
exit "${STUB_EXIT_CODE:-0}"
"""


class Project:
    """A repository whose hooks, Charter's and the user's, record their calls in one file."""

    def __init__(self, root):
        self.root = root

    @property
    def repo(self):
        return Repository.discover(self.root)

    def run_command(self, *command, check=True, **env):
        process = subprocess.run(
            command, cwd=self.root, env=os.environ | env, capture_output=True, text=True, input="", timeout=60
        )
        assert not (check and process.returncode), process.stdout + process.stderr
        return process

    def git(self, *args, **options):
        return self.run_command("git", *args, **options)

    def run_tool(self, name, *args):
        program = shutil.which(name, path=TOOL_PATH)
        if not program:
            pytest.skip(f"{name} is not installed")
        return self.run_command(program, *args)

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def write_script(self, path, body='echo "user ${0##*/}${1:+ $*}" >>"$HOME/calls"'):
        self.write(path, f"#!/bin/sh\n{body}\n").chmod(0o755)

    def commit(self, path, *args, **options):
        self.write(path, f"# {os.urandom(4).hex()}\n")
        self.git("--literal-pathspecs", "add", path)
        return self.git("commit", "-qm", f"Edit {path}", *args, **options)

    def install_hooks(self, *roots):
        return hooks.install_hooks(self.repo, roots or ["spec"])

    def add_remote(self):
        self.git("init", "-q", "--bare", "../remote.git")
        self.git("remote", "add", "origin", "../remote.git")

    def drain_calls(self):
        """Return the calls logged since the previous call of this method."""
        log = Path.home() / "calls"
        lines = log.read_text().splitlines() if log.exists() else []
        log.write_text("")
        return lines

    def take_snapshot(self):
        """Return the state of every file that an installation could modify."""
        files = [self.root / ".git/config"]
        for entry in [*self.root.glob(".git/hooks*"), *self.root.glob(".git/charter*")]:
            files += [entry, *entry.rglob("*")]
        return {
            file: os.readlink(file) if file.is_symlink() else (file.stat().st_mode, file.is_dir() or file.read_bytes())
            for file in files
        }


@pytest.fixture
def real_project(tmp_path, monkeypatch):
    """A project whose hooks start the real Charter, with no `charter` on PATH."""
    directories = [
        directory for directory in os.environ["PATH"].split(os.pathsep) if not Path(directory, "charter").exists()
    ]
    if shutil.which("git", path=os.pathsep.join(directories)):
        monkeypatch.setenv("PATH", os.pathsep.join(directories))
    # Hook managers disable themselves in CI and when these variables are set.
    for name in ("CI", "HUSKY", "LEFTHOOK"):
        monkeypatch.delenv(name, raising=False)
    project = Project(tmp_path / "my [project]")
    project.root.mkdir()
    project.git("init", "-q")
    project.commit("README.txt")
    return project


@pytest.fixture
def python_stub(tmp_path, monkeypatch):
    """The stub that the hooks run as Python."""
    python = tmp_path / "stand-in python"
    python.write_text(PYTHON_STUB)
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    return python


@pytest.fixture
def project(real_project, python_stub):
    return real_project
