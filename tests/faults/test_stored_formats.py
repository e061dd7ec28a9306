"""Repositories in the formats of released versions. Never regenerate an export: add one for each new format."""

import json
import subprocess
from pathlib import Path

import msgspec
import pytest

from charter.store.store import read_record

FORMAT_1_RECORD_TYPES = {
    "project", "versions", "changes", "events", "consumers", "work", "waivers", "packets", "requests", "proposals",
    "spans", "comments", "entries", "entry_versions", "witnesses", "sessions", "purges",
}  # fmt: skip


@pytest.fixture
def format_1_repo(empty_repo):
    """A repository imported from the output of `git fast-export main refs/charter`."""
    with Path(__file__).with_name("format-1.export").open("rb") as export:
        subprocess.run(["git", "fast-import", "--quiet"], cwd=empty_repo.root, stdin=export, check=True)
    empty_repo.git("reset", "--quiet", "--hard")
    return empty_repo


def is_superset(actual, expected):
    if isinstance(expected, dict):
        return all(key in actual and is_superset(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(is_superset, actual, expected, strict=False))
    return actual == expected


def test_every_record_of_format_1_is_read_whole(format_1_repo):
    paths = [
        path for path in format_1_repo.git("ls-tree", "-r", "--name-only", "refs/charter").split() if ".json" in path
    ]
    assert {path.split("/")[1] for path in paths} == FORMAT_1_RECORD_TYPES
    for path in paths:
        content = format_1_repo.git("show", f"refs/charter:{path}")
        assert is_superset(msgspec.to_builtins(read_record(path, content.encode())), json.loads(content)), path


def test_format_1_means_what_it_meant(format_1_repo):
    tip = format_1_repo.get_ref_tip()
    assert format_1_repo.sync() == {"eventIds": [], "workItemIds": [], "queued": [], "problems": []}
    assert format_1_repo.get_ref_tip() == tip
    assert [item["status"] for item in format_1_repo.list_work()] == ["done", "queued", "queued"]
    assert format_1_repo.run_json("packet", "verify", format_1_repo.run_json("packet", "list")[0]["id"])["ok"]
    assert format_1_repo.run_json("review", "HEAD~3", "--check")["documents"][0]["state"] == "caught up"
    assert format_1_repo.run_json("review", "HEAD~")["waivedChanges"][0]["paths"] == ["src/login.py"]
    assert [span["currentText"] for span in format_1_repo.run_json("span", "list")] == ["3 failed attempts"]
    assert [fact["status"] for fact in format_1_repo.run_json("fact", "list")] == ["suspect", "active"]
    assert format_1_repo.run_json("doctor")["ok"]
