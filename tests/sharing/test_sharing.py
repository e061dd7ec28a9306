"""One queue shared by several clones, over real remotes and their failure modes."""

import json
import shutil

import pytest

from charter import api
from charter.sharing.client import MAX_ATTEMPTS
from tests.support import Team, build_spec, wait_until

SHARED = "refs/charter-shared/state"


def add_task(clone, title="Task", *options):
    item = clone.run_json("work", "add", title, *options)["id"]
    clone.run_json("push")
    return item


def push_edit(clone, **lines):
    items = clone.edit_spec(**lines)["workItemIds"]
    clone.git("push", "origin", "HEAD")
    clone.run_json("push")
    return items


def disconnect_remote(clone):
    clone.git("config", "remote.origin.uploadpack", "false")


def test_a_new_clone_joins_and_sees_the_teams_work(team):
    items = push_edit(team.first, p1="New.")
    clone = team.remote.clone("second")
    assert "has not joined" in clone.run_failing("work", "list")["message"]
    assert clone.run_json("init", "--no-hooks")["joined"]
    assert clone.list_work() == team.first.list_work()
    assert clone.list_queued_ids() == items
    assert clone.run_json("status")["share"]["unsent"] == 0
    assert "Edit spec/auth.md" in clone.run_text("log", "--item", *items)


def test_a_clone_that_cannot_join_sets_no_baseline(team):
    clone = team.remote.clone("second")
    disconnect_remote(clone)
    assert clone.run_failing("init", code=4)["code"] == "remote"
    assert clone.git("for-each-ref", "refs/charter") == ""


def test_state_that_was_never_fetched_reports_it(repo):
    repo.git("remote", "add", "origin", "../nowhere")
    assert "charter init --share origin" in repo.run_text("status")
    repo.write(".charter/config.yaml", "share: origin\n")
    assert "never fetched" in repo.run_text("work", "list")
    assert repo.run_json("status")["next"][0]["command"] == "charter pull"


def test_an_idle_pull_or_push_commits_nothing(team):
    tips = team.first.get_ref_tip(), team.remote.git("rev-parse", SHARED)
    for verb in ("pull", "push"):
        result = team.first.run_json(verb)
        assert (result["sent"], result["received"]) == (0, 0)
    assert (team.first.get_ref_tip(), team.remote.git("rev-parse", SHARED)) == tips


def test_an_idle_pull_is_one_connection(team):
    team.first.git("config", "remote.origin.uploadpack", "echo >>../connections; git-upload-pack")
    team.first.run_json("pull")
    assert team.first.read("../connections") == "\n"


def test_run_pulls_first_and_publishes_its_results(team):
    second = team.add_clone("second")
    push_edit(team.first, p1="New.")
    second.git("pull")
    (request,) = second.run_json("run")
    assert team.first.run_json("run") == []
    assert team.first.list_work()[0]["resultText"] == "Summed up"
    assert team.first.run_json("packet", "verify", request["packetId"])["ok"]


def test_racing_clones_run_each_item_once(team):
    clones = [team.first, team.add_clone("second"), team.add_clone("third")]
    team.first.write("../tasks.jsonl", '{"title": "Task", "for": "impl"}\n' * 9)
    items = team.first.run_json("work", "import", "../tasks.jsonl")["workItemIds"]
    team.first.run_json("push")
    workers = [clone.spawn_cli("run", "--json") for clone in clones]
    ran = [
        item for worker in workers for request in json.loads(worker.communicate()[0]) for item in request["workItemIds"]
    ]
    assert sorted(ran) == sorted(items)
    team.first.run_json("pull")
    assert {item["status"] for item in team.first.list_work()} == {"done"}


