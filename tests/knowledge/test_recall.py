"""Recall, its index, witnesses and kept answers."""

import json
import os
import random
import sqlite3
import subprocess
import sys

import pytest

from charter import api
from charter.knowledge.search import recall
from charter.knowledge.sections import MAX_SECTION_CHARACTERS, split_sections
from tests.support import Repo, build_spec

FACT = ("--topic", "security", "--provenance", "user")
INDEX = ".git/charter/search.sqlite3"
MANUAL = """\
---
title: Accounts
description: zeppelin
---
# Accounts

## Lockout

Five failures lock an account.

## Cookies

Cookies last an hour.
"""


def add_memory(repo, text, *options):
    return repo.run_json("remember", text, *options)["id"]


def add_fact(repo, text, *options):
    return repo.run_json("fact", "add", text, *FACT, *options)["id"]


def recall_hits(repo, query, *options):
    return repo.run_json("recall", query, *options)["hits"]


def recall_ids(repo, query, *options):
    return [hit["id"] for hit in recall_hits(repo, query, *options)]


def keep_answer(repo, *options):
    return repo.run_json("answer", "add", "In Redis", "--question", "Where are sessions?", "--keep", "1d", *options)[
        "id"
    ]


def find_reused_answer(repo, question="Where are sessions?", *options):
    answer = repo.run_json("answer", "find", question, *options)["answer"]
    return answer and answer["id"]


def test_entries_and_sections_are_ranked_together(repo):
    repo.commit({"spec/accounts.md": MANUAL})
    existing = add_fact(repo, "Support can unlock a locked account")
    section, entry = recall_hits(repo, "How many failures until accounts are locked?")[:2]
    assert (section["id"], section["heading"], section["line"]) == ("accounts", "Accounts > Lockout", 7)
    assert section["text"] == "## Lockout\n\nFive failures lock an account."
    assert section["versionId"] == repo.get_blob_id("spec/accounts.md")
    assert (entry["id"], entry["kind"]) == (existing, "fact")
    assert recall_hits(repo, "zeppelin") == []
    assert "spec/accounts.md:7" in repo.run_text("recall", "failures")


def test_a_long_section_is_split_without_loss():
    paragraphs = [f"Paragraph {number} " + "word " * 90 + "end" for number in range(20)]
    text = "# Long\n\n" + "\n\n".join(paragraphs) + "\n\n" + "x" * 5000
    sections = split_sections(text)
    assert max(len(section.text) for section in sections) <= MAX_SECTION_CHARACTERS
    assert "".join("".join(section.text for section in sections).split()) == "".join(text.split())
    assert all(section.text.split("\n")[0] in text.split("\n")[section.line - 1] for section in sections)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Call parseHTTPHeader first", "http header"),
        ("Set max_retry_count to 3", "maxRetryCount"),
        ("Set maxRetryCount to 3", "maxretrycount"),
        ("See charter/store/index.py", "index.py"),
        ("用户登录失败五次后锁定", "登录"),
        ("用户登录失败五次后锁定", "锁"),
        ("セッションはRedisに保存する", "セッション"),
        ("セッションはRedisに保存する", "redis"),
        ("비밀번호를 기록하지 않는다", "비밀번호"),
        ("पासवर्ड कभी न लिखें", "पासवर्ड"),
        ("Пароль хранится в хеше", "ПАРОЛЬ"),
        ("The café is naïve", "cafe"),
        ("The job was running", "runs"),
        ("To be or not to be", "not to be"),
    ],
)
def test_words_are_found_as_people_write_them(repo, text, query):
    expected_id = add_fact(repo, text)
    add_fact(repo, "Something unrelated")
    assert recall_ids(repo, query, "--kind", "fact") == [expected_id]


