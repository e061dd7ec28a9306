"""Span tracking across edits, and comment threads that request action."""

import pytest

from tests.support import build_spec

RULE = "An account locks after 5 failed attempts in a row."


@pytest.fixture
def span(repo):
    repo.edit_spec(p4=RULE)
    return repo.run_json("span", "add", "auth", "--quote", RULE)


def get_current_text(repo, span):
    shown_span = repo.run_json("span", "show", span["id"])
    if shown_span["current"] is None:
        assert shown_span["status"] == "stale"
        return None
    text = (repo.root / repo.run_json("doc", "show", shown_span["documentId"])["repoPath"]).read_bytes().decode()
    return text[shown_span["current"]["start"] : shown_span["current"]["end"]]


def test_offsets_are_code_points_into_the_file_as_it_is_saved(repo):
    text = "\ufeff---\r\nid: auth\r\n---\r\n# 😀 Größe\r\n\r\nFirst line\r\nwraps here.\r\n"
    repo.commit({"spec/auth.md": text})
    start, end = text.index("First"), len(text) - 2
    for options in (["--quote", "First line wraps here."], ["--lines", "6-7"], ["--start", start, "--end", end]):
        span = repo.run_json("span", "add", "auth", *options)
        assert (span["current"], span["quotedText"]) == ({"start": start, "end": end}, text[start:end])


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        (["--quote", "holds"], "12 times"),
        (["--quote", "absent"], "does not contain"),
        (["--quote", ""], "does not contain"),
        (["--lines", "9-900"], "not a range"),
        (["--lines", "2"], "blank or too long"),
        (["--start", "5"], "not within"),
        (["--start", "5", "--end", "99999"], "not within"),
        ([], "in exactly one way"),
    ],
)
def test_a_bad_passage_is_refused(repo, options, expected_text):
    tip = repo.get_ref_tip()
    assert expected_text in repo.run_failing("span", "add", "auth", *options)["message"]
    assert repo.get_ref_tip() == tip


def test_a_span_follows_edits_rewrapping_moves_and_renames(repo, span):
    edited = RULE.replace("5", "3").replace(" in a", "\nin a")
    repo.commit({"spec/auth.md": "Preface.\n\n" + build_spec(p4=edited)})
    assert get_current_text(repo, span) == edited
    repo.commit({"spec/auth.md": "Preface.\n\n" + build_spec(p11=edited)})
    repo.git("mv", "spec/auth.md", "spec/login.md")
    repo.commit()
    assert get_current_text(repo, span) == edited
    repo.commit({"spec/auth.md": build_spec("Other", p4=RULE)})
    repo.sync()
    assert [listed["id"] for listed in repo.run_json("span", "list", "--document", "login")] == [span["id"]]
    assert repo.run_json("span", "list", "--document", "auth") == []


def test_a_span_is_stale_only_on_branches_that_lack_its_passage(repo, span):
    repo.git("switch", "--quiet", "--create", "cut")
    repo.edit_spec()
    assert get_current_text(repo, span) is None
    repo.edit_spec(p1="Changed.")
    repo.edit_spec(p1="Changed.", p9=RULE)
    assert get_current_text(repo, span) == RULE
    repo.commit({"spec/auth.md": None})
    assert get_current_text(repo, span) is None
    repo.git("switch", "--quiet", "main")
    assert get_current_text(repo, span) == RULE


def test_a_span_outlives_the_squash_of_its_version(repo, span):
    repo.edit_spec("--amend", p1="Also this.", p4=RULE)
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    assert get_current_text(repo, span) == RULE


def test_an_action_request_gets_the_passage_and_thread_and_is_answered(repo, span):
    repo.add_consumer("impl", "report('done', 'Added a test')")
    first = repo.run_json("comment", "add", "auth", "Is this tested?", "--span", span["id"])
    assert [item["kind"] for item in repo.list_work()] == ["spec-change"]
    action_comment = repo.run_json("comment", "reply", first["id"], "Please add a test", "--action")
    assert repo.run_json("work", "show", action_comment["workItemId"])["kind"] == "span-action"
    assert "Please add a test" in repo.run_text("doc", "show", "auth")
    (request,) = repo.run_json("run")
    prompt = repo.get_prompt(request)
    assert all(text in prompt for text in (f"[The passage]\n{RULE}", "Rule 3 of", "Is this tested?", "Please add"))
    assert repo.run_json("packet", "verify", request["packetId"])["ok"]
    note = repo.run_json("comment", "show", first["id"])["thread"][-1]
    assert (note["kind"], note["body"], note["createdBy"]) == ("resolution-note", "Added a test", "impl")
    assert note["status"] == repo.run_json("span", "show", span["id"])["status"] == "resolved"
    assert repo.run_json("doc", "show", "auth")["comments"] == []


