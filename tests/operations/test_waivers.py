"""Waiving several documents and consumers at once."""

import pytest

from charter import api
from tests.support import build_spec

DOCUMENTS = ("auth", "pay", "mail")
CONSUMERS = ("impl", "docs", "tests")


def build_specs(**lines):
    return {f"spec/{name}.md": f"---\ngoverns: src/{name}.py\n---\n{build_spec(name, **lines)}" for name in DOCUMENTS}


def get_waived_pairs(repo):
    return {
        (document["documentId"], consumer["consumerId"])
        for document in repo.run_json("review")["documents"]
        for consumer in document["consumers"]
        if consumer["state"] == "waived"
    }


@pytest.fixture
def feature_repo(repo):
    repo.commit(build_specs())
    repo.sync()
    for name in CONSUMERS:
        repo.add_consumer(name)
    repo.git("switch", "--quiet", "--create", "feature")
    return repo


@pytest.fixture
def edited_repo(feature_repo):
    feature_repo.commit(build_specs(p1="New."))
    feature_repo.sync()
    return feature_repo


def test_every_document_and_consumer_is_waived_in_one_commit(edited_repo):
    tip = edited_repo.get_ref_tip()
    options = "--document auth --document pay --document spec/auth.md --consumer impl --consumer docs --reason No"
    assert edited_repo.run_json("work", "waive", *options.split())["consumerIds"] == ["docs", "impl"]
    assert get_waived_pairs(edited_repo) == {("auth", "impl"), ("auth", "docs"), ("pay", "impl"), ("pay", "docs")}
    assert edited_repo.git("rev-list", "--count", f"{tip}..refs/charter") == "1"


@pytest.mark.parametrize("option", [("--document", "unknown"), ("--document", ""), ("--consumer", "")])
def test_one_invalid_name_waives_nothing(edited_repo, option):
    tip = edited_repo.get_ref_tip()
    edited_repo.run_failing("work", "waive", "--document", "auth", *option, "--reason", "No")
    assert edited_repo.get_ref_tip() == tip


def test_a_claim_on_the_second_document_waives_nothing(edited_repo):
    edited_repo.run_json("work", "claim", edited_repo.list_work("--document", "pay")[-1]["id"], "--as", "impl")
    edited_repo.run_failing("work", "waive", "--document", "auth", "--document", "pay", "--reason", "No", code=3)
    assert get_waived_pairs(edited_repo) == set()


def test_drift_is_waived_under_each_document(feature_repo):
    feature_repo.commit({f"src/{name}.py": "LIMIT = 1\n" for name in DOCUMENTS})
    result = feature_repo.run_json(
        "work", "waive", "--document", "auth", "--document", "pay", "--reason", "Refactoring"
    )
    assert result["paths"] == ["src/auth.py", "src/pay.py"]
    assert feature_repo.run_json("review")["unspecifiedChanges"] == [{"documentId": "mail", "paths": ["src/mail.py"]}]


def test_python_takes_one_name_or_a_list(edited_repo):
    with api.Project(edited_repo.root) as project:
        api.waive_work(project, document="auth", consumer="impl", reason="No")
        api.waive_work(project, document=["pay", "mail"], consumer=["docs"], reason="No")
    assert get_waived_pairs(edited_repo) == {("auth", "impl"), ("pay", "docs"), ("mail", "docs")}