def test_another_clone_waits_out_clock_skew_and_a_late_report_is_kept(team, clock):
    item, second = add_task(team.first), team.add_clone("second")
    with api.Project(team.first.root, clock=clock) as ann, api.Project(second.root, clock=clock) as bob:
        token = api.claim_work(ann, item, claimant="worker", hold="100s").token
        clock.now += 109
        with pytest.raises(api.ConflictError):
            api.claim_work(bob, item, claimant="worker")
        clock.now += 2
        api.claim_work(bob, item, claimant="worker")
        with pytest.raises(api.ConflictError):
            api.report_work(ann, item, token=token, outcome="done", summary="Too late")
        api.pull(bob)
        assert api.show_work(bob, item).status == "claimed"
        assert "Too late" in api.list_events(bob, event_type="work.report_refused")[0].summary


def test_a_run_whose_claim_was_taken_keeps_its_output_and_finishes_nothing(team, clock):
    second = team.add_clone("second")
    item = add_task(team.first, "Task", "--for", "impl")

    class LeaseExpiringObserver(api.Observer):
        def started(self, request, title):
            clock.now += 4000
            with api.Project(second.root, clock=clock) as other:
                api.claim_work(other, item, claimant="impl")

    with api.Project(team.first.root, clock=clock) as project:
        (request,) = api.run(project, observer=LeaseExpiringObserver()).requests
        assert api.request_logs(project, request.id).stdout_text == "raw output\n"
        assert api.show_work(project, item).status == "claimed"


def test_offline_only_claims_on_shared_work_are_refused(team):
    shared, clone = add_task(team.first, "Shared", "--for", "impl"), team.first
    disconnect_remote(clone)
    assert clone.run_failing("work", "claim", shared, "--as", "impl", code=4)["code"] == "remote"
    assert clone.run_failing("run", code=4)["code"] == "remote"
    private = clone.edit_spec(p1="Private.")["workItemIds"]
    assert [request["workItemIds"] for request in clone.run_json("run")] == [private]
    later = clone.run_json("work", "add", "Later")["id"]
    clone.git("config", "--unset", "remote.origin.uploadpack")
    clone.run_json("push")
    assert team.add_clone("second").list_queued_ids() == [shared, later]


def test_a_squash_merged_on_the_forge_is_not_repeated_by_a_clone_that_synced_it_first(team):
    first, second = team.first, team.add_clone("second")
    first.git("switch", "-c", "topic")
    for lines in ({"p1": "One."}, {"p1": "One.", "p5": "Two."}):
        items = push_edit(first, **lines)
        first.run_json("run", "--commit")
    first.git("switch", "main")
    first.git("merge", "--squash", "topic")
    first.commit()
    first.git("push")
    second.git("pull")
    assert len(second.sync()["workItemIds"]) == 1
    assert second.run_json("run") == []
    assert [item["status"] for item in second.list_work()] == ["done", "done"]
    first.run_json("pull")
    assert first.list_work() == second.list_work()
    assert first.list_work()[-1]["id"] in items


def test_a_consumer_that_one_clone_lacked_is_matched_by_the_other(team):
    first, second = team.first, team.add_clone("second")
    second.add_consumer("docs")
    push_edit(first, p1="New.")
    second.git("pull", "--no-rebase")
    second.run_json("pull")
    assert second.list_work()[0]["matchedConsumerIds"] == ["docs", "impl"]


@pytest.mark.parametrize("earlier_synced", [True, False])
def test_independent_inits_merge_and_work_overrides_baseline(repo, tmp_path, earlier_synced):
    remote = repo.clone("remote.git", "--bare")
    repo.git("remote", "add", "origin", str(remote.root))
    repo.commit({"spec/auth.md": build_spec(p1="New."), "spec/added.md": "# Added\n"})
    repo.git("push", "origin", "main")
    late = remote.clone("late")
    late.run_json("init", "--no-hooks")
    task = late.run_json("work", "add", "Task")["id"]
    if earlier_synced:
        repo.sync()
    else:
        repo.git("switch", "--detach", "HEAD~1")
    for clone in (repo, late):
        clone.run_json("push")
    repo.git("switch", "main")
    repo.run_json("pull")
    assert repo.list_queued_ids() == late.list_queued_ids()
    assert len(late.list_queued_ids()) == 3
    assert task in repo.list_queued_ids()


