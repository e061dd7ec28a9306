"""End-to-end tests of the hooks with the real Charter."""

import json
import sys

import pytest


def run_charter(project, *args):
    return project.run_command(sys.executable, "-m", "charter", *args, check=False)


@pytest.fixture
def project(real_project):
    assert run_charter(real_project, "init").returncode == 0
    real_project.git("add", ".")
    real_project.git("commit", "-qm", "Start Charter")
    return real_project


def test_a_commit_queues_work_and_reports_it_in_one_line(project):
    (line,) = project.commit("spec/auth.md").stderr.splitlines()
    assert "queued auth" in line
    assert [item["documentId"] for item in json.loads(run_charter(project, "work", "list", "--json").stdout)] == [
        "auth"
    ]


def test_only_errors_in_staged_specs_block(project):
    project.write("spec/broken.md", "---\nid: [\n---\n")
    assert project.commit("spec/fine.md", check=False).returncode == 0
    project.git("add", "spec")
    process = project.git("commit", "-m", "Break", check=False)
    assert process.returncode == 1
    assert "spec/broken.md:" in process.stderr


def test_a_series_of_patches_ends_up_synced(project):
    project.git("switch", "-qc", "topic")
    for path in ("spec/a.md", "spec/b.md", "code.py"):
        project.commit(path, GIT_CONFIG_PARAMETERS="'core.hooksPath=none'")
    project.git("switch", "-q", "main")
    first, second = project.run_command("sh", "-c", "git format-patch --stdout ..topic | git am").stderr.splitlines()
    assert "queued a" in first
    assert "queued b" in second


def test_status_shows_a_failed_hook_until_a_sync(project):
    project.write(".git/charter/hooks/python", "")
    project.commit("spec/auth.md", PATH=f"{project.git('--exec-path').stdout.strip()}:/usr/bin:/bin")
    assert "could not find Charter" in run_charter(project, "status").stdout
    run_charter(project, "sync")
    assert "could not find Charter" not in run_charter(project, "status").stdout
