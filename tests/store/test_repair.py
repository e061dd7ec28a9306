"""`doctor --fix` after objects of Charter's refs were pruned."""

import random
import subprocess

import pytest

from tests.support import Team, build_spec

TRACKING_REF = "refs/charter-remotes/origin/state"


def delete_objects(repo, *revisions):
    """Unpack every pack, then delete the objects that `revisions` name. Return their ids."""
    oids = [repo.git("rev-parse", revision) for revision in revisions]
    for pack in list(repo.root.glob(".git/objects/pack/*.pack")):
        content = pack.read_bytes()
        for file in pack.parent.glob(f"{pack.stem}.*"):
            file.unlink()
        subprocess.run(["git", "unpack-objects", "-q"], cwd=repo.root, input=content, check=True)
    for oid in set(oids):
        (repo.root / ".git/objects" / oid[:2] / oid[2:]).unlink()
    return oids


def delete_index(repo):
    for file in repo.root.glob(".git/charter/*.sqlite3*"):
        file.unlink()


def get_path(family, record_id, suffix="json"):
    return f".charter/{family}/{record_id[:2]}/{record_id}.{suffix}"


def list_files(repo):
    return repo.git("ls-tree", "-r", "refs/charter").splitlines()


def list_subjects(repo):
    return repo.git("log", "--format=%s", "refs/charter").splitlines()


def run_repair(repo):
    """Check detection, repair, and that git accepts the result. Return the store's warnings."""
    problems = [finding for finding in repo.run_json("doctor", code=1)["findings"] if finding["level"] == "problem"]
    assert "charter doctor --fix" in problems[0]["mend"]
    findings = repo.run_json("doctor", "--fix")["findings"]
    repo.git("fsck", "--connectivity-only")
    repo.git("gc", "--quiet")
    repo.git("fsck", "--strict")
    return "\n".join(entry["message"] for entry in findings if (entry["area"], entry["level"]) == ("store", "warning"))


@pytest.fixture
def populated_repo(repo):
    repo.add_consumer("impl", "append('code.py', 'x'); print('raw output'); report('done', 'Finished')")
    repo.edit_spec(p1="New.")
    repo.run_json("run", "--commit")
    for number in range(4):
        repo.run_json("work", "add", f"Task {number}")
    repo.sync()
    return repo


@pytest.mark.parametrize(
    ("revisions", "lost_commit_count"),
    [
        (["refs/charter"], 1),
        (["refs/charter~2"], 1),
        (["refs/charter", "refs/charter~1", "refs/charter~3"], 3),
        (["refs/charter^{tree}"], 0),
        (["refs/charter:.charter/work"], 0),
        (["refs/charter~2:.charter"], 0),
        (["refs/charter:.charter/versions", "refs/charter:.charter/packets", "refs/charter:.charter/requests"], 0),
    ],
)
def test_repair_recovers_every_file_and_surviving_commit(populated_repo, revisions, lost_commit_count):
    repo = populated_repo
    repo.git("commit-graph", "write", "--reachable")
    files, subjects = list_files(repo), list_subjects(repo)
    root_commit = repo.git("rev-list", "--max-parents=0", "refs/charter")
    oids = delete_objects(repo, *revisions)
    warnings = run_repair(repo)
    assert list_files(repo) == files
    assert len(list_subjects(repo)) == len(subjects) - lost_commit_count + 1
    assert list_subjects(repo)[1:] == [subject for subject in subjects if subject in list_subjects(repo)]
    assert repo.git("rev-list", "--max-parents=0", "refs/charter") == root_commit
    assert (oids[0] in warnings) == bool(lost_commit_count)
    assert "could not be recovered" not in warnings
    repo.run_json("work", "add", "After")


def test_repair_restores_blobs_without_rewriting_history(populated_repo):
    repo, tip = populated_repo, populated_repo.get_ref_tip()
    path = get_path("work", repo.list_work()[-1]["id"])
    delete_objects(repo, f"refs/charter:{path}", "refs/charter:.charter/format", "HEAD:spec/auth.md")
    assert run_repair(repo) == ""
    assert repo.get_ref_tip() == tip


def test_repair_names_an_unrecoverable_log(populated_repo):
    repo = populated_repo
    request_id = repo.run_json("request", "list")[0]["id"]
    path = get_path("requests", request_id, "stdout")
    files = list_files(repo)
    delete_objects(repo, f"refs/charter:{path}")
    assert "doctor --fix" in repo.run_failing("request", "logs", request_id, code=4)["hint"]
    assert f"Files that could not be recovered: {path}." in run_repair(repo)
    assert list_files(repo) == [line for line in files if not line.endswith(path)]