def test_nothing_in_a_query_is_syntax(repo):
    expected_id = add_fact(repo, "Redis is near")
    for query in ('"redis', "redis NOT redis", "NEAR(redis", "own:redis*", "^redis AND", "redis'); --", "{redis}\0"):
        assert recall_ids(repo, query) == [expected_id]
    assert recall_ids(repo, '"* () _') == recall_ids(repo, "red*") == []


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["recall", " "], "empty"),
        (["recall", "caf\udce9"], "UTF-8"),
        (["recall", "x", "--kind", "gossip"], "not a valid kind"),
        (["recall", "x", "--topic", "gossip"], "not a valid topic"),
        (["recall", "x", "--document", "nothing"], "no document"),
        (["recall", "x", "--vector", "[0]"], "cannot be compared"),
        (["recall", "x", "--vector", "[1]", "--semantic"], "two models"),
        (["witness", "show", "abc"], "no witness"),
        (["answer", "find", "x", "--similarity", "0.9"], "needs the question's vector"),
        (["answer", "find", "x", "--vector", "[1]", "--similarity", "2"], "out of range"),
        (["brief", "--budget", "10"], "No brief fits"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_input_is_refused(repo, arguments, expected_text):
    assert expected_text in repo.run_failing(*arguments)["message"]


def test_filters_and_the_budget(repo):
    cited, other = add_fact(repo, "A rule on tokens", "--cite", "auth"), add_fact(repo, "Another rule")
    memory = add_memory(repo, "A rule of thumb", "--as", "ada")
    assert {*recall_ids(repo, "rule")} == {cited, other, memory, "auth"}
    assert {*recall_ids(repo, "rule", "--kind", "memory", "--kind", "spec")} == {memory, "auth"}
    assert {*recall_ids(repo, "rule", "--topic", "security")} == {cited, other}
    assert {*recall_ids(repo, "rule", "--document", "auth")} == {cited, "auth"}
    assert recall_ids(repo, "rule", "--by", "ada") == [memory]
    assert len(recall_ids(repo, "rule", "--limit", 2)) == 2
    truncated = repo.run_json("recall", "rule", "--budget", 50)
    assert ({hit["id"] for hit in truncated["hits"]}, truncated["omitted"]) == ({cited, other, memory}, 1)


def test_inactive_entries_are_omitted_and_suspect_entries_are_marked(repo, clock):
    basis = add_memory(repo, "Redis basis")
    dependent = add_fact(repo, "Redis fact", "--cite", basis)
    goal = repo.run_json("goal", "add", "Redis goal", "--criterion", "Done", "--cite", basis)["id"]
    old = repo.run_json("decision", "add", "Redis decision")["id"]
    add_memory(repo, "Redis for an hour", "--keep", "1h")
    assert len(recall_hits(repo, "redis")) == 5
    repo.run_json("withdraw", basis, "--reason", "Wrong")
    repo.run_json("decision", "supersede", old, "Postgres")
    clock.now += 7200
    with api.Project(repo.root, clock=clock) as project:
        assert {hit.id: hit.status for hit in api.recall(project, "redis").hits} == {
            dependent: "suspect",
            goal: "suspect",
        }


def test_a_memory_is_found_by_its_neighbours_unless_they_are_private_withdrawn_or_far(repo, clock):
    question = add_memory(repo, "How long have you been married?")
    secret = add_memory(repo, "The code is swordfish", "--private")
    reply = add_memory(repo, "Five years already")
    assert recall_ids(repo, "married") == [question, reply]
    assert recall_ids(repo, "swordfish") == [secret]
    clock.now += 86400
    with api.Project(repo.root, clock=clock) as project:
        api.add_entry(project, "memory", "Another day")
    assert recall_ids(repo, "years") == [reply, question]
    repo.run_json("withdraw", question, "--reason", "Wrong")
    assert recall_ids(repo, "married") == []


def test_a_run_recalls_no_private_entry_but_its_own(repo):
    add_memory(repo, "Swordfish of the user", "--private")
    witness = repo.run_json("recall", "swordfish", "--witness")["witnessId"]
    agent = f"""
        def charter(*words):
            return subprocess.run([{sys.executable!r}, "-m", "charter", *words, "--json"], capture_output=True).stdout
        charter("remember", "Swordfish of the agent", "--private")
        seen = charter("recall", "swordfish") + charter("witness", "list") + charter("witness", "show", "{witness}")
        report("done", seen.decode())
    """
    repo.add_consumer("impl", agent)
    repo.edit_spec(p1="New.")
    (request,) = repo.run_json("run")
    assert "of the agent" in request["resultText"]
    assert "of the user" not in request["resultText"]


def test_each_branch_and_work_tree_recalls_its_own_specs(repo):
    repo.git("worktree", "add", "--quiet", "-b", "side", "../side")
    side = Repo(repo.root.parent / "side")
    side.commit({"spec/auth.md": build_spec(p1="Passkeys only.")})
    for _ in range(2):
        assert (recall_ids(side, "passkeys"), recall_ids(repo, "passkeys")) == (["auth"], [])
    repo.git("merge", "--quiet", "side")
    repo.git("worktree", "remove", "--force", "../side")
    assert recall_ids(repo, "passkeys") == ["auth"]
    repo.commit({"spec/auth.md": None})
    assert recall_ids(repo, "passkeys") == []


def test_only_recall_touches_the_search_index(repo):
    add_memory(repo, "Redis")
    for arguments in (["remember", "x"], ["sync"], ["status"], ["memory", "list"], ["answer", "list"]):
        command = [sys.executable, "-X", "importtime", "-m", "charter", *arguments]
        report = subprocess.run(command, cwd=repo.root, capture_output=True, text=True, check=True).stderr
        assert "knowledge.search" not in report
    assert not repo.has_path(INDEX)
    tip = repo.get_ref_tip()
    _, report = repo.spawn_cli("recall", "redis", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).communicate()
    assert "knowledge.search" in report
    assert not any(name in report for name in ("huggingface", "onnxruntime", "numpy"))
    assert repo.get_ref_tip() == tip


@pytest.mark.parametrize(
    "corruption", ["delete", "garbage", "halve", "DROP TABLE memories", "UPDATE meta SET value = 0"]
)
def test_a_corrupt_index_is_rebuilt(repo, corruption):
    add_memory(repo, "Redis")
    before, file = recall_hits(repo, "redis rule"), repo.root / INDEX
    if corruption == "delete":
        file.unlink()
    elif corruption in ("garbage", "halve"):
        file.write_bytes(
            b"nonsense" * 999 if corruption == "garbage" else file.read_bytes()[: file.stat().st_size // 2]
        )
    else:
        db = sqlite3.connect(file, isolation_level=None)
        db.execute(corruption)
        db.close()
    assert recall_hits(repo, "redis rule") == before


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_rewound_ref_is_followed(repo, is_pruned):
    retained = add_fact(repo, "Redis first")
    tip = repo.get_ref_tip()
    add_fact(repo, "Redis second")
    repo.run_json("withdraw", retained, "--reason", "Wrong")
    assert retained not in recall_ids(repo, "redis")
    repo.git("update-ref", "refs/charter", tip)
    if is_pruned:
        repo.git("reflog", "expire", "--expire=now", "--all")
        repo.git("gc", "--quiet", "--prune=now")
    assert recall_ids(repo, "redis") == [retained]


def test_a_read_only_repository_is_searched_in_memory(repo, monkeypatch):
    expected_id = add_memory(repo, "Redis")
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    assert {*recall_ids(repo, "redis rule")} == {expected_id, "auth"}
    assert not list(repo.root.glob(".git/charter/search*"))


def test_processes_may_write_and_recall_at_once(repo):
    commands = [[verb, f"Redis {number}"] for number in range(3) for verb in ("remember", "recall")]
    processes = [repo.spawn_cli(*command) for command in commands]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [("", 0)] * 6
    assert len(recall_hits(repo, "redis")) == 3


def test_an_incremental_update_equals_a_rebuild(repo):
    rng, words, live = random.Random(1), [f"w{number}" for number in range(12)], []
    with api.Project(repo.root) as project:
        for _ in range(80):
            text, sample = " ".join(rng.choices(words, k=rng.randint(1, 6))), rng.random()
            if sample < 0.6 or not live:
                live.append(api.add_entry(project, "memory", text, private=sample < 0.15))
            elif sample < 0.8:
                old = live.pop(rng.randrange(len(live)))
                live.append(api.update_entry(project, old.id, expect=old.version_id, text=text))
            else:
                api.move_entry(project, live.pop(rng.randrange(len(live))).id, "withdraw", note="Wrong")
            if rng.random() < 0.5:
                api.recall(project, text)
        incremental_results = [api.recall(project, word, limit=100) for word in words]
        (repo.root / INDEX).unlink()
        assert [api.recall(project, word, limit=100) for word in words] == incremental_results
        assert all(result.hits for result in incremental_results)


def test_common_words_and_hidden_hits_do_not_hide_the_rest(repo, monkeypatch):
    monkeypatch.setattr(recall, "MIN_DEPTH", 1)
    with api.Project(repo.root) as project:
        both = api.add_entry(project, "memory", "alpha beta")
        project.session_id = api.start_session(project, agent="ada").id
        for number in range(110):
            api.add_entry(project, "memory", ["alpha one", "beta two"][number % 2], memory_kind="working")
        assert [hit.id for hit in api.recall(project, "alpha beta", limit=1).hits] == [both.id]
        api.end_session(project, project.session_id)
        assert [hit.id for hit in api.recall(project, "alpha", limit=1).hits] == [both.id]


def test_caller_supplied_vectors_affect_the_ranking(repo):
    both = add_fact(repo, "The cache is warm today", "--vector", "[2, 0.4]")
    words, near = add_fact(repo, "The cache", "--vector", "[0, 1]"), add_fact(repo, "Redis", "--vector", "[1, 0.3]")
    add_fact(repo, "Another model's", "--vector", "[1, 0, 0]")
    assert recall_ids(repo, "cache") == [words, both]
    assert recall_ids(repo, "cache", "--vector", "[1, 0]") == [both, words, near]
    assert recall_ids(repo, "", "--vector", "[1, 0]") == [both, near]


def test_semantic_recall_finds_other_words(repo, monkeypatch):
    pytest.importorskip("onnxruntime")
    expected_id = add_fact(repo, "The automobile needs new tyres")
    add_fact(repo, "Invoices go out monthly")
    _, out, _ = repo.run_cli("recall", "car wheels", "--semantic", "--json")
    if json.loads(out).get("error", {}).get("code") == "model":
        pytest.skip("the model cannot be downloaded")
    assert json.loads(out)["hits"][0]["id"] == expected_id
    assert recall_ids(repo, "car wheels") == []
    repo.run_json("fact", "update", expected_id, "--expect", 1, "--text", "Bake the bread slowly")
    assert recall_ids(repo, "oven loaf", "--semantic")[0] == expected_id
    monkeypatch.setenv("CHARTER_SEMANTIC_MODEL", str(repo.root))
    assert repo.run_failing("recall", "car", "--semantic", code=4)["code"] == "model"


def test_semantic_recall_names_its_extra(repo, monkeypatch):
    monkeypatch.delitem(sys.modules, "charter.knowledge.search.model", raising=False)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert "`semantic`" in repo.run_failing("recall", "car", "--semantic", code=4)["message"]


def test_a_witness_shows_the_saved_recall_and_the_current_state(repo):
    repo.commit({"spec/accounts.md": MANUAL})
    edited, withdrawn, same = (add_fact(repo, f"Lock {word}") for word in ("one", "two", "three"))
    recalled = repo.run_json("recall", "lock cookies", "--witness", "--idempotency-key", "k")
    repo.run_json("fact", "update", edited, "--expect", 1, "--text", "Reworded")
    repo.run_json("withdraw", withdrawn, "--reason", "Wrong")
    repo.commit({"spec/accounts.md": MANUAL.replace("Five", "Three")})
    assert repo.run_json("recall", "lock cookies", "--witness", "--idempotency-key", "k") == recalled
    witness = repo.run_json("witness", "show", recalled["witnessId"][:8])
    assert witness["hits"] == recalled["hits"]
    assert {
        (current["id"], current["status"], current["changed"], current["text"]) for current in witness["current"]
    } == {
        (edited, "active", True, "Reworded"),
        (withdrawn, "withdrawn", True, "Lock two"),
        (same, "active", False, "Lock three"),
        ("accounts", "active", True, "## Lockout\n\nThree failures lock an account."),
        ("accounts", "active", False, "## Cookies\n\nCookies last an hour."),
    }
    assert all(word in repo.run_text("witness", "show", witness["id"]) for word in ("Five failures", "Three failures"))
    repo.commit({"spec/accounts.md": None})
    assert "gone" in repo.run_text("witness", "show", witness["id"])
    assert [listed["id"] for listed in repo.run_json("witness", "list")] == [witness["id"]]


def test_a_witness_of_private_or_unpushed_text_is_not_published(team):
    first = team.first
    add_memory(first, "Swordfish is private", "--private")
    add_fact(first, "Redis is shared")
    first.edit_spec(p1="Marlin is unpushed.")
    add_fact(first, "Tuna rests on it", "--cite", "auth")
    retained = {
        word: first.run_json("recall", word, "--witness")["witnessId"]
        for word in ("swordfish", "marlin", "tuna", "redis")
    }
    first.run_json("push")
    assert not any(map(team.has_text, ("wordfish", "arlin", "Tuna", "tuna")))
    other = team.add_clone("other")
    assert [listed["id"] for listed in other.run_json("witness", "list")] == [retained["redis"]]
    first.git("push", "--quiet")
    first.run_json("push")
    other.run_json("pull")
    assert [listed["query"] for listed in other.run_json("witness", "list")] == ["marlin", "tuna", "redis"]
    assert not team.has_text("wordfish")


def test_an_answer_is_reused_on_the_same_question_until_it_expires(repo, clock):
    keep_answer(repo)
    newest = keep_answer(repo)
    assert find_reused_answer(repo, " where  are SESSIONS ") == newest
    assert find_reused_answer(repo, "Where are sessions not?") is None
    assert "In Redis" in repo.run_text("answer", "find", "Where are sessions?")
    clock.now += 2 * 86400
    with api.Project(repo.root, clock=clock) as project:
        assert api.find_answer(project, "Where are sessions?").answer is None


def test_a_similar_question_counts_only_above_the_named_similarity(repo):
    answer = keep_answer(repo, "--vector", "[3, 4]")
    assert find_reused_answer(repo, "Other", "--vector", "[3, 4]") is None
    assert find_reused_answer(repo, "Other", "--vector", "[3, 4]", "--similarity", 1) == answer
    assert find_reused_answer(repo, "Other", "--vector", "[4, 3]", "--similarity", 0.95) == answer
    assert find_reused_answer(repo, "Other", "--vector", "[4, 3]", "--similarity", 0.97) is None


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_an_answer_is_not_reused_after_a_change_even_if_reaffirmed_in_between(repo, depth):
    chain = ["auth"]
    for number in range(depth):
        chain.append(add_fact(repo, f"Link {number}", "--cite", chain[-1]))
    answer = keep_answer(repo, "--cite", chain[-1])
    assert find_reused_answer(repo) == answer
    repo.edit_spec(p1="Sessions move to Postgres.")
    assert find_reused_answer(repo) is None
    if depth:
        repo.run_json("reaffirm", chain[1])
    assert find_reused_answer(repo) is None
    assert [hit["status"] for hit in recall_hits(repo, "redis")] == ["suspect"]
    fresh = keep_answer(repo, "--cite", chain[-1])
    assert find_reused_answer(repo) == fresh


def test_an_answer_is_not_reused_after_an_earlier_change_arrives_from_another_clone(team):
    local, other = team.first, team.add_clone("there")
    remote_fact = add_fact(local, "Sessions live in Redis")
    near = add_fact(local, "So they are lost with it", "--cite", remote_fact)
    local.run_json("push")
    other.run_json("pull")
    other.run_json("fact", "update", remote_fact, "--expect", 1, "--text", "Sessions live in Postgres")
    other.run_json("reaffirm", near)
    other.run_json("push")
    answer = keep_answer(local, "--cite", add_fact(local, "So users must log in again", "--cite", near))
    assert find_reused_answer(local) == answer
    local.run_json("pull")
    assert find_reused_answer(local) is None


def test_an_answer_follows_its_passage_and_its_branch(repo):
    span = repo.run_json("span", "add", "auth", "--quote", "Rule 3 of Auth holds.")["id"]
    answer = keep_answer(repo, "--cite", span)
    repo.edit_spec(p9="Elsewhere.")
    assert find_reused_answer(repo) == answer
    repo.git("switch", "--quiet", "--create", "side")
    repo.edit_spec(p3="Rule 3 of Auth never holds.")
    assert find_reused_answer(repo) is None
    later = keep_answer(repo, "--cite", "auth")
    assert find_reused_answer(repo) == later
    repo.git("switch", "--quiet", "main")
    assert find_reused_answer(repo) == answer