@pytest.mark.parametrize("options", [["--depth=1"], ["--single-branch"], ["--filter=blob:none"]])
def test_partial_kinds_of_clone_take_and_publish_work(team, options):
    team.remote.git("config", "uploadpack.allowFilter", "true")
    items = push_edit(team.first, p1="One.") + push_edit(team.first, p1="Two.")
    (request,) = team.add_clone("worker", *options).run_json("run")
    team.first.run_json("pull")
    assert request["workItemIds"] == items
    assert "-Rule 1 of Auth holds.\n+Two." in team.first.get_prompt(request)


def test_a_pull_requests_commit_is_shared_work_even_with_no_tracking_branch(team):
    team.first.commit({"spec/auth.md": build_spec(p1="From a fork.")})
    team.first.git("push", "origin", "HEAD:refs/pull/1/head")
    runs = []
    for name in ("one", "two"):
        worker = team.add_clone(name)
        worker.git("fetch", "origin", "refs/pull/1/head")
        worker.git("switch", "--detach", "FETCH_HEAD")
        runs.append(len(worker.run_json("run")))
    assert runs == [1, 0]


@pytest.mark.parametrize("update_arguments", [("-d", SHARED), (SHARED, f"{SHARED}~2")])
def test_any_clone_restores_a_ref_that_was_deleted_or_rewound(team, update_arguments):
    push_edit(team.first, p1="New.")
    team.first.run_json("run")
    second = team.add_clone("second")
    tree = team.remote.git("rev-parse", f"{SHARED}^{{tree}}")
    team.remote.git("update-ref", *update_arguments)
    assert second.run_json("run") == []
    second.run_json("push")
    assert team.remote.git("rev-parse", f"{SHARED}^{{tree}}") == tree


def test_a_lost_index_neither_resends_nor_leaks(team):
    push_edit(team.first, p1="Public.")
    team.first.edit_spec(p1="Private.")
    shutil.rmtree(team.first.root / ".git/charter")
    assert team.first.run_json("push")["sent"] == 0


def test_a_host_that_takes_only_branches(tmp_path):
    team = Team(tmp_path, "share:\n  remote: origin\n  ref: refs/heads/charter-state\n")
    team.install_hook("update", 'case $1 in refs/heads/*) ;; *) echo "only branches"; exit 1;; esac')
    item, second = add_task(team.first), team.add_clone("second")
    assert second.run_json("work", "claim", "--as", "bob")["workItemId"] == item
    team.first.write(".charter/config.yaml", "share: origin\n")
    other = team.first.run_json("work", "add", "Other")["id"]
    assert "refs/heads/charter-state" in team.first.run_failing("work", "claim", other, "--as", "ann", code=4)["hint"]
    assert team.first.run_json("work", "show", other)["status"] == "queued"


def test_without_the_right_to_push_reading_works(team):
    item = add_task(team.first, "Task", "--for", "impl")
    team.install_hook("pre-receive", "echo denied; exit 1")
    reader = team.add_clone("reader")
    assert reader.list_queued_ids() == [item]
    assert reader.run_failing("run", code=4)["code"] == "push-refused"
    assert (reader.list_queued_ids(), reader.run_json("request", "list")) == ([item], [])


def test_a_claim_that_was_pushed_before_the_connection_dropped_is_granted(team):
    item = add_task(team.first)
    team.install_hook("reference-transaction", '[ "$1" = committed ] && kill -9 $PPID; exit 0')
    assert team.first.run_json("work", "claim", item, "--as", "ann")["token"]
    assert team.add_clone("second").list_work()[0]["claimedBy"] == "ann"


