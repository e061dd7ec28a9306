"""Goals, plans, gates, the four lifecycles, sessions and activity."""

import pytest

from charter import api


def add_record(repo, *arguments):
    return repo.run_json(arguments[0], "add", *arguments[1:])["id"]


def claim_next(repo):
    return repo.run_json("work", "claim", "--as", "ann")


def finish_next(repo):
    grant = claim_next(repo)
    repo.run_json("work", "report", grant["workItemId"], "--token", grant["token"], "--outcome", "done")
    return grant["title"]


def test_a_goal_is_achieved_only_with_evidence_for_each_criterion(repo):
    goal = add_record(repo, "goal", "Fast", "--criterion", "p95", "--criterion", "p99")
    assert "needs evidence" in repo.run_failing("goal", "check", goal, 1)["message"]
    assert "no criterion 3" in repo.run_failing("goal", "check", goal, 3, "--evidence", "x")["message"]
    assert repo.run_json("goal", "check", goal, 1, "--evidence", "bench")["counts"] == {"total": 2, "done": 1}
    assert "criterion 2" in repo.run_failing("goal", "achieve", goal)["message"]
    repo.run_json("goal", "check", goal, 2, "--evidence", "bench")
    assert repo.run_json("goal", "achieve", goal)["status"] == "achieved"
    assert repo.run_failing("goal", "uncheck", goal, 1)["code"] == "illegal-move"


def test_a_plans_steps_are_work_in_waves_that_trace_back(repo):
    goal = add_record(repo, "goal", "Fast", "--criterion", "p95")
    plan = repo.run_json(
        "plan", "add", "Cache", "--cite", goal, "--cite", "auth", "--step", "Client", "--step", "Config"
    )
    last = repo.run_json(
        "work", "add", "Switch", "--plan", plan["id"], "--after", plan["waves"][0][0]["id"], "--priority", 9
    )
    assert (last["goalId"], last["attachedDocumentIds"]) == (goal, ["auth"])
    add_record(repo, "work", "Pool", "--parent", plan["waves"][0][0]["id"])
    waves = repo.run_json("plan", "show", plan["id"])["waves"]
    assert [[step["title"] for step in wave] for wave in waves] == [["Config", "Pool"], ["Client"], ["Switch"]]
    assert "Wave 3" in repo.run_text("plan", "show", plan["id"])
    assert "unfinished" in repo.run_failing("plan", "complete", plan["id"])["message"]
    assert [finish_next(repo) for _ in range(4)] == ["Config", "Pool", "Client", "Switch"]
    assert repo.run_json("plan", "complete", plan["id"])["status"] == "completed"


def test_abandoning_a_plan_closes_its_steps(repo):
    repo.run_json("plan", "abandon", add_record(repo, "plan", "Cache", "--step", "Client"), "--reason", "No time")
    assert [item["status"] for item in repo.list_work()] == ["ignored"]


def test_a_cycle_is_refused_and_one_made_by_a_merge_is_reported(team):
    first = team.first
    first_item, second_item = add_record(first, "work", "One"), add_record(first, "work", "Two")
    assert (
        "itself" in first.run_failing("work", "add", "Child", "--parent", first_item, "--after", first_item)["message"]
    )
    first.run_json("push")
    second = team.add_clone("second")
    add_record(first, "work", "Part of one", "--parent", first_item, "--after", second_item)
    child = add_record(second, "work", "Part of two", "--parent", second_item, "--after", first_item)
    first.run_json("push")
    second.run_json("pull")
    assert "waits for itself" in second.run_json("status")["problems"][0]["message"]
    second.run_json("work", "waive", child, "--reason", "A circle")
    assert second.run_json("status")["problems"] == []


def test_a_checklist_gates_its_phase_and_records_whether_it_was_written_first(repo):
    phase = ("--phase", "release", "--flow", "v2")
    early = add_record(repo, "checklist", "Ready", *phase, "--row", "Migrated")
    item = add_record(repo, "work", "Tag it", *phase)
    assert claim_next(repo)["workItemId"] is None
    assert "waits for checklist" in repo.run_text("work", "why", item)
    assert repo.run_json("checklist", "check", early, 1, "--evidence", "log")["status"] == "passed"
    assert finish_next(repo) == "Tag it"
    late = add_record(repo, "checklist", "Afterthought", *phase, "--row", "Announced")
    assert [repo.run_json("checklist", "show", checklist)["writtenBeforePhase"] for checklist in (early, late)] == [
        True,
        False,
    ]


def test_a_blocking_question_blocks_its_work_until_it_is_answered(repo):
    repo.add_consumer(
        "impl",
        """
        if not Path('../asked').exists():
            write('../asked', '')
            subprocess.run(['charter', 'question', 'add', 'Which limit?', '--blocking'])
            report('blocked', 'I asked')
        """,
    )
    repo.edit_spec(p1="New.")
    repo.run_json("run", code=1)
    repo.edit_spec(p1="Newer.")
    assert repo.run_json("run") == []
    assert [step["command"].split()[1] for step in repo.run_json("status")["next"]] == ["question"]
    repo.run_json("question", "answer", repo.run_json("question", "list")[0]["id"], "Three per account")
    (request,) = repo.run_json("run")
    assert request["status"] == "executed"
    assert repo.list_work("--open") == []


