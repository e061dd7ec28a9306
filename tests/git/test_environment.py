"""Inherited `GIT_*` variables never redirect Charter to another repository or index. See spec/runs.md."""

from pathlib import Path

import pytest

from charter.git.environment import build_git_environment, get_pending_index_override


@pytest.mark.parametrize(
    ("name", "is_inherited"),
    [
        ("GIT_INDEX_FILE", False),
        ("GIT_COMMON_DIR", False),
        ("GIT_OBJECT_DIRECTORY", False),
        ("GIT_NAMESPACE", False),
        ("GIT_SSH_COMMAND", True),
        ("GIT_CONFIG_PARAMETERS", True),
        ("GIT_AUTHOR_NAME", True),
    ],
)
def test_git_inherits_credentials_and_identity_but_no_location(monkeypatch, name, is_inherited):
    monkeypatch.setenv(name, "value")
    assert (name in build_git_environment(Path())) is is_inherited


def test_a_commit_hook_passes_on_neither_its_author_nor_its_index(monkeypatch):
    monkeypatch.setenv("GIT_INDEX_FILE", "inherited")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Author")
    environment = build_git_environment(Path(), {"GIT_INDEX_FILE": "override"})
    assert (environment["GIT_INDEX_FILE"], environment.get("GIT_AUTHOR_NAME")) == ("override", None)


@pytest.mark.parametrize(("subdirectory", "expected"), [(".git", None), ("src", "/project.git")])
def test_git_dir_applies_only_without_a_git_directory(monkeypatch, tmp_path, subdirectory, expected):
    monkeypatch.setenv("GIT_DIR", "/project.git")
    (tmp_path / subdirectory).mkdir()
    assert build_git_environment(tmp_path).get("GIT_DIR") == expected


@pytest.mark.parametrize(
    ("git_dir", "expected"), [("/project/.git", {"GIT_INDEX_FILE": "/project/.git/index.lock"}), ("/other/.git", {})]
)
def test_the_pending_index_applies_only_to_its_own_repository(monkeypatch, git_dir, expected):
    monkeypatch.setenv("GIT_INDEX_FILE", "/project/.git/index.lock")
    assert get_pending_index_override(Path(git_dir)) == expected