def test_a_claim_that_could_not_be_confirmed_is_given_back(team):
    item = add_task(team.first)
    team.first.git("config", "remote.origin.uploadpack", f"test ! -e {team.remote.root}/down && git-upload-pack")
    team.install_hook("reference-transaction", '[ "$1" = committed ] && touch down && kill -9 $PPID; exit 0')
    team.first.run_failing("work", "claim", item, "--as", "ann", code=4)
    second = team.add_clone("second")
    assert second.list_work()[0]["status"] == "claimed"
    for path in ("down", "hooks/reference-transaction"):
        (team.remote.root / path).unlink()
    team.first.run_json("push")
    assert second.run_json("work", "claim", item, "--as", "bob")["token"]


def test_a_remote_that_hangs_is_given_up_on(team):
    team.first.write(".charter/config.yaml", "share: {remote: origin, timeout: 1s}\n")
    team.first.git("config", "remote.origin.uploadpack", "sleep 600; git-upload-pack")
    assert "within 1 s" in team.first.run_failing("pull", code=4)["message"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"priority": "high"}, "Expected `int`"),
        ({"createdAt": "yesterday"}, "malformed"),
        ({"repoPath": "../../etc/passwd"}, "malformed"),
        ({"priority": 2**70}, "priority"),
        ({"dueAt": "tomorrow"}, "newer Charter"),
    ],
)
def test_a_bad_or_newer_fetched_record_is_reported_and_has_no_effect(team, change, reason):
    item, other = add_task(team.first), add_task(team.first, "Other")
    path = f".charter/work/{item[:2]}/{item}.json"
    tampered = json.dumps(json.loads(team.remote.git("show", f"{SHARED}:{path}")) | change)
    team.remote.write_to_ref(path, tampered, SHARED)
    team.remote.write_to_ref(".charter/futures/ab/ab.json", "{}", SHARED)
    second = team.add_clone("second")
    problems = {problem["path"]: problem["message"] for problem in second.run_json("pull")["problems"]}
    assert (reason in problems[path], len(problems), second.list_queued_ids()) == (True, 2, [other])
    team.first.run_json("push")
    assert (team.remote.git("show", f"{SHARED}:{path}") == tampered) == (reason == "newer Charter")
    assert team.remote.git("show", f"{SHARED}:.charter/futures/ab/ab.json") == "{}"


def test_a_newer_format_on_the_remote_is_refused(team):
    team.remote.write_to_ref(".charter/format", "2\n", SHARED)
    assert team.first.run_failing("push", code=4)["hint"].startswith("Upgrade")
    assert team.first.list_work() == []


def test_a_lock_left_on_the_remote_is_not_taken_for_a_race(team):
    item = add_task(team.first)
    team.remote.write(f"{SHARED}.lock", "")
    error = team.first.run_failing("work", "claim", item, "--as", "ann", code=4)
    assert (error["code"], "cannot lock ref" in error["message"]) == ("push-refused", True)
    (team.remote.root / f"{SHARED}.lock").unlink()
    assert team.first.run_json("work", "claim", item, "--as", "ann")["token"]


def test_a_busy_shared_ref_blocks_git_push_only_for_the_time_limit(team):
    team.first.write(".charter/config.yaml", "share: {remote: origin, timeout: 4s}\n")
    team.first.run_json("hooks", "install")
    team.first.edit_spec(p1="New.")
    competing_push = f"git update-ref {SHARED} $(git commit-tree -p {SHARED} -m Rival {SHARED}^{{tree}})"
    team.install_hook(
        "pre-receive", f"grep -q {SHARED} || exit 0; unset GIT_QUARANTINE_PATH GIT_OBJECT_DIRECTORY; {competing_push}"
    )
    team.first.git("push")
    assert team.remote.git("rev-parse", "main") == team.first.git("rev-parse", "HEAD")
    (team.remote.root / "hooks/pre-receive").unlink()
    assert 0 < team.remote.git("log", "--format=%s", SHARED).count("Rival") < MAX_ATTEMPTS
    wait_until(lambda: ".charter/work/" in team.remote.git("ls-tree", "-r", SHARED), 120)
