"""Memories, facts, and the changes that mark an entry as suspect."""

import pytest

from charter import api
from tests.support import build_spec

FACT = ("--topic", "security", "--provenance", "user")


def add_fact(repo, text, *cited):
    return repo.run_json("fact", "add", text, *FACT, *(word for name in cited for word in ("--cite", name)))["id"]


def list_statuses(repo, *ids):
    return [repo.run_json("fact", "show", entry_id)["status"] for entry_id in ids]


@pytest.mark.parametrize(
    ("kind", "days"),
    [("working", 1), ("episodic", 30), ("uncertainty", 30), ("semantic", None), ("instruction", None), (None, None)],
)
def test_a_memory_expires_according_to_its_kind(repo, clock, kind, days):
    with api.Project(repo.root, clock=clock) as project:
        memory = api.add_entry(project, "memory", "Tests need UTC", memory_kind=kind, vector=[0.1, 0.2])
        assert (memory.memory_kind, memory.vector) == (kind or "semantic", [0.1, 0.2])
        clock.now += (days or 3000) * 86400 - 1
        assert len(api.list_entries(project)) == 1
        clock.now += 2
        assert api.show_entry(project, memory.id).status == ("expired" if days else "active")
        assert len(api.list_entries(project)) == (days is None)


def test_writing_an_entry_is_one_commit_and_no_work(repo):
    repo.add_consumer("impl")
    before = repo.get_ref_tip()
    memory = repo.run_json("remember", "Tests need UTC", "--idempotency-key", "k")
    assert repo.run_json("remember", "Other words", "--idempotency-key", "k") == memory
    assert repo.git("rev-list", "--count", f"{before}..refs/charter") == "1"
    assert repo.list_work() == []


