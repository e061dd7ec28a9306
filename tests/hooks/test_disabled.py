"""Diagnostics for repositories in which Charter's hooks do not run."""

import subprocess

import pytest

from charter.git import hooks

GIT_VERSION = tuple(map(int, subprocess.check_output(["git", "version"], text=True).split()[2].split(".")[:2]))
requires_config_hooks = pytest.mark.skipif(GIT_VERSION < (2, 54), reason="Config-based hooks need git 2.54.")


def is_sync_triggered(project):
    project.commit("spec/a.md")
    return "charter post-commit" in project.drain_calls()


@pytest.mark.parametrize("scope", ["local", "global"])
def test_a_disabled_event_is_reported_with_a_working_fix(project, scope):
    project.git("config", f"--{scope}", "hook.post-commit.enabled", "off")
    state = project.install_hooks()
    assert not state.installed
    assert not is_sync_triggered(project)
    (note,) = state.notes
    assert f"hook.post-commit.enabled is false in git's {scope} config" in note
    project.run_command(*note.split("`")[1].split())
    assert hooks.inspect_hooks(project.repo).installed
    assert is_sync_triggered(project)


@requires_config_hooks
@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_config_based_hook_does_not_affect_charters(project, is_enabled):
    project.git("config", "hook.lint.event", "post-commit")
    project.git("config", "hook.lint.command", 'echo lint >>"$HOME/calls"')
    project.git("config", "hook.lint.enabled", str(is_enabled))
    assert project.install_hooks().installed
    project.commit("spec/a.md")
    assert project.drain_calls() == ["charter pre-commit", *["lint"] * is_enabled, "charter post-commit"]


@pytest.mark.parametrize("cause", ["not executable", "/dev/null", "elsewhere"])
def test_a_skipped_hook_is_reported_and_install_fixes_it(project, cause):
    project.install_hooks()
    if cause == "not executable":
        (project.root / ".git/hooks/post-commit").chmod(0o644)
    else:
        project.git("config", "core.hooksPath", cause)
    state = hooks.inspect_hooks(project.repo)
    assert not state.installed
    assert cause in state.notes[0]
    assert not is_sync_triggered(project)
    assert project.install_hooks().installed
    assert is_sync_triggered(project)


def test_install_reports_a_hooks_path_from_the_environment(project, monkeypatch):
    for name, value in {"COUNT": "1", "KEY_0": "core.hooksPath", "VALUE_0": "/dev/null"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    state = project.install_hooks()
    assert not state.installed
    assert "GIT_CONFIG" in state.notes[0]
    assert not is_sync_triggered(project)