def test_repair_without_the_index_falls_back_to_an_earlier_version(repo):
    item_id = repo.run_json("work", "add", "Task")["id"]
    repo.run_json("work", "claim", item_id, "--as", "ann")
    delete_objects(repo, f"refs/charter:{get_path('work', item_id)}")
    delete_index(repo)
    assert f"earlier version: {get_path('work', item_id)}." in run_repair(repo)
    assert repo.list_queued_ids() == [item_id]


def test_repair_without_the_index_and_the_tip_reports_the_loss(populated_repo):
    repo = populated_repo
    expected_files = list_files(repo)
    repo.run_json("work", "add", "Lost")
    delete_objects(repo, "refs/charter")
    delete_index(repo)
    assert "latest writes may be lost" in run_repair(repo)
    assert list_files(repo) == expected_files


@pytest.mark.parametrize("revision", ["refs/charter", "refs/charter^{tree}", "refs/charter:.charter/events"])
@pytest.mark.parametrize("has_index", [True, False])
def test_commands_point_to_the_repair(repo, revision, has_index):
    repo.run_json("work", "add", "Task")
    delete_objects(repo, revision)
    if not has_index:
        delete_index(repo)
    assert "charter doctor --fix" in repo.run_failing("work", "add", "More", code=4)["hint"]
    for command in (["status"], ["log"], ["sync"], ["init", "--no-hooks"], ["work", "list"], ["recall", "Task"]):
        code, output, errors = repo.run_cli(*command)
        assert code == 0 or "charter doctor --fix" in errors, output + errors
    run_repair(repo)
    assert not has_index or [item["title"] for item in repo.list_work()] == ["Task"]


def test_repair_skips_a_commit_that_was_never_on_the_ref(repo):
    repo.run_json("work", "add", "First")
    base = repo.get_ref_tip()
    repo.run_json("work", "add", "Discarded")
    repo.git("update-ref", "refs/charter", base)
    repo.run_json("work", "add", "Second")
    delete_objects(repo, "refs/charter")
    run_repair(repo)
    assert [item["title"] for item in repo.list_work()] == ["First", "Second"]


@pytest.mark.parametrize("config", ["share: origin\n", "share: {remote: origin, ref: refs/heads/state}\n"])
@pytest.mark.parametrize("suffix", ["", "~1", "^{tree}"])
def test_repair_fetches_a_damaged_tracking_ref_again(tmp_path, config, suffix):
    team = Team(tmp_path, config)
    first = team.first
    first.run_json("work", "add", "Before")
    first.run_json("push")
    first.run_json("work", "add", "Unsent")
    delete_objects(first, TRACKING_REF + suffix)
    code, output, errors = first.run_cli("push")
    assert code == 0 or "charter doctor --fix" in errors, output + errors
    if code:
        assert run_repair(first) == ""
    first.run_json("doctor", "--fix")
    first.git("fsck", "--connectivity-only")
    first.run_json("push")
    assert [item["title"] for item in team.add_clone("second").list_work()] == ["Before", "Unsent"]


def test_repair_recovers_files_from_the_remote(team):
    first = team.first
    first.edit_spec(p1="New.")
    first.git("push", "--quiet")
    request = first.run_json("run", "--commit")[0]
    first.run_json("push")
    files = list_files(first)
    paths = [get_path("packets", request["packetId"], suffix) for suffix in ("json", "prompt.md")]
    delete_objects(first, *(f"refs/charter:{path}" for path in paths))
    delete_index(first)
    assert "recovered" not in run_repair(first)
    assert list_files(first) == files


@pytest.mark.parametrize("seed", range(6))
def test_repair_keeps_every_record_after_random_deletions(populated_repo, seed):
    repo, generator = populated_repo, random.Random(seed)
    repo.git("config", "core.logAllRefUpdates", "always")
    for line in ("Second.", "Third."):
        repo.commit({"spec/auth.md": build_spec(p1=line)})
        repo.sync()
        expected_records = [line for line in list_files(repo) if line.endswith(".json")]
        oids = set(repo.git("rev-list", "--objects", "--no-object-names", "refs/charter").split())
        oids -= set(repo.git("rev-list", "--objects", "--no-object-names", "HEAD").split())
        delete_objects(repo, *generator.sample(sorted(oids), len(oids) // (seed + 2)))
        run_repair(repo)
        assert [line for line in list_files(repo) if line.endswith(".json")] == expected_records
        repo.run_json("hooks", "uninstall")