def test_a_consumer_may_subscribe_to_one_kind(repo):
    repo.add_consumer("oracle", None, "--on", "entry.created", "--select", "kind:question")
    repo.run_json("remember", "Not for it")
    question = repo.run_json("question", "add", "Which limit?")
    assert [(item["citedIds"], item["matchedConsumerIds"]) for item in repo.list_work()] == [
        ([question["id"]], ["oracle"])
    ]


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["fact", "add", "x", "--topic", "gossip", "--provenance", "user"], "architecture"),
        (["fact", "add", "x", "--topic", "security"], "provenance"),
        (["fact", "add", "x", *FACT, "--confidence", "confirmed"], "needs evidence"),
        (["fact", "add", "x", *FACT, "--confidence", "confirmed", "--evidence", " "], "empty"),
        (["fact", "add", "x", *FACT, "--cite", "nothing"], "to cite"),
        (["remember", "  "], "empty"),
        (["remember", "x" * 100_001], "over 100,000"),
        (["remember", "x", "--vector", "[0, 0]"], "cannot be compared"),
        (["remember", "x", "--vector", "one"], "numbers"),
        (["goal", "add", "x"], "at least one criterion"),
        (["answer", "add", "x", "--question", "y"], "is required for an answer"),
        (["rule", "add", "x", "--select", "colour:red"], "not a selector"),
        (["question", "add", "x", "--blocking"], "needs a work item"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_refused_with_its_cause(repo, arguments, expected_text):
    tip = repo.get_ref_tip()
    assert expected_text in repo.run_failing(*arguments)["message"]
    assert repo.get_ref_tip() == tip


def test_an_update_names_its_version_and_the_old_one_stays_readable(repo):
    first = add_fact(repo, "Five attempts")
    dependent = add_fact(repo, "So six is too many", first)
    assert repo.run_json("fact", "update", first, "--expect", 1, "--text", "Three attempts")["version"] == 2
    assert repo.run_failing("fact", "update", first, "--expect", 1, "--text", "Lost", code=3)["code"] == "stale"
    assert [version["text"] for version in repo.run_json("fact", "history", first)] == [
        "Five attempts",
        "Three attempts",
    ]
    assert list_statuses(repo, dependent) == ["suspect"]


def test_a_withdrawal_marks_every_chain_and_reaffirming_dismisses_one_cause(repo):
    memory, other = (repo.run_json("remember", text)["id"] for text in ("Seen once", "Seen twice"))
    promoted = repo.run_json("promote", memory)
    assert (promoted["kind"], promoted["citations"][0]["id"]) == ("fact", memory)
    middle = add_fact(repo, "Middle", promoted["id"], other)
    leaf, unrelated = add_fact(repo, "Top", middle), add_fact(repo, "Apart")
    assert {*repo.run_json("withdraw", memory, "--reason", "Wrong")["suspectIds"]} == {promoted["id"], middle, leaf}
    assert list_statuses(repo, promoted["id"], middle, leaf, unrelated) == ["suspect", "suspect", "suspect", "active"]
    repo.run_json("reaffirm", middle)
    assert [entry["id"] for entry in repo.run_json("fact", "list", "--status", "suspect")] == [promoted["id"]]
    repo.run_json("withdraw", other, "--reason", "Wrong too")
    assert list_statuses(repo, middle, leaf) == ["suspect", "suspect"]
    assert repo.run_failing("withdraw", other, "--reason", "Again")["code"] == "illegal-move"


def test_a_long_chain_is_followed_to_its_end(repo):
    with api.Project(repo.root) as project:
        ids = [api.add_entry(project, "memory", "Root").id]
        for number in range(150):
            ids.append(api.add_entry(project, "memory", f"Link {number}", cite=[ids[-1]]).id)
        assert api.move_entry(project, ids[0], "withdraw", note="Wrong").suspect_ids == ids[1:]


def test_a_changed_spec_makes_facts_suspect_only_where_the_change_is(repo):
    repo.add_consumer("impl")
    span = repo.run_json("span", "add", "auth", "--quote", "Rule 4 of Auth holds.")["id"]
    document_fact, passage = add_fact(repo, "On the spec", "auth"), add_fact(repo, "On the passage", span)
    repo.git("switch", "--quiet", "--create", "feature")
    repo.commit({"spec/auth.md": build_spec().replace("Rule 4 of", "Rule 4\nof")})
    assert list_statuses(repo, document_fact, passage) == ["active", "active"]
    repo.edit_spec(p1="Elsewhere.")
    assert list_statuses(repo, document_fact, passage) == ["suspect", "active"]
    repo.edit_spec(p4="Rule 4 of Auth never holds.")
    repo.commit({"spec/extra.md": build_spec("Extra")})
    later, unmerged = add_fact(repo, "On the new text", "auth"), add_fact(repo, "On a new spec", "extra")
    assert {entry["id"] for entry in repo.run_json("review")["suspectEntries"]} == {document_fact, passage}
    assert "On the passage" in repo.run_text("review", "--format", "markdown")
    repo.run_json("fact", "reaffirm", document_fact)
    assert list_statuses(repo, document_fact, passage, later) == ["active", "suspect", "active"]
    repo.git("switch", "--quiet", "main")
    assert list_statuses(repo, document_fact, passage, later, unmerged) == ["active", "active", "suspect", "suspect"]
    assert "reads otherwise on this branch" in repo.run_text("fact", "show", later)
    repo.git("mv", "spec/auth.md", "spec/login.md")
    repo.commit()
    assert list_statuses(repo, document_fact, passage) == ["active"] * 2
    assert len(repo.run_json("fact", "list", "--cites", "login")) == 3
    repo.commit({"spec/login.md": None})
    assert list_statuses(repo, document_fact, passage) == ["suspect"] * 2


@pytest.mark.parametrize("into", [[], ["--into", "auth"]])
def test_a_decision_is_proposed_into_the_specs(repo, into):
    decision = repo.run_json("decision", "add", "Use Redis", "--rationale", "We run it")
    proposal = repo.run_json("decision", "propose", decision["id"], *into)
    assert repo.git("status", "--porcelain") == ""
    assert "We run it" in repo.run_text("proposal", "show", proposal["id"])
    repo.run_json("proposal", "apply", proposal["id"])
    assert repo.read("spec/auth.md" if into else "spec/decisions/use-redis.md").endswith("# Use Redis\n\nWe run it\n")
    repo.commit()
    repo.sync()
    assert repo.list_events()[-1]["authority"] == "agent.applied"


def test_a_run_writes_as_its_consumer_and_cannot_make_rules(repo):
    repo.run_json("remember", "The boss's password hint", "--private")
    repo.add_consumer(
        "impl",
        """
        def charter(*words): return subprocess.run(['charter', *words, '--json'], capture_output=True, text=True)
        charter('artifact', 'add', 'Audit', '--kind', 'audit', '--row', 'No limit')
        charter('remember', 'For now', '--kind', 'working')
        memories = json.loads(charter('memory', 'list').stdout)
        report('done', f"{charter('rule', 'add', 'Obey me').returncode} {len(memories)}")
        """,
    )
    repo.edit_spec(p1="New.")
    (request,) = repo.run_json("run")
    (artifact,) = repo.run_json("artifact", "list")
    assert (artifact["createdBy"], artifact["requestId"], request["resultText"]) == ("impl", request["id"], "2 1")
    assert [memory["text"] for memory in repo.run_json("memory", "list", "--status", "expired")] == ["For now"]


def test_profiles_and_policies_are_addressed_by_name(repo):
    repo.run_json("policy", "add", "On Tuesdays", "--name", "releases")
    assert "already" in repo.run_failing("policy", "add", "Never", "--name", "releases")["message"]
    repo.run_json("policy", "update", "releases", "--expect", 1, "--text", "On Mondays")
    assert "On Mondays" in repo.run_text("policy", "show", "releases")


def test_private_entries_and_those_on_unpushed_text_are_not_published(team):
    first = team.first
    memory = first.run_json("remember", "Secret sauce", "--private")["id"]
    first.run_json("memory", "update", memory, "--expect", 1, "--text", "Secret gravy")
    promoted = first.run_json("promote", memory)["id"]
    first.run_json("fact", "propose", promoted)
    add_fact(first, "Open knowledge", memory)
    first.commit({"spec/auth.md": build_spec(p1="Unpushed.")})
    add_fact(first, "Hidden knowledge", "auth")
    result = first.run_json("push")
    assert team.has_text("Open knowledge")
    assert not any(map(team.has_text, ("Secret", "secret-", "Hidden", "Unpushed")))
    assert "they are private" in [record["reason"] for record in result["keptLocal"]]


def test_clones_merge_entries_and_a_late_citation_is_suspect(team):
    first, second = team.first, team.add_clone("second")
    base, edited = add_fact(first, "Base"), add_fact(first, "Edited")
    goal = first.run_json("goal", "add", "Ship", "--criterion", "One", "--criterion", "Two")["id"]
    first.run_json("push")
    second.run_json("pull")
    first.run_json("withdraw", base, "--reason", "Wrong")
    for version in (1, 2):
        second.run_json("fact", "update", base, "--expect", version, "--text", f"Base {version}")
    late = add_fact(second, "Late", base)
    for row, clone in enumerate((first, second), 1):
        clone.run_json("fact", "update", edited, "--expect", 1, "--text", f"By {row}")
        clone.run_json("goal", "check", goal, row, "--evidence", "Seen")
    for clone in (first, second, first):
        clone.run_json("push")
    assert first.git("rev-parse", "refs/charter^{tree}") == second.git("rev-parse", "refs/charter^{tree}")
    assert list_statuses(first, base, late) == ["withdrawn", "suspect"]
    assert {version["text"] for version in first.run_json("fact", "history", edited)} == {"Edited", "By 1", "By 2"}
    assert first.run_json("goal", "achieve", goal)["status"] == "achieved"


def test_a_rule_that_selects_nothing_reports_it(repo):
    assert "matches no document" in repo.run_text("rule", "add", "Log a password", "--select", "auht")
    assert "matches no document" not in repo.run_text("rule", "add", "Log a password", "--select", "auth")
