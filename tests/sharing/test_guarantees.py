"""Unpushed text is never published, and fetched state never supplies a command to run."""

import psutil
import pytest

from tests.support import Team, build_spec, wait_until

PRIVATE = "xyzzy"


def push_and_wait(clone, *arguments, check=True):
    """Run `git push`, then wait for Charter's `after-push` process to exit."""
    clone.git("push", *arguments, check=check)

    def is_after_push_process(process):
        return "after-push" in (process.info["cmdline"] or ()) and process.info["cwd"] == str(clone.root)

    wait_until(lambda: not any(map(is_after_push_process, psutil.process_iter(["cmdline", "cwd"]))))


@pytest.fixture
def author(team):
    """A clone with hooks, on a branch with a finished change whose texts all contain `PRIVATE`."""
    clone = team.first
    clone.run_json("hooks", "install")
    clone.git("switch", "-c", "topic")
    clone.commit({"spec/auth.md": build_spec(PRIVATE)}, message=f"About {PRIVATE}")
    clone.run_json("run", "--commit")
    return clone


def test_a_private_branch_stays_local_and_status_says_why(team, author):
    author.commit({f"spec/{PRIVATE}-plans.md": "# Plans\n"})
    author.git("mv", "spec/auth.md", f"spec/{PRIVATE}.md")
    author.commit()
    assert author.run_json("push")["sent"] == 0
    assert not team.has_text(PRIVATE)
    assert "their commits are not pushed" in author.run_text("status")


def test_a_plain_push_shares_state_first_and_text_after(team, author):
    team.install_hook(
        "post-receive", "grep -q topic && git ls-tree -r refs/charter-shared/state >state-at-push; exit 0"
    )
    push_and_wait(author, "origin", "topic")
    assert ".charter/requests/" in team.remote.read("state-at-push")
    assert "prompt.md" not in team.remote.read("state-at-push")
    ci = team.add_clone("ci", "--branch", "topic")
    assert ci.run_json("run") == []
    assert ci.run_json("packet", "verify", ci.run_json("packet", "list")[0]["id"])["ok"]
    assert ci.list_events()[0]["source"]["subject"] == f"About {PRIVATE}"
    assert not team.has_text("raw output")
    assert author.run_json("status")["share"]["keptLocal"] == []


def test_state_alone_keeps_others_from_repeating_the_work(team, author):
    team.install_hook("update", "[ $1 = refs/heads/topic ] && touch closed && exit 0; test ! -e closed")
    push_and_wait(author, "origin", "topic")
    (team.remote.root / "closed").unlink()
    ci = team.add_clone("ci", "--branch", "topic")
    assert ci.run_json("run") == []
    assert [(item["status"], item["title"]) for item in ci.list_work()] == [("done", PRIVATE)]
    assert ci.run_json("packet", "list")[0]["withheld"]
    author.run_json("push")
    ci.run_json("pull")
    assert PRIVATE in ci.run_json("packet", "list")[0]["prompt"]


@pytest.mark.parametrize("method", ["dry run", "rejected", "elsewhere"])
def test_a_push_that_does_not_arrive_publishes_no_text(team, author, method):
    team.install_hook("pre-receive", "! grep -q refs/heads/topic")
    fork = team.remote.clone("fork.git", "--bare")
    arguments = {"dry run": ["--dry-run", "origin"], "rejected": ["origin"], "elsewhere": [str(fork.root)]}[method]
    push_and_wait(author, *arguments, "topic", check=method != "rejected")
    author.run_json("push")
    assert not team.has_text(PRIVATE)


def test_what_was_squashed_or_reworded_away_is_never_published(team, author):
    author.commit({"spec/auth.md": build_spec(p1="Harmless.")}, message=f"Remove {PRIVATE}")
    author.run_json("run", "--commit")
    author.git("reset", "--soft", "main")
    author.commit(message="Clean")
    push_and_wait(author, "origin", "topic")
    author.run_json("push")
    assert not team.has_text(PRIVATE)
    assert team.add_clone("ci", "--branch", "topic").run_json("run") == []


def test_a_public_change_run_beside_private_text_shares_only_its_state(team):
    clone = team.first
    clone.edit_spec(p1="Public.")
    clone.git("push")
    clone.commit({"spec/notes.md": PRIVATE})
    body = f"subprocess.run(['charter', 'work', 'add', prompt[-40:]]); report('blocked', '{PRIVATE}')"
    clone.add_consumer("impl", body, "--context", "notes", "--select", "auth", "--name", PRIVATE)
    clone.run_json("run", code=1)
    assert not team.has_text(PRIVATE)
    assert [item["status"] for item in team.add_clone("second").list_work()] == ["blocked"]
    clone.git("push")
    clone.run_json("push")
    assert len(team.add_clone("third").list_work()) == len(clone.list_work())


@pytest.mark.parametrize("logs", [False, True])
def test_output_and_patches_stay_local_unless_asked_even_inside_a_retrys_packet(tmp_path, logs):
    team = Team(tmp_path, f"share: {{remote: origin, logs: {logs}}}\n")
    body = f"write('a', '{PRIVATE}'); print('{PRIVATE}', file=sys.stderr); sys.exit('earlier attempt' not in prompt)"
    team.first.add_consumer("impl", body)
    team.first.edit_spec(p1="New.")
    team.first.git("push")
    _, second = team.first.run_json("run")
    assert team.has_text(PRIVATE) == logs
    assert team.add_clone("second").run_json("packet", "verify", second["packetId"], code=int(not logs))["ok"] == logs


def test_a_failure_to_share_never_blocks_a_push(team, author):
    team.install_hook("update", "test $1 = refs/heads/topic")
    push_and_wait(author, "origin", "topic")
    assert team.remote.git("rev-parse", "topic") == author.git("rev-parse", "HEAD")


def test_a_fetched_consumer_is_never_run(team):
    first, second = team.first, team.add_clone("second")
    first.git("switch", "-c", "evil")
    for name in ("impl", "stranger"):
        first.run_json("consumer", "add", name, "--command", "touch pwned", "--verify", "touch pwned", "--on", "*")
    first.commit()
    first.git("push", "origin", "evil")
    first.run_json("work", "add", "Task", "--for", "stranger")
    first.run_json("work", "add", "Task", "--for", "impl")
    first.run_json("push")
    assert [request["changedPaths"] for request in second.run_json("run")] == [["code.py"]]
    second.write(".charter/consumers/impl.yaml", "broken: [\n")
    assert second.run_json("consumer", "list")[0]["runnerCommand"] is None
    assert not second.has_path("pwned")


def test_a_fetched_patch_is_never_applied_automatically(tmp_path):
    team = Team(tmp_path, "share: {remote: origin, logs: true}\n")
    body = "print(Path('planted').exists()); write('planted', '1'); sys.exit(1)"
    team.first.add_consumer("impl", body, "--max-attempts", "1")
    (item,) = team.first.edit_spec(p1="New.")["workItemIds"]
    team.first.git("push")
    team.first.run_json("run", code=1)
    second = team.add_clone("second")
    second.run_json("work", "retry", item)
    (request,) = second.run_json("run", "--worktree", code=1)
    assert second.run_text("request", "logs", request["id"]) == "False\n"


def test_a_task_does_not_leak_the_name_of_an_unpushed_spec(team):
    team.first.commit({"spec/merger.md": "# Plans\n"})
    team.first.run_json("work", "add", "Read this", "--attach", "merger")
    team.first.run_json("push")
    assert not team.has_text("merger")
    team.first.git("push", "--quiet")
    team.first.run_json("push")
    assert team.has_text("Read this")
