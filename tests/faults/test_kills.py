"""SIGKILL at random points of sync, run, push and pull. `just test-faults` makes it 1,000 kills."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from tests.support import build_spec, wait_until

IS_LONG = bool(os.environ.get("CHARTER_LONG"))
SEEDS = range(10 if IS_LONG else 2)
KILLS_PER_SEED = 100 if IS_LONG else 8
# Import first, so that SIGKILL interrupts the command and not the imports.
PRELOADED_CLI = """
import os, charter.api, charter.git.odb, charter.sharing.client, charter.specs.parsing, charter.cli.commands.run
from charter.cli.main import main
os.write(1, b".")
main()
"""
SLOW_GIT = """#!/bin/sh
case "$*" in *"worktree add"*) ;; *) exec {git} "$@" ;; esac
touch {marks}/began; sleep 1; {git} "$@"; touch {marks}/ended
"""
COMMANDS = (
    ("sync",),
    ("run", "--consumer", "impl"),
    ("run", "--worktree"),
    ("push",),
    ("pull",),
)


def start_command(repo, arguments):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "start_new_session": True}
    process = subprocess.Popen([sys.executable, "-c", PRELOADED_CLI, *arguments], cwd=repo.root, **options)
    assert process.stdout.read(1) == b"."
    return process


@pytest.mark.parametrize("seed", SEEDS)
def test_no_acknowledged_write_is_lost_and_the_next_command_works(team, seed):
    rng, killed_clone, other = random.Random(seed), team.first, team.add_clone("other")
    killed_clone.run_json("consumer", "update", "impl", "--max-attempts", 20)
    killed_clone.commit()
    # A real remote is not killed with its client.
    killed_clone.git("config", "remote.origin.receivepack", "setsid git-receive-pack")
    acknowledged, edits, kills, longest = set(), set(), Counter(), dict.fromkeys(COMMANDS, 0.3)
    while kills.total() < KILLS_PER_SEED:
        command = rng.choice(COMMANDS)
        killed_clone.write("spec/auth.md", build_spec(p1=f"Edit {len(edits)}."))
        killed_clone.git("commit", "--quiet", "--message", "Edit", "spec")
        edits.add(killed_clone.get_blob_id("spec/auth.md"))
        if rng.random() < 0.7:
            killed_clone.git("push", "--quiet")
        acknowledged.add(killed_clone.run_json("remember", f"Before {len(edits)}")["id"])
        if command == ("pull",):
            acknowledged.add(other.run_json("remember", f"Elsewhere {len(edits)}")["id"])
            other.run_json("push")
        process, started = start_command(killed_clone, command), time.monotonic()
        try:
            output = process.communicate(timeout=rng.uniform(0, longest[command]))[0]
            assert process.returncode == 0, output
            longest[command] = time.monotonic() - started
        except subprocess.TimeoutExpired:
            rng.choice((os.kill, os.killpg))(process.pid, signal.SIGKILL)
            process.communicate()
            kills[command] += 1
            longest[command] *= 1.1
        killed_clone.run_json(*rng.choice((("status",), ("sync",), ("push",), ("work", "list"))))
    killed_clone.git("push", "--quiet")
    killed_clone.run_json("run", "--consumer", "impl")
    killed_clone.run_json("push")
    other.git("pull", "--quiet")
    other.run_json("pull")
    for clone in (killed_clone, other):
        assert {memory["id"] for memory in clone.run_json("memory", "list")} == acknowledged
        assert {event["versionId"] for event in clone.list_events()} == edits
        assert [item["status"] for item in clone.list_work() if item["kind"] == "spec-change"] == ["done"] * len(edits)
        assert clone.run_json("request", "list", "--status", "executing") == []
        assert {entry["level"] for entry in clone.run_json("doctor")["findings"] if entry["area"] == "store"} == {"ok"}
    for repository in (killed_clone, other, team.remote):
        repository.git("fsck", "--strict")
    assert killed_clone.git("worktree", "list").count("\n") == 0


def test_a_worktree_that_git_makes_after_the_kill_is_removed(repo, tmp_path):
    repo.add_consumer("impl")
    repo.edit_spec(p1="New.")
    slow_git = tmp_path / "slow" / "git"
    slow_git.parent.mkdir()
    slow_git.write_text(SLOW_GIT.format(git=shutil.which("git"), marks=tmp_path))
    slow_git.chmod(0o755)
    process = repo.spawn_cli("run", "--worktree", env=os.environ | {"PATH": f"{slow_git.parent}:{os.environ['PATH']}"})
    wait_until((tmp_path / "began").exists)
    process.kill()
    process.communicate()
    repo.run_json("status")
    wait_until((tmp_path / "ended").exists)
    assert repo.git("worktree", "list").count("\n") == 0
    assert repo.git("branch", "--list", "charter/*") == ""
