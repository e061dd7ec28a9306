"""Parsing of valid, unusual and malformed spec files."""

import os

import pytest

from tests.support import build_spec


def sync_spec(repo, content, path="spec/doc.md"):
    repo.commit({path: content})
    problems = repo.sync()["problems"]
    return repo.run_json("doc", "show", path), problems


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Intro.\n\n# The title\n", {"id": "doc", "title": "The title", "frontmatter": {}}),
        ("No heading.\n", {"title": "doc"}),
        ("", {"title": "doc", "body": ""}),
        ("---\ncreated: 2021-03-04\n---\n", {"frontmatter": {"created": "2021-03-04"}}),
        ("---\ncreated: 2019-02-30\n---\n", {"frontmatter": {"created": "2019-02-30"}}),
        ("---\nid: 0032\n---\n", {"id": "0032"}),
        ("---\nid: 1.10\ntitle: no\n---\n", {"id": "1.10", "title": "no"}),
        ("---\ndepends_on: a\ntags: 7\n---\n", {"dependsOn": ["a"], "tags": ["7"]}),
        ("---\ndepends_on: a, b\ntags: x,y\n---\n", {"dependsOn": ["a", "b"], "tags": ["x", "y"]}),
        ("---\ndepends-on:\n  - a\n  - b\ntags:\n---\n", {"dependsOn": ["a", "b"], "tags": []}),
        ("---\ngoverns: src/*.{c,h}, lib/\n---\n", {"governs": ["src/*.{c,h}", "lib/"]}),
        ("```\n# code\n```\n\n<div>\n# html\n</div>\n\n# Real\n", {"title": "Real"}),
        ("Underlined\n===\n", {"title": "Underlined", "headings": [{"level": 1, "text": "Underlined", "line": 1}]}),
        ("---\nstatus: Active\nkind: ADR\n---\n", {"status": "active", "kind": "adr"}),
        ("---\r\nid: x\r\n---\r\n# T\r\n", {"id": "x", "title": "T", "body": "# T\n"}),
        ("\ufeff---\nid: x\n---\n# T\n", {"id": "x", "title": "T", "body": "# T\n"}),
        ("\n--- \nid: x\n---\n\n# T\n", {"id": "x", "body": "\n# T\n"}),
        ("---\nProse.\n\n---\nMore.\n", {"body": "---\nProse.\n\n---\nMore.\n"}),
        ("---\n# Title\n\nProse here.\n", {"title": "Title", "body": "---\n# Title\n\nProse here.\n"}),
        ("---\ncontent: kept\n---\nBody.\n", {"frontmatter": {"content": "kept"}, "body": "Body.\n"}),
        ("---\nbase: &b [x]\ntags: *b\n---\n", {"tags": ["x"]}),
        ("# 🔐 Keys\n", {"title": "🔐 Keys"}),
    ],
)
def test_a_file_reads_as_it_was_meant(repo, content, expected):
    document, problems = sync_spec(repo, content)
    assert {key: document[key] for key in expected} == expected
    assert problems == []


BOMB = "".join(f"k{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("---\nid: x\ntitle: Auth: tokens\n---\n", 3, "quotes"),
        ("---\nid: x\nauthor: @someone\n---\n", 3, "quotes"),
        ("---\nid: x\ntitle: `code`\n---\n", 3, "quotes"),
        ("---\nid: x\ntitle: A\ntitle: B\n---\n", 4, "repeated"),
        ("---\nid: x\ntags:\n\t- a\n---\n", 4, "tabs"),
        ("---\nid: x\ntags: {a: b}\n---\n", 3, "list"),
        ("---\nid: x\n\n# Title\n", 1, "not closed"),
        (b"---\nid: x\n---\nCaf\xe9\n", 4, "not UTF-8"),
        pytest.param("---\nid: x\nnote: " + "a" * 70_000 + "\n---\n", 1, "64 KB", id="large frontmatter"),
        pytest.param(f"---\nid: x\n{BOMB}---\n", 8, "aliases", id="alias bomb"),
        pytest.param("---\nid: x\ndeep: " + "[" * 30_000 + "\n---\n", 3, "nest", id="deep nesting"),
    ],
)
def test_a_broken_file_is_imported_with_its_line_and_hint(repo, content, line, words):
    document, (problem,) = sync_spec(repo, content)
    assert (problem["path"], problem["line"]) == ("spec/doc.md", line)
    assert words in problem["message"]
    assert document["id"] == "x"
    assert len(repo.list_queued_ids()) == 1


