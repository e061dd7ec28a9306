"""Manual items, claims and outcomes."""

import json

import pytest

from charter import api


@pytest.fixture
def project(repo, clock):
    with api.Project(repo.root, clock=clock) as opened:
        yield opened


def test_claims_are_ordered_by_priority_then_age_and_respect_dependencies(project):
    first = api.add_work(project, "first")
    api.add_work(project, "second")
    api.add_work(project, "urgent", priority=5)
    api.add_work(project, "dependent", priority=9, after=[first.id[:6]])
    order = []
    while (grant := api.claim_work(project, claimant="ann")).token:
        order.append(api.report_work(project, grant.work_item_id, token=grant.token, outcome="done").title)
    assert order == ["urgent", "first", "dependent", "second"]


@pytest.mark.parametrize(
    ("outcome", "status"),
    [("done", "done"), ("seen", "done"), ("ignored", "ignored"), ("failed", "failed"), ("blocked", "blocked")],
)
def test_each_outcome_gives_its_status(repo, outcome, status):
    item = repo.run_json("work", "add", "Task")["id"]
    token = repo.run_json("work", "claim", item, "--as", "ann")["token"]
    assert (repo.list_work()[0]["status"], repo.list_work()[0]["claimedBy"]) == ("claimed", "ann")
    reported = repo.run_json("work", "report", item, "--token", token, "--outcome", outcome, "--summary", "Why")
    assert (reported["status"], reported["resultText"]) == (status, "Why")
    assert token.encode() not in repo.read_all_objects()
    assert repo.run_json("work", "retry", item)["deliveries"][0]["generation"] == 1
    assert repo.list_queued_ids() == [item]


def test_only_the_current_token_counts(project, clock):
    item = api.add_work(project, "Task").id
    first = api.claim_work(project, item, claimant="ann", hold="10m").token
    with pytest.raises(api.ConflictError, match="ann holds it"):
        api.claim_work(project, item, claimant="ann")
    clock.now += 540
    api.renew_work(project, item, token=first, hold="10m")
    clock.now += 540
    assert api.show_work(project, item).status == "claimed"
    clock.now += 61
    assert api.show_work(project, item).status == "queued"
    with pytest.raises(api.ConflictError, match="expired"):
        api.renew_work(project, item, token=first)
    second = api.claim_work(project, item, claimant="ann").token
    with pytest.raises(api.ConflictError):
        api.report_work(project, item, token=first, outcome="done")
    with pytest.raises(api.ConflictError):
        api.release_work(project, item, token=first)
    assert api.release_work(project, item, token=second).status == "queued"


def test_a_claim_defaults_to_the_user_name(repo):
    item = repo.run_json("work", "add", "Task")["id"]
    assert repo.run_json("work", "claim")["workItemId"] == item
    assert repo.run_json("work", "show", item)["claimedBy"] == "Tester"


def test_a_race_has_one_winner(repo):
    item = repo.run_json("work", "add", "Task")["id"]
    racers = [repo.spawn_cli("work", "claim", item, "--as", "ann", "--json") for _ in range(5)]
    answers = [json.loads(racer.communicate()[0]) for racer in racers]
    assert sorted(racer.returncode for racer in racers) == [0, 3, 3, 3, 3]
    assert sum("token" in answer for answer in answers) == 1


def test_each_consumer_handles_a_spec_change_once(repo):
    for name in ("ci", "lint"):
        repo.run_json("consumer", "add", name, "--runner", "ci")
    (item,) = repo.edit_spec(p1="New.")["workItemIds"]
    assert "is for ci, lint" in repo.run_failing("work", "claim", item, "--as", "ann")["message"]
    for name, status in (("ci", "queued"), ("lint", "done")):
        token = repo.run_json("work", "claim", "--as", name)["token"]
        assert repo.run_json("work", "report", item, "--token", token, "--outcome", "done")["status"] == status
        assert repo.run_json("work", "claim", "--as", name)["token"] is None


def test_other_work_is_handled_once_by_the_first_active_match(repo):
    for name in ("a", "b", "c"):
        repo.add_consumer(name, None, "--on", "manual")
    repo.run_json("consumer", "pause", "a")
    repo.run_json("work", "add", "Task")
    assert [request["consumerId"] for request in repo.run_json("run")] == ["b"]


def test_a_worker_pulls_its_packet_and_reports_on_all_of_it(repo):
    repo.run_json("consumer", "add", "ci", "--runner", "ci")
    items = repo.edit_spec(p1="One.")["workItemIds"] + repo.edit_spec(p1="One.", p5="Two.")["workItemIds"]
    assert repo.run_json("run") == []
    grant = repo.run_json("work", "claim", "--as", "ci")
    assert repo.run_failing("work", "claim", items[1], "--as", "ci", code=3)["code"] == "conflict"
    packet, repeated = (repo.run_json("work", "packet", items[0], "--token", grant["token"]) for _ in range(2))
    assert (packet["workItemIds"], repeated["id"]) == (items, packet["id"])
    assert [item["status"] for item in repo.list_work()] == ["running", "running"]
    repo.run_json("work", "report", items[0], "--token", grant["token"], "--outcome", "done")
    assert [item["status"] for item in repo.list_work()] == ["done", "done"]
    assert repo.run_json("request", "show", packet["requestId"])["status"] == "executed"


def test_a_workers_done_must_verify_and_its_retries_back_off(repo, project, clock):
    api.add_consumer(project, "ci", runner_kind="ci", verify="sh -c 'echo wrong sum; exit 1'", retry_delay="10s")
    (item,) = repo.edit_spec(p1="New.")["workItemIds"]
    for wait in (10, 20):
        token = api.claim_work(project, claimant="ci").token
        assert api.report_work(project, item, token=token, outcome="done").status == "queued"
        clock.now += wait - 1
        assert api.claim_work(project, claimant="ci").token is None
        clock.now += 2
    token = api.claim_work(project, claimant="ci").token
    assert "wrong sum" in api.fetch_packet(project, item, token=token).prompt
    assert api.report_work(project, item, token=token, outcome="done").status == "failed"


def test_an_idempotency_key_returns_the_first_result(repo):
    first = repo.run_json("work", "add", "Task", "--idempotency-key", "k")
    tip = repo.get_ref_tip()
    assert repo.run_json("work", "add", "Other", "--idempotency-key", "k") == first
    assert repo.get_ref_tip() == tip


def test_import_is_one_commit_with_links_between_lines(repo):
    before = repo.get_ref_tip()
    lines = '\ufeff{"title": "B", "after": "a", "priority": "2"}\r\n\r\n{"title": "A", "key": "a", "body": "Text"}'
    repo.write("../tasks.jsonl", lines)
    second, first = repo.run_json("work", "import", "../tasks.jsonl")["workItemIds"]
    assert repo.git("rev-parse", "refs/charter~1") == before
    assert repo.run_json("work", "show", second)["dependsOn"] == [first]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{not json", "Line 2"),
        ('{"body": "x"}', "Line 2: `title` is missing"),
        ('{"title": "x", "priorty": 1}', "Did you mean `priority`?"),
        ('{"title": "x", "for": "nobody"}', "Line 2: There is no consumer"),
        ('{"title": "x", "key": "a", "after": ["a"]}', "cycle"),
        ('{"title": " "}', "Line 2: The title is empty"),
    ],
)
def test_a_bad_line_imports_nothing(repo, line, words):
    repo.write("../tasks.jsonl", '{"title": "Fine"}\n' + line)
    error = repo.run_failing("work", "import", "../tasks.jsonl")
    assert words in error["message"] + error["hint"]
    assert repo.list_work() == []
