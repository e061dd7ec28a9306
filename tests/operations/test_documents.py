"""`doc`, `event` and `check`."""

import pytest

from tests.support import build_spec


def build_dependent_spec(*names):
    return f"---\ntitle: T\ndepends_on: [{', '.join(names)}]\n---\n"


def list_problems(result):
    return [(problem["path"], problem["line"]) for problem in result["problems"]]


def test_history_and_diff_between_any_versions(repo):
    first = repo.get_blob_id("spec/auth.md")
    repo.edit_spec(p1="One.")
    repo.edit_spec(p1="Two.")
    assert len(repo.run_json("doc", "history", "auth")) == 3
    assert "-One.\n+Two." in repo.run_text("doc", "diff", "auth")
    assert "-Rule 1 of Auth holds.\n+Two." in repo.run_text("doc", "diff", "auth", "--from", first[:7])
    assert repo.run_failing("doc", "diff", "auth", "--from", "zzz")["code"] == "not-found"


def test_a_deleted_document_keeps_its_history(repo):
    repo.commit({"spec/auth.md": None})
    repo.sync()
    assert [version["change"] for version in repo.run_json("doc", "history", "auth")] == ["deleted", "baseline"]
    assert "+++ /dev/null" in repo.run_text("doc", "diff", "auth")
    assert len(repo.run_json("event", "list", "--document", "auth")) == 1


def test_impact_follows_chains_and_survives_cycles(repo):
    repo.add_consumer("impl")
    repo.commit(
        {
            "spec/a.md": build_dependent_spec("auth", "b"),
            "spec/b.md": build_dependent_spec("a"),
            "spec/c.md": build_dependent_spec(),
        }
    )
    impact = repo.run_json("doc", "impact", "auth")
    assert [(dependent["id"], dependent["via"], dependent["distance"]) for dependent in impact["dependants"]] == [
        ("a", "auth", 1),
        ("b", "a", 2),
    ]
    assert impact["consumerIds"] == ["impl"]


def test_an_exact_id_wins_and_a_prefix_must_be_unique(repo):
    repo.commit({"spec/authz.md": build_spec("Authz")})
    assert repo.run_json("doc", "show", "auth")["id"] == "auth"
    assert repo.run_failing("doc", "show", "au")["hint"] == "Use one of: auth, authz"
    assert repo.run_failing("doc", "show", "nothing")["code"] == "not-found"


def test_check_finds_each_kind_of_problem_before_it_is_committed(repo):
    assert repo.run_json("check")["ok"]
    files = {
        "spec/broken.md": "---\ntitle: a: b\n---\n",
        "spec/dangling.md": build_dependent_spec("nothing"),
        "spec/loop1.md": build_dependent_spec("loop2"),
        "spec/loop2.md": build_dependent_spec("loop1"),
        "spec/twin.md": "---\nid: auth\n---\n",
        ".charter/consumers/bad.yaml": "name: Bad\nrunnerKind: robot\n",
    }
    for path, content in files.items():
        repo.write(path, content)
    assert list_problems(repo.run_json("check", code=1)) == [
        (".charter/consumers/bad.yaml", 2),
        ("spec/broken.md", 2),
        ("spec/dangling.md", 3),
        ("spec/loop1.md", 3),
        ("spec/twin.md", 2),
    ]
    assert [document["id"] for document in repo.run_json("doc", "list")] == ["auth"]


def test_a_staged_check_sees_only_what_is_staged(repo):
    repo.commit({"spec/old.md": "---\ntitle: a: b\n---\n", "spec/user.md": build_dependent_spec("auth")})
    repo.write("spec/new.md", "# Fine\n")
    repo.git("add", "spec/new.md")
    repo.git("rm", "--quiet", "spec/auth.md")
    repo.write("spec/new.md", "---\nbroken: a: b\n---\n")
    result = repo.run_json("check", "--staged")
    assert [warning["path"] for warning in result["warnings"]] == ["spec/user.md"]
    repo.git("add", "spec/new.md")
    assert list_problems(repo.run_json("check", "--staged", code=1)) == [("spec/new.md", 2)]


def test_check_needs_no_init(empty_repo):
    empty_repo.write("spec/a.md", build_dependent_spec("nothing"))
    assert list_problems(empty_repo.run_json("check", code=1)) == [("spec/a.md", 3)]


@pytest.mark.parametrize("config", ["roots: [../outside]\n", "root: spec\n", "limits:\n  maxRuns: many\n", "- a\n"])
def test_a_bad_config_is_a_problem_that_stops_only_runs(repo, config):
    repo.write(".charter/config.yaml", config)
    assert list_problems(repo.run_json("check", code=1)) == [(".charter/config.yaml", 1)]
    assert len(repo.edit_spec(p1="New.")["workItemIds"]) == 1
    assert repo.run_failing("run")["code"] == "bad-file"
