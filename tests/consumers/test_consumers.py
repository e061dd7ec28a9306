"""Consumer registration, and the matching of work to consumers."""

import pytest

from charter import api
from charter.work.queue import iter_open_items
from tests.support import build_spec

FILE = ".charter/consumers/impl.yaml"


def get_matches(repo):
    return {item["documentId"]: item["matchedConsumerIds"] for item in repo.list_work()}


def test_registration_is_compact_and_recorded(repo):
    result = repo.run_json("consumer", "add", "impl", "--command", "./run 'a b'", "--budget", "9000", "--name", "no")
    assert (result["matchedWorkItemIds"], result["matchEventCount"]) == ([], 0)
    assert repo.run_json("event", "show", result["eventId"])["type"] == "consumer.registered"
    output = repo.run_json("consumer", "show", "impl")
    assert (output["runnerCommand"], output["budget"], output["name"]) == ("./run 'a b'", 9000, "no")
    assert output["createdAt"] == output["updatedAt"] is not None
    tip = repo.get_ref_tip()
    assert repo.run_json("consumer", "add", "impl", "--budget", "9000")["eventId"] == result["eventId"]
    assert repo.get_ref_tip() == tip


def test_an_update_keeps_comments_and_can_clear_a_field(repo):
    repo.write(FILE, "# Ours.\nrunner_command: make  # for now\nverify: pytest\n")
    result = repo.run_json("consumer", "update", "impl", "--command", "just", "--verify", "", "--timeout", "5m")
    assert repo.read(FILE) == "# Ours.\nrunner_command: just  # for now\ntimeout: 5m\n"
    assert repo.run_json("event", "show", result["eventId"])["type"] == "consumer.updated"


def test_a_file_written_manually_is_registered_at_the_next_sync(repo):
    repo.write(FILE, "\ufeffrunnerCommand: 'true'\r\ndocumentSelectors: auth, api/\r\n")
    assert repo.edit_spec(p1="New.")["queued"][0]["consumerIds"] == ["impl"]
    assert len(repo.list_events("consumer.*")) == 1


@pytest.mark.parametrize(
    ("selector", "documents"),
    [
        ("auth", {"auth"}),
        ("api/", {"api/v1/users"}),
        ("spec/api/**/*.md", {"api/v1/users"}),
        ("spec/*.md", {"auth", "apiary"}),
        ("tag:public", {"api/v1/users"}),
        ("kind:adr", {"apiary"}),
        ("status:Draft", {"apiary"}),
    ],
)
def test_selectors(repo, selector, documents):
    repo.add_consumer("impl", None, "--select", selector)
    repo.write("spec/api/v1/users.md", "---\ntags: [Public]\n---\n")
    repo.write("spec/apiary.md", "---\nkind: adr\nstatus: draft\n---\n")
    repo.edit_spec(p1="New.")
    assert {document for document, consumers in get_matches(repo).items() if consumers} == documents


def test_losing_a_tag_or_being_deleted_still_reaches_its_consumer(repo):
    repo.add_consumer("impl", None, "--select", "tag:api")
    for content in ("---\ntags: api\n---\n", "No tag.\n", "---\ntags: api\n---\n", None):
        repo.commit({"spec/a.md": content})
        assert repo.sync()["queued"][0]["consumerIds"] == ["impl"]


def test_event_types_and_manual_items(repo):
    repo.add_consumer("all")
    repo.add_consumer("deletions", None, "--on", "spec.document.deleted")
    repo.add_consumer("chores", None, "--on", "manual")
    assert repo.edit_spec(p1="New.")["queued"][0]["consumerIds"] == ["all"]
    assert repo.run_json("work", "add", "Chore")["matchedConsumerIds"] == ["chores"]
    assert repo.run_json("work", "add", "Named", "--for", "all")["matchedConsumerIds"] == ["all"]


def test_a_prompt_document_reaches_only_those_who_select_it(repo):
    repo.add_consumer("impl", None, "--prompt", "prompts/impl")
    repo.add_consumer("reviewer", None, "--select", "prompts/")
    repo.commit({"spec/prompts/impl.md": "Be brief.\n"})
    (item,) = repo.sync()["workItemIds"]
    matches = {match["consumerId"]: match for match in repo.run_json("work", "why", item)["consumers"]}
    assert (matches["impl"]["matched"], matches["reviewer"]["matched"]) == (False, True)
    assert "prompt document" in matches["impl"]["reason"]
    assert "'prompts/'" in matches["reviewer"]["reason"]