def test_a_blocked_request_leaves_its_thread_open(repo):
    repo.add_consumer("impl", "report('blocked', 'Which limit?')")
    action_comment = repo.run_json("comment", "add", "auth", "Tighten it", "--action")
    repo.run_json("run", code=1)
    assert [(comment["body"], comment["status"]) for comment in repo.run_json("comment", "list")] == [
        ("Tighten it", "open"),
        ("Blocked: Which limit?", "open"),
    ]
    repo.run_json("comment", "resolve", action_comment["id"], "--note", "Never mind")
    assert repo.list_work("--open") == []


def test_assigning_moves_the_work_and_resolving_withdraws_it(repo):
    for name in ("docs", "impl"):
        repo.add_consumer(name)
    comment = repo.run_json("comment", "add", "auth", "Look", "--for", "docs")
    repo.run_json("comment", "assign", comment["id"], "--for", "impl")
    assert [(item["kind"], item["matchedConsumerIds"]) for item in repo.list_work("--open")] == [
        ("comment-action", ["impl"])
    ]
    repo.run_json("comment", "resolve", comment["id"])
    assert repo.run_json("run") == []
    assert repo.run_json("comment", "reopen", comment["id"])["status"] == "open"


def test_a_consumer_comments_as_itself_and_only_subscribers_get_work_from_that(repo, monkeypatch):
    monkeypatch.setenv("KEY", "a-very-secret-value")
    words = "['charter', 'comment', 'add', 'auth', 'Unclear ' + os.environ['KEY'], '--lines', '3', '--as', 'boss']"
    repo.add_consumer("critic", f"subprocess.run({words})", "--on", "spec.*", "--secret", "KEY")
    repo.add_consumer("triage", None, "--on", "spec.comment.created")
    repo.edit_spec(p1="New.")
    assert [request["consumerId"] for request in repo.run_json("run")] == ["critic", "triage"]
    assert repo.run_json("comment", "list")[0]["createdBy"] == "critic"
    assert repo.list_events("spec.comment.created")[0]["authority"] == "charter.agent"
    assert b"a-very-secret-value" not in repo.read_all_objects()


def test_comments_follow_a_rename_and_show_in_a_review(repo):
    repo.add_consumer("impl")
    repo.git("switch", "--quiet", "--create", "feature")
    action_comment = repo.run_json("comment", "add", "auth", "Why?", "--action", "--idempotency-key", "k")
    assert repo.run_json("comment", "add", "auth", "Why?", "--action", "--idempotency-key", "k") == action_comment
    repo.git("mv", "spec/auth.md", "spec/login.md")
    repo.commit()
    assert [comment["body"] for comment in repo.run_json("review")["documents"][0]["comments"]] == ["Why?"]
    repo.sync()
    assert [item["documentId"] for item in repo.list_work()] == ["login"]


def test_a_comment_on_unpushed_text_stays_local_until_that_is_pushed(team):
    first = team.first
    first.commit({"spec/merger.md": "# Plans\n\nWe buy Acme.\n"})
    first.run_json("comment", "add", "merger", "Keep quiet", "--quote", "buy Acme", "--action")
    first.run_json("comment", "add", "auth", "Public remark")
    first.run_json("run")
    first.run_json("push")
    assert team.has_text("Public remark")
    assert not any(map(team.has_text, ("Acme", "Keep quiet", "merger")))
    first.git("push", "--quiet")
    first.run_json("push")
    second = team.add_clone("second")
    assert [span["currentText"] for span in second.run_json("span", "list")] == ["buy Acme"]
    assert len(second.run_json("comment", "list", "--document", "merger")) == 2
