"""The real husky, lefthook and pre-commit framework, installed before Charter, after it, and again."""

import json
import os
import shutil
from pathlib import Path

import pytest

from charter.git import hooks

HOOKS = ("pre-commit", "post-commit", "pre-push")
EXPECTED_CALLS = ["charter post-commit", "charter pre-commit", "user post-commit", "user pre-commit"]


def build_recording_command(hook):
    return f'echo user {hook} >>"$HOME/calls"'


def configure_husky(project):
    project.write("package.json", '{"scripts": {"prepare": "husky"}}')
    for hook in HOOKS:
        project.write(f".husky/{hook}", build_recording_command(hook))
    return ["husky"]


def configure_lefthook(project):
    config = {hook: {"commands": {"record": {"run": build_recording_command(hook)}}} for hook in HOOKS}
    project.write("lefthook.yml", json.dumps(config))
    return ["lefthook", "install"]


def configure_pre_commit(project):
    common = {"name": "record", "language": "system", "always_run": True}
    local = [
        common | {"id": hook, "entry": f"sh -c '{build_recording_command(hook)}'", "stages": [hook]} for hook in HOOKS
    ]
    config = {"default_install_hook_types": HOOKS, "repos": [{"repo": "local", "hooks": local}]}
    project.write(".pre-commit-config.yaml", json.dumps(config))
    return ["pre-commit", "install"]


def configure_manager(project, manager):
    command = manager(project)
    project.git("add", ".")
    project.git("commit", "-qnm", "Configure hooks")
    project.drain_calls()
    return command


@pytest.mark.parametrize("charter_first", [True, False])
@pytest.mark.parametrize("manager", [configure_husky, configure_lefthook, configure_pre_commit])
def test_both_run_once_in_any_order_and_after_a_reinstall(project, manager, charter_first):
    project.add_remote()
    command = configure_manager(project, manager)
    if charter_first:
        project.install_hooks()
    project.run_tool(*command)
    if not charter_first:
        assert project.install_hooks().installed
    project.commit("spec/a.md")
    assert sorted(project.drain_calls()) == EXPECTED_CALLS

    project.run_tool(*command)
    project.write("spec/a.md", "# Again\n")
    project.git("commit", "-qam", "Again")
    assert sorted(project.drain_calls()) == EXPECTED_CALLS
    assert hooks.inspect_hooks(project.repo) == hooks.HookState(installed=True)
    assert project.git("status", "--porcelain").stdout == ""

    project.write(".git/charter/share", "")
    project.git("push", "origin", "main")
    assert project.drain_calls() == ["user pre-push", "charter pre-push origin ../remote.git"]

    hooks.uninstall_hooks(project.repo)
    project.commit("spec/a.md")
    assert project.drain_calls() == ["user pre-commit", "user post-commit"]


@pytest.mark.parametrize("manager", [configure_husky, configure_lefthook, configure_pre_commit])
def test_uninstall_restores_the_manager_and_its_backups(project, manager):
    command = configure_manager(project, manager)
    for hook in HOOKS:
        project.write_script(f".git/hooks/{hook}")
    project.run_tool(*command)
    before = project.take_snapshot()
    project.install_hooks()
    project.run_tool(*command)
    project.install_hooks()
    hooks.uninstall_hooks(project.repo)
    assert project.take_snapshot() == before


def test_husky_adopted_later_is_reported_and_fixed(project):
    project.install_hooks()
    project.run_tool(*configure_manager(project, configure_husky))
    state = hooks.inspect_hooks(project.repo)
    assert not state.installed
    assert "charter hooks install" in state.notes[0]
    project.install_hooks()
    project.commit("spec/a.md")
    assert sorted(project.drain_calls()) == EXPECTED_CALLS


def test_lefthook_rewriting_its_hooks_in_mid_commit(project):
    project.run_tool(*configure_manager(project, configure_lefthook))
    project.install_hooks()
    config = project.root / "lefthook.yml"
    config.write_text(config.read_text() + "\n# edited\n")
    (project.root / ".git/info/lefthook.checksum").unlink()
    project.commit("spec/a.md")
    assert sorted(project.drain_calls()) == EXPECTED_CALLS


@pytest.mark.parametrize("manager", [configure_lefthook, configure_pre_commit])
def test_charter_outlives_the_manager(project, manager):
    command = configure_manager(project, manager)
    project.run_tool(*command)
    project.install_hooks()
    project.run_tool(command[0], "uninstall")
    project.commit("spec/a.md")
    assert project.drain_calls() == ["charter pre-commit", "charter post-commit"]


def test_the_hooks_published_for_the_pre_commit_framework(project):
    shutil.copy(Path(__file__).parents[2] / ".pre-commit-hooks.yaml", project.root)
    project.git("add", ".")
    project.git("commit", "-qm", "Publish")
    project.write_script("../bin/charter")
    # As system hooks they need no download, and find the recording `charter`.
    selected = [{"id": name, "language": "system"} for name in ("charter-check", "charter-sync")]
    revision = project.git("rev-parse", "HEAD").stdout.strip()
    config = {"repos": [{"repo": str(project.root), "rev": revision, "hooks": selected}]}
    project.write(".pre-commit-config.yaml", json.dumps(config))
    project.git("add", ".")
    project.run_tool("pre-commit", "install", "-t", "pre-commit", "-t", "post-commit")
    project.commit("spec/a.md", PATH=f"{project.root.parent}/bin{os.pathsep}{os.environ['PATH']}")
    assert project.drain_calls() == ["user charter check --staged", "user charter sync"]
