"""Helpers that run git and the Charter CLI in real repositories."""

import contextlib
import io
import json
import shlex
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from charter.cli.context import CliContext
from charter.cli.main import execute

CHARTER = [sys.executable, "-m", "charter"]

AGENT_PRELUDE = """\
import json, os, subprocess, sys, time
from pathlib import Path
prompt = sys.stdin.read()
packet = json.loads(Path(os.environ["CHARTER_PACKET"]).read_text())
def report(status, summary=""):
    Path(os.environ["CHARTER_REPORT"]).write_text(json.dumps({"status": status, "summary": summary}))
def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
def append(path, text):
    write(path, (Path(path).read_text() if Path(path).exists() else "") + text)
"""


def build_spec(title="Auth", **lines):
    """Return a spec of twelve paragraphs, far enough apart to merge cleanly. `p3="text"` replaces the third."""
    paragraphs = [lines.get(f"p{number}", f"Rule {number} of {title} holds.") for number in range(1, 13)]
    return f"# {title}\n\n" + "\n\n".join(paragraphs) + "\n"


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Repo:
    def __init__(self, root):
        self.root = Path(root)

    @classmethod
    def create(cls, root, *options):
        subprocess.run(["git", "init", "--quiet", *options, str(root)], check=True)
        return cls(root)

    def clone(self, name, *options):
        self.git("clone", "--quiet", *options, self.root.as_uri(), str(self.root.parent / name))
        return Repo(self.root.parent / name)

    def git(self, *arguments, check=True):
        process = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, text=True)
        assert not check or process.returncode == 0, process.stdout + process.stderr
        return process.stdout.strip()

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, path):
        return (self.root / path).read_text()

    def has_path(self, path):
        return (self.root / path).exists()

    def commit(self, files=None, *options, message="Edit"):
        """Write `files` (None deletes a path), commit all changes, and return the commit id."""
        for path, content in (files or {}).items():
            (self.root / path).unlink() if content is None else self.write(path, content)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message, *options)
        return self.git("rev-parse", "HEAD")

    def edit_spec(self, *options, **lines):
        """Commit `build_spec(**lines)` as spec/auth.md, and return the result of a sync."""
        self.commit({"spec/auth.md": build_spec(**lines)}, *options)
        return self.sync()

    def get_blob_id(self, path, revision="HEAD"):
        return self.git("rev-parse", f"{revision}:{path}")

    def get_ref_tip(self):
        return self.git("rev-parse", "refs/charter")

    def run_cli(self, *arguments):
        """Run the CLI in this process. Return the exit code, stdout and stderr."""
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
        with contextlib.chdir(self.root), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            session = CliContext()
            try:
                code = execute(session, [str(argument) for argument in arguments])
            finally:
                session.close()
        return code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode()

    def run_json(self, *arguments, code=0):
        result, out, err = self.run_cli(*arguments, "--json")
        assert result == code, out + err
        return json.loads(out)

    def run_failing(self, *arguments, code=2):
        return self.run_json(*arguments, code=code)["error"]

    def run_text(self, *arguments, code=0):
        result, out, err = self.run_cli(*arguments)
        assert result == code, out + err
        return out + err

    def spawn_cli(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*CHARTER, *map(str, arguments)], cwd=self.root, **(pipes | options))

    def sync(self):
        return self.run_json("sync")

    def list_work(self, *options):
        return self.run_json("work", "list", *options)

    def list_queued_ids(self):
        return [item["id"] for item in self.list_work("--status", "queued")]

    def list_events(self, event_type="spec.*"):
        return self.run_json("event", "list", "--type", event_type)

    def get_prompt(self, request):
        return self.run_json("packet", "show", request["packetId"])["prompt"]

    def write_script(self, name, body):
        """Write the Python `body` to a script outside the repository, and return the command that runs it."""
        file = self.root.parent / f"{name}.py"
        file.write_text(AGENT_PRELUDE + textwrap.dedent(body))
        return shlex.join([sys.executable, "-S", str(file)])

    def add_consumer(self, name, body=None, *options):
        """Register a consumer and commit its file. Without `body`, its command is `true`."""
        command = self.write_script(name, body) if body else "true"
        defaults = {"--command": command, "--retry-delay": "0s"}
        default_options = [word for pair in defaults.items() if pair[0] not in options for word in pair]
        result = self.run_json("consumer", "add", name, *default_options, *options)
        self.git("add", ".charter")
        self.git("commit", "--quiet", "--allow-empty", "-m", f"Add {name}", "--", ".charter")
        return result

    def write_to_ref(self, path, content, ref="refs/charter"):
        """Commit `content` at `path` directly on `ref`, as a newer Charter or another tool might."""
        script = (
            f"commit {ref}\ncommitter T <t@example.com> 0 +0000\ndata 1\nx\nfrom {ref}^0\n"
            f"M 100644 inline {path}\ndata {len(content.encode())}\n{content}\n"
        )
        subprocess.run(["git", "fast-import", "--quiet"], cwd=self.root, input=script.encode(), check=True)

    def read_all_objects(self):
        """Return the contents of every git object, reachable or not."""
        command = ["git", "cat-file", "--batch-all-objects", "--batch"]
        return subprocess.run(command, cwd=self.root, capture_output=True, check=True).stdout


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


class Team:
    """A bare remote with the consumer `impl`, and clones that share through it."""

    def __init__(self, directory, config="share: origin\n"):
        self.remote = Repo.create(directory / "remote.git", "--bare")
        first = Repo.create(directory / "first")
        first.git("remote", "add", "origin", self.remote.root.as_uri())
        first.commit({"spec/auth.md": build_spec(), ".charter/config.yaml": config})
        first.run_json("init", "--no-hooks")
        first.add_consumer(
            "impl", "append('code.py', packet['id'] + '\\n'); print('raw output'); report('done', 'Summed up')"
        )
        first.git("push", "--quiet", "--set-upstream", "origin", "main")
        first.run_json("push")
        self.first = first

    def add_clone(self, name, *options):
        clone = self.remote.clone(name, *options)
        clone.run_json("init", "--no-hooks")
        return clone

    def install_hook(self, name, script):
        self.remote.write(f"hooks/{name}", f"#!/bin/sh\n{script}\n")
        (self.remote.root / "hooks" / name).chmod(0o755)

    def has_text(self, text):
        return text.encode() in self.remote.read_all_objects()
