"""`Runner.get_written_paths`, on variations of the captured events."""

import json
from pathlib import Path

import pytest

from charter.records.consumers import Consumer
from charter.runs.runners import get_adapter
from charter.runs.runners.base import RunnerContext
from tests.runs.runners.runner_cases import CAPTURES, PROGRAMS
from tests.support import Repo

each_runner = pytest.mark.parametrize("kind", ["claude-code", "letta"])


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree/src/nested").mkdir(parents=True)
    (tmp_path / "tree/link").symlink_to("src/nested")
    (tmp_path / "tree-alias").symlink_to("tree")
    return tmp_path / "tree-alias"


def replay_events(kind, tree, *, path="@TREE@/hello.txt", config=None, extra_line=""):
    command = f"/opt/bin/{PROGRAMS[kind]}"
    consumer = Consumer(id="impl", runner_kind=kind, runner_command=command, runner_config=config or {})
    runner = get_adapter(consumer)(RunnerContext(consumer, tree, tree.parent, {"HOME": str(Path.home())}, 1, "request"))
    runner.build_command()
    capture = (CAPTURES / kind / "done.jsonl").read_text().replace("@TREE@/hello.txt", path)
    for line in (*capture.replace("@TREE@", str(tree)).splitlines()[:-1], extra_line):
        runner.read_event(line.encode())
    return runner.get_written_paths()


@each_runner
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("@TREE@/hello.txt", {"hello.txt"}),
        ("./src/../a b.txt", {"a b.txt"}),
        ("link/a.txt", {"src/nested/a.txt"}),
        ("routes/$id.tsx", {"routes/$id.tsx"}),
        ("/workspace/a.txt", None),
        ("link/../a.txt", None),
        ("~/a.txt", None),
        ("a.txt ", None),
    ],
)
def test_paths_are_resolved_against_the_tree(kind, path, expected, tree):
    assert replay_events(kind, tree, path=path) == expected


@each_runner
@pytest.mark.parametrize(
    "variation",
    [
        {"config": {"tools": ["Bash(pytest *)"]}},
        {"config": {"tools": ["NotebookEdit"]}},
        {"extra_line": '{"type": "assistant", "mess'},
        {"extra_line": '{"type": "system", "subtype": "init", "tools": ["mcp__other__save"]}'},
    ],
    ids=str,
)
def test_paths_are_unknown_if_a_write_may_be_unreported(kind, variation, tree):
    assert replay_events(kind, tree, **variation) is None


@each_runner
def test_read_only_tools_keep_the_paths_complete(kind, tree):
    assert replay_events(kind, tree, config={"tools": ["WebFetch(domain:example.com)"]}) == {"hello.txt"}


def test_a_claude_code_hook_event_makes_the_paths_unknown(tree):
    assert replay_events("claude-code", tree, extra_line='{"type": "system", "subtype": "hook_started"}') is None


def test_claude_code_temporary_files_are_included(tree):
    (tree / "hello.txt.tmp.24496.fc675c2486d1").touch()
    assert replay_events("claude-code", tree) == {"hello.txt", "hello.txt.tmp.24496.fc675c2486d1"}


@pytest.mark.parametrize(("is_disabled", "expected"), [(False, None), (True, {"hello.txt"})])
def test_letta_user_hooks_make_the_paths_unknown(is_disabled, expected, tree):
    Repo(Path.home()).write(".letta/settings.json", json.dumps({"hooks": {"Stop": [{}], "disabled": is_disabled}}))
    assert replay_events("letta", tree) == expected


def test_a_variable_that_letta_expands_makes_the_paths_unknown(tree):
    assert replay_events("letta", tree, path="$PWD/a.txt") is None