def test_match_queued_delivers_queued_work_once(repo):
    (item,) = repo.edit_spec(p1="New.")["workItemIds"]
    assert "--match-queued" in repo.run_text("status")
    repo.add_consumer("impl")
    assert "match-queued impl" in repo.run_text("work", "why", item)
    assert "charter consumer match-queued impl" in repo.run_text("status")
    first, second = (repo.run_json("consumer", "match-queued", "impl") for _ in range(2))
    assert (first["matchedWorkItemIds"], first["matchEventCount"], second["matchEventCount"]) == ([item], 1, 0)
    assert repo.add_consumer("docs", None, "--match-queued")["matchedWorkItemIds"] == [item]
    assert get_matches(repo) == {"auth": ["docs", "impl"]}


def test_paused_work_waits_and_archived_work_does_not_count(repo):
    for name in ("impl", "docs"):
        repo.add_consumer(name)
    repo.run_json("consumer", "pause", "docs")
    repo.edit_spec(p1="New.")
    assert [request["consumerId"] for request in repo.run_json("run")] == ["impl"]
    assert repo.run_json("status")["documents"][0]["consumers"] == {"docs": "paused", "impl": "caught up"}
    repo.run_json("consumer", "archive", "docs")
    assert repo.list_work()[0]["status"] == "done"
    repo.run_json("consumer", "resume", "docs")
    assert [request["consumerId"] for request in repo.run_json("run")] == ["docs"]


def test_work_that_waits_only_for_a_deleted_consumer_is_out_of_the_queue_until_it_returns(repo):
    for name in ("impl", "docs"):
        repo.add_consumer(name)
    repo.commit({".charter/consumers/docs.yaml": None})
    (item,) = repo.edit_spec(p1="New.")["workItemIds"]
    repo.run_json("run")
    with api.Project(repo.root) as project, project.open_read() as context:
        assert list(iter_open_items(context)) == []
    assert (repo.list_work("--open"), repo.list_work()[0]["status"]) == ([], "done")
    repo.git("revert", "--no-edit", "HEAD~")
    assert repo.list_queued_ids() == [item]
    assert [request["consumerId"] for request in repo.run_json("run")] == ["docs"]


def test_a_delivery_counts_only_where_its_consumer_is(repo):
    repo.git("branch", "older")
    repo.add_consumer("impl")
    repo.git("switch", "older")
    repo.edit_spec(p1="New.")
    assert (get_matches(repo), repo.run_json("run")) == ({"auth": []}, [])
    repo.git("switch", "main")
    repo.git("merge", "older")
    assert [request["consumerId"] for request in repo.run_json("run")] == ["impl"]


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("name: A\nrunerCommand: x\n", 2, "Did you mean `runnerCommand`?"),
        ("command: x\n", 1, "Did you mean `runnerCommand`?"),
        ("budget: lots\n", 1, "valid integer"),
        ("name: A\ntimeout: 30\n", 2, "90s, 30m"),
        ("eventTypes: [spec.changed]\n", 1, "not an event type"),
        ("documentSelectors: [tags:api]\n", 1, "not a selector"),
        ("runnerCommand: make && make test\n", 1, "sh -c"),
        ("runnerCommand: echo 'open\n", 1, "quotes"),
        ("secrets: [KEY=value]\n", 1, "never values"),
        ("runnerConfig:\n  key: ghp_" + "a" * 36 + "\n", 1, "credential"),
        ("id: other\n", 1, "the file is named"),
        ("just words\n", 1, "key: value"),
    ],
)
def test_a_bad_file_gets_its_line_and_hint(repo, content, line, words):
    repo.write(FILE, content)
    error = repo.run_failing("run")
    assert error["message"].startswith(f"{FILE}:{line}: ")
    assert words in error["message"]


def test_a_consumer_misses_no_work_while_its_file_is_broken(repo):
    repo.add_consumer("impl")
    good = repo.read(FILE)
    repo.write(FILE, "runnerCommand: [\n")
    assert repo.edit_spec(p1="New.")["problems"][0]["path"] == FILE
    repo.write(FILE, good)
    assert len(repo.run_json("run")) == 1


@pytest.mark.parametrize("arguments", [["../escape"], ["impl", "--timeout", "soon"], ["impl", "--max-attempts", "0"]])
def test_a_refused_registration_writes_nothing(repo, arguments):
    tip = repo.get_ref_tip()
    assert repo.run_failing("consumer", "add", *arguments)["hint"]
    assert (repo.get_ref_tip(), repo.git("status", "--porcelain")) == (tip, "")


@pytest.mark.parametrize("job", ["implement", "test", "document", "review"])
def test_a_starter_is_one_command(repo, job):
    result = repo.run_json("consumer", "starter", job, "--command", "true")
    repo.commit({"spec/auth.md": build_spec(p1="New.")})
    assert repo.run_json("check")["ok"]
    (request,) = repo.run_json("run")
    assert repo.read(result["promptPath"]) in repo.get_prompt(request)
    assert "All caught up" in repo.run_text("status")
