"""Sharing and commenting against a real forge, over HTTP with tokens."""

import json

import pytest

from charter.forge import github, gitlab
from charter.records.project import REVIEW_MARKER
from tests.forge.gitea import OWNER, VISITOR
from tests.forge.pipelines import CiRunner, load_yaml, run_github_job, run_gitlab_job
from tests.support import Repo, build_spec, wait_until


class HostedTeam:
    """The team, moved to a repository on Gitea."""

    def __init__(self, gitea, team, *, private=True):
        self.name = team.remote.root.parent.name
        self.url = gitea.create_repository(self.name, private=private)
        self.first = team.first
        self.first.git("remote", "set-url", "origin", self.url)
        self.first.git("push", "origin", "main")
        self.first.run_json("push")

    def add_clone(self, name):
        self.first.git("clone", "--quiet", self.url, f"../{name}")
        clone = Repo(self.first.root.with_name(name))
        assert clone.run_json("init", "--no-hooks")["joined"]
        return clone


def test_push_and_pull(gitea, team):
    hosted = HostedTeam(gitea, team)
    first, second = hosted.first, hosted.add_clone("second")
    items = first.edit_spec(p1="New.")["workItemIds"]
    first.git("push")
    assert first.run_json("push")["sent"]
    second.git("pull")
    assert [request["workItemIds"] for request in second.run_json("run")] == [items]
    assert first.run_json("pull")["received"]
    assert first.list_work()[0]["resultText"] == "Summed up"


def test_a_race_for_one_claim_has_one_winner(gitea, team):
    hosted = HostedTeam(gitea, team)
    clones = [hosted.add_clone(f"clone-{number}") for number in range(4)]
    for _ in range(3):
        item = hosted.first.run_json("work", "add", "Task")["id"]
        hosted.first.run_json("push")
        racers = [clone.spawn_cli("work", "claim", item, "--as", clone.root.name, "--json") for clone in clones]
        answers = [json.loads(racer.communicate()[0]) for racer in racers]
        assert sorted(answer.get("error", {}).get("code", "won") for answer in answers) == ["conflict"] * 3 + ["won"]


def test_racing_workers_run_each_item_once(gitea, team):
    hosted = HostedTeam(gitea, team)
    hosted.first.write("../tasks.jsonl", '{"title": "Task", "for": "impl"}\n' * 12)
    items = hosted.first.run_json("work", "import", "../tasks.jsonl")["workItemIds"]
    hosted.first.run_json("push")
    clones = [hosted.add_clone(f"clone-{number}") for number in range(4)]
    workers = [clone.spawn_cli("run", "--json") for clone in clones]
    requests = [request for worker in workers for request in json.loads(worker.communicate()[0])]
    assert sorted(item for request in requests for item in request["workItemIds"]) == sorted(items)


def test_a_visitor_reads_and_cannot_claim(gitea, team):
    hosted = HostedTeam(gitea, team, private=False)
    item = hosted.first.run_json("work", "add", "Task")["id"]
    hosted.first.run_json("push")
    hosted.url = hosted.url.replace(f"{OWNER}:{gitea.tokens[OWNER]}", f"{VISITOR}:{gitea.tokens[VISITOR]}")
    visitor = hosted.add_clone("visitor")
    error = visitor.run_failing("work", "claim", item, "--as", VISITOR, code=4)
    assert (error["code"], visitor.list_queued_ids()) == ("push-refused", [item])
    assert gitea.tokens[VISITOR] not in error["message"]


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_the_workflows_log_in_with_a_token_that_is_never_on_disk(gitea, team, tmp_path, kind):
    hosted, token = HostedTeam(gitea, team), gitea.tokens[OWNER]
    hosted.first.run_json("ci", kind, "--workers", 1, "--install", ".")
    commit = hosted.first.commit({"spec/auth.md": build_spec(p1="New.")})
    hosted.first.git("push")
    context = {"github.token": token, "github.server_url": gitea.url}
    project = f"{gitea.url}/{OWNER}/{hosted.name}"
    for job in ("share", "work"):
        machine = CiRunner(tmp_path, hosted.url, commit)
        if kind == "github":
            run_github_job(load_yaml(hosted.first, github.WORKFLOW_PATH), job, machine, context)
        else:
            variables = {"CHARTER_FORGE_TOKEN": token, "CI_SERVER_URL": gitea.url, "CI_PROJECT_URL": project}
            run_gitlab_job(load_yaml(hosted.first, gitlab.WORKFLOW_PATH), f"charter-{job}", machine, variables)
        assert not machine.failed, machine.log
        files = (path for path in machine.directory.rglob("*") if path.is_file())
        assert [path for path in files if token.encode() in path.read_bytes()] == []
    assert "refs/heads/charter/impl-" in hosted.first.git("ls-remote", "origin")


def test_a_pull_requests_one_comment_is_created_and_then_updated(gitea, team, monkeypatch):
    hosted = HostedTeam(gitea, team, private=False)
    author, repository = hosted.first, f"{OWNER}/{hosted.name}"
    author.git("switch", "-c", "topic")
    author.edit_spec(p1="New.")
    author.git("push", "origin", "topic")
    # Gitea lists a pushed branch only after a background job.
    wait_until(lambda: "topic" in [branch["name"] for branch in gitea.call_api(f"/repos/{repository}/branches") or ()])
    number = gitea.call_api(f"/repos/{repository}/pulls", {"base": "main", "head": "topic", "title": "Edit"})["number"]
    thread = f"/repos/{repository}/issues/{number}/comments"
    visitors = gitea.call_api(thread, {"body": f"{REVIEW_MARKER}\nNot Charter's"}, VISITOR)["body"]
    job = {
        "GITEA_ACTIONS": "true",
        "GITHUB_API_URL": f"{gitea.url}/api/v1",
        "GITHUB_REPOSITORY": repository,
        "GITHUB_REF": f"refs/pull/{number}/head",
        "GITHUB_TOKEN": gitea.tokens[OWNER],
    }
    for name, value in job.items():
        monkeypatch.setenv(name, value)

    def review_and_comment(expected_code):
        code, markdown, _ = author.run_cli("review", "--format", "markdown", "--check")
        author.write("../review.md", markdown)
        action = author.run_json("ci", "comment", "../review.md")["action"]
        assert (code, [comment["body"] for comment in gitea.call_api(thread)]) == (
            expected_code,
            [visitors, markdown.strip()],
        )
        return action

    assert review_and_comment(1) == "created"
    author.run_json("run", "--commit")
    assert [review_and_comment(0), review_and_comment(0)] == ["updated", "unchanged"]