@pytest.mark.parametrize(
    ("kind", "move", "status"),
    [
        ("question", ["answer", "Yes"], "answered"),
        ("decision", ["supersede", "Use Valkey"], "superseded"),
        ("risk", ["mitigate", "A replica"], "mitigated"),
        ("risk", ["accept", "--reason", "Rare"], "accepted"),
        ("idea", ["promote"], "promoted"),
        ("idea", ["drop", "--reason", "Costly"], "dropped"),
    ],
)
def test_each_lifecycle_has_its_own_moves(repo, kind, move, status):
    entry = add_record(repo, kind, "Something")
    with api.Project(repo.root) as project, pytest.raises(api.InvalidError) as refusal:
        api.move_entry(project, entry, "achieve")
    assert move[0] in refusal.value.hint
    assert repo.run_json(kind, move[0], entry, *move[1:])["status"] == status
    assert repo.run_failing(kind, move[0], entry, *move[1:])["hint"] == "The legal moves are: withdraw."


def test_a_decision_is_superseded_and_never_edited(repo):
    old = add_record(repo, "decision", "Use Redis")
    dependent = add_record(repo, "rule", "Pool connections", "--cite", old)
    with api.Project(repo.root) as project, pytest.raises(api.InvalidError, match="cannot be edited"):
        api.update_entry(project, old, expect="1", text="Use Valkey")
    moved = repo.run_json("decision", "supersede", old, "Use Valkey")
    assert (moved["text"], moved["suspectIds"]) == ("Use Redis", [dependent])
    assert repo.run_json("decision", "show", moved["successorId"])["originId"] == old


def test_a_promoted_idea_is_work(repo):
    idea = add_record(repo, "idea", "Passkeys")
    assert [repo.run_json("promote", idea)["successorId"]] == repo.list_queued_ids()


def test_a_heartbeat_updates_the_session_without_renewing_claims_or_growing_the_log(repo, clock):
    add_record(repo, "work", "Task")
    with api.Project(repo.root, clock=clock) as project:
        project.session_id = api.start_session(project, agent="ann", model="m").id
        api.claim_work(project, claimant="ann", hold="10m")
        before = repo.get_ref_tip()
        for _ in range(120):
            clock.now += 30
            session = api.heartbeat(project, project.session_id)
        assert (session.status, session.work_item_ids) == ("live", [])
        assert int(repo.git("rev-list", "--count", f"{before}..refs/charter")) <= 4
        clock.now += 3600
        assert api.show_session(project, project.session_id).status == "quiet"


def test_ending_a_session_releases_its_claims_and_its_working_memories(repo, monkeypatch):
    own_item, other_item = add_record(repo, "work", "Mine"), add_record(repo, "work", "Theirs")
    repo.run_json("work", "claim", other_item, "--as", "ann")
    monkeypatch.setenv("CHARTER_SESSION", repo.run_json("session", "start", "--as", "planner")["id"])
    grant = claim_next(repo)
    repo.run_json("work", "packet", own_item, "--token", grant["token"])
    assert repo.run_json("remember", "For now", "--kind", "working")["createdBy"] == "planner"
    assert repo.run_json("session", "show")["workItemIds"] == [own_item]
    assert repo.run_json("session", "end")["status"] == "ended"
    assert (repo.list_queued_ids(), repo.run_json("memory", "list")) == ([own_item], [])
    assert repo.run_failing("session", "heartbeat", code=3)


def test_every_run_has_a_session(repo):
    repo.add_consumer("impl", None, "--capability", "python")
    repo.edit_spec(p1="New.")
    (request,) = repo.run_json("run")
    (session,) = repo.run_json("session", "list")
    assert (session["requestId"], session["status"], session["capabilities"]) == (request["id"], "ended", ["python"])


def test_a_reader_gets_what_changed_since_it_looked(repo):
    def list_new_activity(reader, *options):
        return [event["summary"] for event in repo.run_json("activity", "new", "--as", reader, *options)]

    list_new_activity("ann")
    for text in ("One", "Two", "Three"):
        repo.run_json("activity", "note", text)
    tip = repo.get_ref_tip()
    assert list_new_activity("ann", "--peek") == ["One", "Two", "Three"]
    assert (list_new_activity("ann", "-n", 2), list_new_activity("ann"), list_new_activity("ann")) == (
        ["One", "Two"],
        ["Three"],
        [],
    )
    assert list_new_activity("bob")[-1] == "Three"
    assert repo.get_ref_tip() == tip
    assert repo.run_json("activity", "list")[-1]["actor"] == "Tester"
