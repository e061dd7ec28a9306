"""Hook installation preserves the user's hooks and configuration, and uninstallation restores them."""

import shutil
import sys
from pathlib import Path

import pytest

from charter.errors import UnavailableError
from charter.git import hooks

EXPECTED_CALLS = ["user pre-commit", "charter pre-commit", "charter post-commit", "user post-commit"]


@pytest.fixture(params=["default", "tracked", "global", "linked"])
def user_hooks_directory(request, project):
    """The user's hooks directory, for each way of configuring its location."""
    directory = {"default": project.root / ".git/hooks", "tracked": project.root / ".githooks"}.get(
        request.param, Path.home() / "hooks"
    )
    for hook in ("pre-commit", "post-commit"):
        project.write_script(directory / hook)
    if request.param == "tracked":
        project.git("add", ".githooks")
        project.git("commit", "-qm", "Add hooks")
        project.git("config", "core.hooksPath", ".githooks")
    elif request.param == "global":
        project.git("config", "--global", "core.hooksPath", "~/hooks")
    elif request.param == "linked":
        shutil.rmtree(project.root / ".git/hooks")
        (project.root / ".git/hooks").symlink_to(directory)
    return directory


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def test_both_hooks_run_once_and_uninstall_restores_everything(project, user_hooks_directory):
    before, users = project.take_snapshot(), read_files(user_hooks_directory)
    project.install_hooks()
    assert project.install_hooks().installed
    project.commit("spec/a.md")
    assert project.drain_calls() == EXPECTED_CALLS
    assert project.git("status", "--porcelain").stdout == ""
    if user_hooks_directory != project.root / ".git/hooks":
        assert read_files(user_hooks_directory) == users
    assert hooks.uninstall_hooks(project.repo) == hooks.HookState(installed=False)
    hooks.update_pathspecs(project.repo, ["spec"])
    assert project.take_snapshot() == before
    assert hooks.inspect_hooks(project.repo) == hooks.HookState(installed=False)


def test_a_moved_repository_and_its_worktrees(project, user_hooks_directory):
    project.install_hooks()
    project.root = project.root.rename(project.root.with_name("moved *"))
    project.commit("spec/a.md")
    assert project.drain_calls() == EXPECTED_CALLS
    project.git("worktree", "add", "-q", "../linked")
    project.root = project.root.with_name("linked")
    project.commit("spec/b.md")
    assert project.drain_calls() == EXPECTED_CALLS
    assert hooks.inspect_hooks(project.repo).installed


def test_the_users_hooks_outlive_charters_files(project, user_hooks_directory):
    project.install_hooks()
    shutil.rmtree(project.root / ".git/charter")
    project.commit("spec/a.md")
    assert project.drain_calls() == ["user pre-commit", "user post-commit"]
    assert "charter hooks install" in hooks.inspect_hooks(project.repo).notes[0]
    project.install_hooks()
    project.commit("spec/a.md")
    assert project.drain_calls() == EXPECTED_CALLS


def test_a_hook_that_charter_does_not_use_can_be_added_later(project, user_hooks_directory):
    project.install_hooks()
    project.write_script(user_hooks_directory / "commit-msg", "echo refused >&2; exit 1")
    process = project.commit("code.py", check=False)
    assert (process.returncode, process.stderr) == (1, "refused\n")


def test_an_environment_inside_the_repository_moves_with_it(project, python_stub, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(python_stub.rename(project.root / "python")))
    project.install_hooks()
    project.root = project.root.rename(project.root.with_name("moved"))
    project.commit("spec/a.md")
    assert project.drain_calls() == ["charter pre-commit", "charter post-commit"]


def test_the_users_hook_still_blocks(project):
    project.write_script(".git/hooks/pre-commit", "exit 1")
    project.install_hooks()
    assert project.commit("spec/a.md", check=False).returncode == 1
    assert project.drain_calls() == []


def test_linked_hooks_keep_their_names_and_sibling_files(project):
    directory = project.root / ".git/hooks"
    project.write_script("tools/dispatch", '. "$(dirname "$0")/library.sh"; record "$(basename "$0")"')
    (directory / "pre-commit").symlink_to("../../tools/dispatch")
    (directory / "post-commit").symlink_to("pre-commit")
    (directory / "commit-msg").symlink_to("pre-commit")
    before = project.take_snapshot()
    project.install_hooks()
    library = project.write(directory / "library.sh", 'record() { echo "user $1" >>"$HOME/calls"; }')
    project.commit("spec/a.md")
    assert project.drain_calls() == [*EXPECTED_CALLS[:2], "user commit-msg", *EXPECTED_CALLS[2:]]
    library.unlink()
    hooks.uninstall_hooks(project.repo)
    assert project.take_snapshot() == before


def test_a_hook_written_over_the_shim_is_rejoined(project):
    project.write_script(".git/hooks/pre-commit", "exit 1")
    project.install_hooks()
    project.write_script(".git/hooks/pre-commit")
    assert "pre-commit" in hooks.inspect_hooks(project.repo).notes[0]
    project.commit("spec/a.md")
    assert project.drain_calls() == EXPECTED_CALLS[:3]
    assert "exit 1" in (project.root / ".git/hooks/pre-commit.replaced").read_text()


def test_a_deleted_shim_stays_deleted(project):
    project.install_hooks()
    (project.root / ".git/hooks/pre-commit").unlink()
    project.commit("spec/a.md")
    assert project.drain_calls() == ["charter post-commit"]
    assert not hooks.inspect_hooks(project.repo).installed


def test_lines_added_to_a_shim_get_stdin_and_are_kept(project):
    project.add_remote()
    project.install_hooks()
    shim, line = project.root / ".git/hooks/pre-push", 'cut -d" " -f1 >>"$HOME/calls"\n'
    shim.write_text(shim.read_text() + line)
    project.git("push", "origin", "main")
    assert project.drain_calls() == ["refs/heads/main"]
    hooks.uninstall_hooks(project.repo)
    assert shim.read_text() == f"#!/bin/sh\n{line}"


def test_a_repository_that_shares_the_directory_does_not_start_charter(project):
    project.write_script(".git/hooks/pre-commit")
    project.install_hooks()
    project.git("clone", "-q", "-c", f"core.hooksPath={project.root / '.git/hooks'}", ".", "../other")
    project.root = project.root.with_name("other")
    project.commit("spec/a.md")
    assert project.drain_calls() == ["user pre-commit"]


def test_a_hooks_directory_that_charter_made_is_removed(project):
    shutil.rmtree(project.root / ".git/hooks")
    before = project.take_snapshot()
    assert project.install_hooks().installed
    hooks.uninstall_hooks(project.repo)
    assert project.take_snapshot() == before


def test_a_worktrees_own_hooks_path_gets_a_hint(project):
    project.git("config", "extensions.worktreeConfig", "true")
    project.git("config", "--worktree", "core.hooksPath", ".githooks")
    state = project.install_hooks()
    assert not state.installed
    assert "git config --worktree --unset core.hooksPath" in state.notes[0]


def test_a_file_error_is_a_charter_error(project):
    project.write(".git/charter", "not a directory")
    with pytest.raises(UnavailableError, match="Could not install the hooks"):
        project.install_hooks()
