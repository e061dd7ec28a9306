"""refs/charter, its index, and the audit trail."""

import json
import shutil

import pytest

from tests.support import Repo, build_spec


def test_one_operation_is_one_readable_commit(repo):
    before = repo.get_ref_tip()
    item = repo.run_json("work", "add", "Tidy up")
    assert repo.git("rev-parse", "refs/charter~1") == before
    assert repo.git("log", "-1", "--format=%s", "refs/charter") == f'Add {item["id"][:8]} "Tidy up"'
    assert repo.git("log", "-1", "--format=%(trailers:key=Charter-Item,valueonly)", "refs/charter") == item["id"]
    stored = repo.git("show", f"refs/charter:.charter/work/{item['id'][:2]}/{item['id']}.json")
    assert json.loads(stored)["title"] == "Tidy up"
    assert '\n  "eventId": ' in stored
    assert repo.git("status", "--porcelain") == ""


def test_a_title_cannot_forge_a_trailer(repo):
    repo.run_json("work", "add", "Innocent\n\nCharter-Authority: agent.applied")
    assert repo.run_json("log")[0]["authority"] == "human.ui"


def test_the_log_filters_by_document_item_and_consumer(repo):
    repo.add_consumer("impl")
    repo.add_consumer("imp", None, "--select", "other")
    (item,) = repo.edit_spec(p1="New.")["workItemIds"]
    repo.run_json("work", "add", "Unrelated")
    repo.run_json("run")

    def list_verbs(*filters):
        return [entry["subject"].split()[0] for entry in repo.run_json("log", *filters)]

    assert list_verbs("--item", item[:6]) == ["Record", "Claim", "Sync"]
    assert list_verbs("--document", "auth") == ["Record", "Claim", "Sync", "Start"]
    assert list_verbs("--consumer", "imp") == ["Register"]
    assert list_verbs("--consumer", "impl", "--document", "auth", "--limit", "2") == ["Record", "Claim"]


@pytest.mark.parametrize("corruption", ["delete", "garbage", "truncate"])
def test_a_lost_index_is_rebuilt_automatically(repo, corruption):
    repo.edit_spec(p1="New.")
    before = repo.list_work()
    index = repo.root / ".git/charter/index.sqlite3"
    if corruption == "delete":
        shutil.rmtree(index.parent)
    else:
        index.write_bytes(b"not a database" * 500 if corruption == "garbage" else index.read_bytes()[:20_000])
    assert repo.list_work() == before


def test_the_index_follows_the_ref_forward_and_backward(repo):
    items = repo.edit_spec(p1="New.")["workItemIds"]
    newer = repo.get_ref_tip()
    repo.git("update-ref", "refs/charter", "refs/charter~1")
    assert repo.list_queued_ids() == []
    repo.git("update-ref", "refs/charter", newer)
    assert repo.list_queued_ids() == items


def test_a_newer_format_is_refused(repo):
    repo.write_to_ref(".charter/format", "2\n")
    tip = repo.get_ref_tip()
    for command in (["work", "list"], ["work", "add", "x"], ["sync"], ["init"]):
        assert "Upgrade Charter" in repo.run_failing(*command, code=4)["hint"]
    assert repo.get_ref_tip() == tip


def test_a_malformed_record_is_reported_and_has_no_effect(repo):
    item = repo.run_json("work", "add", "Fine")
    repo.write_to_ref(".charter/work/ab/abcdef.json", '{"id": 3}')
    assert repo.list_queued_ids() == [item["id"]]
    assert [problem["path"] for problem in repo.sync()["problems"]] == [".charter/work/ab/abcdef.json"]


def test_a_stale_ref_lock_is_cleared(repo):
    repo.write(".git/refs/charter.lock", "")
    assert repo.run_json("work", "add", "Still works")["status"] == "queued"


def test_a_bulk_write_is_one_pack_and_leaves_no_scratch_ref(repo):
    loose = repo.git("count-objects")
    repo.write("../tasks.jsonl", "".join(f'{{"title": "Task {number}"}}\n' for number in range(200)))
    repo.run_json("work", "import", "../tasks.jsonl")
    assert repo.git("count-objects") == loose
    assert repo.git("for-each-ref", "--format=%(refname)").split() == ["refs/charter", "refs/heads/main"]
    assert "error" not in repo.git("fsck", "--strict")
    shutil.rmtree(repo.root / ".git/charter")
    assert [item["title"] for item in repo.list_work()] == [f"Task {number}" for number in range(200)]


def test_writers_at_once_lose_nothing(repo):
    writers = [repo.spawn_cli("work", "add", f"Task {number}", "--json") for number in range(6)]
    acknowledged = {json.loads(writer.communicate()[0])["id"] for writer in writers}
    assert set(repo.list_queued_ids()) == acknowledged
    assert len(acknowledged) == 6


def test_a_moved_repository_still_works(repo):
    items = repo.edit_spec(p1="New.")["workItemIds"]
    moved = Repo(repo.root.rename(repo.root.with_name("moved here")))
    assert moved.list_queued_ids() == items


def test_a_format_that_cannot_be_written_is_refused_before_any_file_is(tmp_path):
    repo = Repo.create(tmp_path / "sha256", "--object-format=sha256")
    repo.commit({"spec/auth.md": build_spec()})
    assert repo.run_failing("init", code=4)["code"] == "repository-format"
    assert not repo.has_path(".charter")