@pytest.mark.parametrize("content", ["--- id: a kind: b title: C --- # C Text.", "---\n\nid: a kind: b #\n\nText.\n"])
def test_frontmatter_that_ran_together_is_not_closed(repo, content):
    document, (problem,) = sync_spec(repo, content)
    assert "not closed" in problem["message"]
    assert (document["id"], document["body"]) == ("doc", content)


def test_utf16_is_named_as_the_cause(repo):
    _, (problem,) = sync_spec(repo, "# Title\n".encode("utf-16"))
    assert "not UTF-8" in problem["message"]


def test_a_spec_over_the_limit_is_a_problem_and_blocks_its_run(repo):
    repo.add_consumer("impl")
    _, (problem,) = sync_spec(repo, "x" * 6_000_000)
    assert "limit of 5 MB" in problem["message"]
    (request,) = repo.run_json("run", code=1)
    assert (request["status"], "5 MB" in request["resultText"]) == ("blocked", True)


def test_which_files_are_documents(repo):
    for path in ("a/README.MD", "b/README.md", "with space/größe.md", "run.md", "logo.png", "notes.txt"):
        repo.write(f"spec/{path}", f"Text of {path}\n")
    (repo.root / "spec/run.md").chmod(0o755)
    os.symlink("../README.md", repo.root / "spec/link.md")
    repo.commit()
    repo.sync()
    ids = [document["id"] for document in repo.run_json("doc", "list")]
    assert ids == ["a/README", "auth", "b/README", "run", "with space/größe"]
    (repo.root / "spec/run.md").chmod(0o644)
    repo.commit()
    assert repo.sync()["eventIds"] == []


def test_a_rename_that_changes_only_case(repo):
    repo.git("mv", "spec/auth.md", "spec/Auth.md")
    repo.commit()
    assert repo.sync()["workItemIds"] == []
    assert [document["id"] for document in repo.run_json("doc", "list")] == ["Auth"]


def test_two_files_with_one_id_are_both_kept(repo):
    repo.add_consumer("impl")
    sync_spec(repo, "---\nid: x\n---\n# First\n", "spec/z.md")
    _, (problem,) = sync_spec(repo, "---\nid: x\n---\n# Second\n", "spec/a.md")
    assert all(path in problem["message"] for path in ("spec/a.md", "spec/z.md"))
    assert repo.run_json("doc", "show", "x")["title"] == "First"
    assert [("+# First" in prompt, "+# Second" in prompt) for prompt in map(repo.get_prompt, repo.run_json("run"))] == [
        (True, False),
        (False, True),
    ]
    repo.commit({"spec/z.md": None})
    assert repo.sync()["problems"] == []
    assert repo.run_json("doc", "show", "x")["title"] == "Second"


def test_a_large_file_and_a_large_commit_are_ordinary(repo):
    repo.add_consumer("impl")
    files = {f"spec/many/{number}.md": build_spec(f"Doc {number}") for number in range(613)}
    repo.commit({**files, "spec/large.md": "A line of the largest spec.\n" * 6200})
    assert len(repo.sync()["workItemIds"]) == 614
    requests = repo.run_json("run")
    assert sum(len(request["workItemIds"]) for request in requests) == 614
    assert len(requests) < 5
    assert repo.list_queued_ids() == []


@pytest.mark.parametrize(
    ("content", "words"),
    [("name:\xa0A\nbudget: 5\n", "no-break space"), ("```yaml\nname: A\n```\n", "Markdown fence")],
)
def test_settings_pasted_from_a_page_are_refused_with_the_cause(repo, content, words):
    repo.write(".charter/consumers/impl.yaml", content)
    (problem,) = repo.run_json("check", code=1)["problems"]
    assert words in problem["message"]


def test_a_keyword_in_a_consumer_file_may_be_in_any_case(repo):
    repo.write(".charter/consumers/impl.yaml", "status: Paused\n")
    assert [consumer["status"] for consumer in repo.run_json("consumer", "list")] == ["paused"]


def test_an_import_of_a_json_array_reports_it(repo):
    repo.write("tasks.json", '[\n  {"title": "One"}\n]\n')
    assert "JSON array" in repo.run_failing("work", "import", "tasks.json")["message"]
