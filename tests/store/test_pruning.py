"""What `purge` deletes from the object database, and merging packs."""

import subprocess
import sys

import pytest

from charter import api
from charter.git.repository import Repository
from charter.store import compaction, pruning
from tests.support import Team, build_spec, wait_until

SECRET = "hunter2-0123456789abcdef"


def purge_secret(repo):
    with api.Project(repo.root) as project:
        return api.purge(project, [SECRET])


def contains_secret(repo):
    return SECRET.encode() in repo.read_all_objects()


def has_object(repo, oid):
    return repo.git("cat-file", "-t", oid, check=False) != ""


def list_packs(repo, suffix="pack"):
    return list(repo.root.glob(f".git/objects/pack/*.{suffix}"))


@pytest.fixture
def orphaned_spec_blob(repo):
    """The id of a spec version with the secret that only refs/charter references."""
    repo.edit_spec(p1=SECRET)
    blob = repo.get_blob_id("spec/auth.md")
    repo.edit_spec("--amend", p1="Removed.")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    return blob


@pytest.mark.parametrize("storage", ["loose", "packed", "cruft", "kept", "multi-pack-index"])
def test_purge_deletes_the_old_history_and_nothing_of_the_user(repo, storage):
    repo.git("config", "core.logAllRefUpdates", "always")
    repo.run_json("work", "add", f"Rotate {SECRET}")
    base = repo.get_ref_tip()
    repo.run_json("work", "add", f"Never landed {SECRET}")
    repo.git("update-ref", "refs/charter", base)
    if storage == "cruft":
        repo.git("reflog", "expire", "--expire=now", "refs/charter")
    repo.write("README.md", "Stashed.\n")
    repo.git("stash", "--quiet")
    user_oids = [repo.git("rev-parse", "stash"), repo.get_blob_id("README.md", "stash")]
    repo.git("stash", "drop", "--quiet")
    repo.write("lost.txt", "Staged, then lost.\n")
    repo.git("add", "lost.txt")
    user_oids.append(repo.git("rev-parse", ":lost.txt"))
    repo.git("rm", "--quiet", "--force", "lost.txt")
    if storage != "loose":
        repo.git("gc", "--quiet", "--cruft" if storage == "cruft" else "--no-cruft")
    if storage == "kept":
        list_packs(repo)[0].with_suffix(".keep").touch()
    if storage == "multi-pack-index":
        repo.git("multi-pack-index", "write", "--bitmap")
    reflog = repo.git("reflog", "HEAD")
    assert purge_secret(repo).retained_objects == []
    assert not contains_secret(repo)
    assert all(has_object(repo, oid) for oid in user_oids)
    assert repo.git("reflog", "HEAD") == reflog
    assert len(list_packs(repo, "keep")) == (storage == "kept")
    repo.git("fsck", "--strict")
    repo.git("gc", "--quiet")
    assert [item["title"] for item in repo.list_work()] == ["Rotate [purged]"]


def test_purge_deletes_a_spec_version_that_only_charter_has(repo, orphaned_spec_blob):
    purge_secret(repo)
    assert not contains_secret(repo)


@pytest.mark.parametrize("referrer", ["dropped stash", "index", "worktree index"])
def test_purge_keeps_and_reports_a_blob_that_the_user_references(repo, orphaned_spec_blob, referrer):
    directory = "../linked" if referrer == "worktree index" else "."
    if directory != ".":
        repo.git("worktree", "add", "--quiet", directory)
    repo.write(f"{directory}/spec/auth.md", build_spec(p1=SECRET))
    repo.git("-C", directory, "add", "spec")
    if referrer == "dropped stash":
        repo.git("stash", "--quiet")
        repo.git("stash", "drop", "--quiet")
    assert purge_secret(repo).retained_objects == [orphaned_spec_blob]
    assert has_object(repo, orphaned_spec_blob)
    repo.git("fsck", "--strict")


@pytest.mark.parametrize("is_finished", [True, False])
def test_purge_restores_a_blob_that_a_concurrent_add_reuses(repo, orphaned_spec_blob, monkeypatch, is_finished):
    delete_objects = pruning.delete_objects

    def add_then_delete(*arguments):
        repo.write("copy.md", build_spec(p1=SECRET))
        repo.git("add", "copy.md") if is_finished else repo.write(".git/index.lock", "")
        delete_objects(*arguments)

    monkeypatch.setattr(pruning, "delete_objects", add_then_delete)
    monkeypatch.setattr(pruning, "INDEX_LOCK_TIMEOUT_SECONDS", 0)
    assert purge_secret(repo).retained_objects == [orphaned_spec_blob]
    assert has_object(repo, orphaned_spec_blob)
    repo.git("fsck", "--strict")


def test_purge_runs_concurrently_with_git_and_charter_writers(repo):
    script = """
import pathlib, subprocess, sys
from charter import api
with api.Project() as project:
    for number in range(40):
        if sys.argv[1] == "charter":
            api.add_work(project, f"Task {number}")
        else:
            pathlib.Path("file.txt").write_text(str(number))
            subprocess.run("git add file.txt && git commit -qm Edit", shell=True, check=True)
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, name], cwd=repo.root) for name in ("charter", "git")]
    purge_count = 0
    while not purge_count or any(writer.poll() is None for writer in writers):
        repo.run_json("work", "add", f"Rotate {SECRET}")
        repo.git("repack", "-dq")
        purge_secret(repo)
        purge_count += 1
    assert [writer.returncode for writer in writers] == [0, 0]
    assert not contains_secret(repo)
    assert len(repo.list_work()) == 40 + purge_count
    repo.git("fsck", "--strict")


@pytest.mark.parametrize("config", ["share: origin\n", "share: {remote: origin, ref: refs/heads/state}\n"])
@pytest.mark.parametrize("clone_options", [(), ("--filter=blob:none",)])
def test_other_clones_prune_when_they_pull(tmp_path, config, clone_options):
    team = Team(tmp_path, config)
    team.remote.git("config", "uploadpack.allowFilter", "true")
    team.first.run_json("work", "add", f"Rotate {SECRET}")
    team.first.run_json("push")
    second = team.add_clone("second", *clone_options)
    assert contains_secret(second)
    purge_secret(team.first)
    second.run_json("pull")
    for clone in (team.first, second):
        assert not contains_secret(clone)
        clone.git("fsck", "--strict")
        clone.git("fetch", "--quiet")
        clone.run_json("push")


@pytest.mark.parametrize("object_filter", [None, "blob:none", "tree:0"])
def test_small_packs_are_merged(team, object_filter):
    team.remote.git("config", "uploadpack.allowFilter", "true")
    for number in range(3):
        team.first.commit({"data/file.txt": str(number)})
    team.first.git("push", "--quiet")
    clone = team.add_clone("second", *([f"--filter={object_filter}"] if object_filter else []))
    for number in range(5):
        clone.run_json("work", "add", f"Task {number}")
        clone.git("repack", "-dq")
    list_command = ("cat-file", "--batch-all-objects", "--batch-check")
    objects = clone.git(*list_command)
    assert len(list_packs(clone)) > 4
    compaction.start_compaction(Repository.discover(clone.root))
    wait_until(lambda: len(list_packs(clone)) <= 4)
    compaction.compact_packs(Repository.discover(clone.root))
    assert clone.git(*list_command) == objects
    assert bool(list_packs(clone, "promisor")) == bool(object_filter)
    assert len(list_packs(clone, "promisor")) < len(list_packs(clone))
    clone.git("fsck", "--strict")
