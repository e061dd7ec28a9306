"""`charter ci comment` against mocks of GitHub and GitLab."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from charter.forge import client, rate_limits
from charter.records.project import REVIEW_MARKER
from tests.forge.mock_forge import TOKEN, MockForge
from tests.support import Repo

EPOCH = 1_798_761_600


@pytest.fixture
def job_directory(tmp_path, forge, monkeypatch):
    """The working directory of a GitHub pull request job, with a review file and no repository."""
    for name, value in (forge.build_github_env() | {"GITHUB_TOKEN": TOKEN}).items():
        monkeypatch.setenv(name, value)
    directory = Repo(tmp_path)
    directory.write("review.md", f"{REVIEW_MARKER}\nFirst\n")
    return directory


@pytest.fixture
def sleep_delays(monkeypatch):
    """Give the client a fake clock that starts at 2027-01-01 00:00:00 UTC, and return the delays that it sleeps."""
    recorded_delays = []
    clock = SimpleNamespace(
        sleep=recorded_delays.append, monotonic=lambda: sum(recorded_delays), time=lambda: EPOCH + sum(recorded_delays)
    )
    for module in (client, rate_limits):
        monkeypatch.setattr(module, "time", clock)
    return recorded_delays


def post_comment(job, *options, code=0):
    answer = job.run_json("ci", "comment", "review.md", *options, code=code)
    return answer["error"] if code else answer["action"]


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_one_comment_is_kept_among_pages_of_other_users_comments(job_directory, forge, monkeypatch, kind):
    if kind == "gitlab":
        forge.login = "project_42_bot"
        for name, value in (forge.build_gitlab_env() | {"GITLAB_TOKEN": TOKEN}).items():
            monkeypatch.setenv(name, value)
    for login in ["visitor", None, "other[bot]"] * 70:
        forge.add_comment(login, f"{REVIEW_MARKER}\nNot Charter's")
    forge.add_comment(forge.login, f"Another tool's, which quotes {REVIEW_MARKER}")
    others = forge.list_bodies()
    assert [post_comment(job_directory), post_comment(job_directory)] == ["created", "unchanged"]
    job_directory.write("review.md", "Second, with no marker: ü")
    assert post_comment(job_directory) == "updated"
    assert forge.list_bodies() == [*others, f"{REVIEW_MARKER}\nSecond, with no marker: ü"]


def test_the_text_may_come_from_stdin_and_the_number_from_the_event(job_directory, forge, monkeypatch):
    job_directory.write("event.json", json.dumps({"pull_request": {"number": 7}}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(job_directory.root / "event.json"))
    monkeypatch.setenv("GITHUB_REF", "refs/heads/main")
    out, _ = job_directory.spawn_cli("ci", "comment", "-", stdin=subprocess.PIPE).communicate("Piped")
    assert (out, forge.list_bodies()) == ("The comment on #7 is created.\n", [f"{REVIEW_MARKER}\nPiped"])


def test_options_name_another_forge_which_is_not_given_this_ones_token(job_directory, forge, monkeypatch):
    forge.login = "project_42_bot"
    options = ("--api-url", f"{forge.url}/", "--repository", "team/app", "--number", "7")
    for other in ("gitlab", "gitea"):
        assert "no token" in post_comment(job_directory, "--forge", other, *options, code=2)["message"]
    monkeypatch.setenv("MINE", TOKEN)
    assert post_comment(job_directory, "--forge", "gitlab", *options, "--token-env", "MINE") == "created"


def test_no_line_is_a_quick_action_on_gitlab(job_directory, forge, monkeypatch):
    forge.login = "project_42_bot"
    for name, value in (forge.build_gitlab_env() | {"GITLAB_TOKEN": TOKEN}).items():
        monkeypatch.setenv(name, value)
    job_directory.write("review.md", "/merge\n// a/b")
    assert [post_comment(job_directory), post_comment(job_directory)] == ["created", "unchanged"]
    assert forge.list_bodies() == [f"{REVIEW_MARKER}\n /merge\n// a/b"]


def test_an_apps_token_is_told_to_name_its_account(job_directory, forge):
    forge.login = "reviewer[bot]"
    assert "--author reviewer[bot]" in job_directory.run_text("ci", "comment", "review.md")
    assert post_comment(job_directory, "--author", "Reviewer[bot]") == "unchanged"


def test_a_redirect_is_not_followed(job_directory, forge):
    with MockForge() as elsewhere:
        forge.intercept = lambda call: call.send_json(302, {}, {"Location": f"{elsewhere.url}/user"})
        assert "redirected" in post_comment(job_directory, code=4)["message"]
        assert elsewhere.calls == []


def test_a_forge_that_is_silent_or_never_finishes_is_given_up_on(job_directory, forge):
    def respond_slowly(call):
        call.send_json(200, "")
        while not forge.closing.wait(0.05):
            call.wfile.write(b" ")

    forge.handle_error = lambda *_: None
    for intercept in (lambda _: forge.closing.wait(), respond_slowly):
        forge.intercept = intercept
        assert "did not answer within 0.5 s" in post_comment(job_directory, "--timeout", "0.5s", code=4)["message"]


@pytest.mark.parametrize(
    ("status", "value", "expected_text"),
    [(401, f"Bad token {TOKEN}", "valid"), (403, "No", "right to write"), (502, "", "later"), (200, "Hi", "API URL")],
)
def test_a_refusal_includes_the_hint_and_never_the_token(job_directory, forge, status, value, expected_text):
    forge.intercept = lambda call: call.send_json(status, value)
    error = post_comment(job_directory, code=4)
    assert expected_text in error["hint"]
    assert TOKEN not in error["message"]


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize(
    ("headers", "body", "expected_delay"),
    [
        ({"Retry-After": "7"}, "", 7),
        ({"Retry-After": "Fri, 01 Jan 2027 00:00:08 GMT"}, "", 8),
        ({"Retry-After": "Fri Jan  1 00:00:08 2027"}, "", 8),
        ({"Retry-After": "Thu, 01 Jan 2026 00:00:00 GMT"}, "", 1),
        ({"Retry-After": "nan"}, "", 60),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(EPOCH + 9)}, "", 9),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(EPOCH + 9), "Retry-After": "2"}, "", 9),
        ({"x-ratelimit-remaining": "5", "x-ratelimit-reset": str(EPOCH + 9), "Retry-After": "2"}, "", 2),
        ({"x-ratelimit-remaining": "0"}, "", 60),
        ({}, "You have exceeded a secondary rate limit.", 60),
    ],
)
def test_a_rate_limited_request_is_retried_after_the_delay(
    job_directory, forge, sleep_delays, status, headers, body, expected_delay
):
    def reject_once(call):
        forge.intercept = None
        call.send_json(status, body, headers)

    forge.intercept = reject_once
    assert post_comment(job_directory, "--timeout", "2m") == "created"
    assert (sleep_delays, forge.calls[:2], len(forge.comments)) == ([expected_delay], [("GET", "/user")] * 2, 1)


@pytest.mark.parametrize(
    ("status", "headers", "expected_delays"),
    [
        (403, {"Retry-After": "61"}, []),
        (403, {"Retry-After": "9" * 5000}, []),
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(EPOCH + 3600)}, []),
        (429, {}, []),
        (429, {"Retry-After": "25"}, [25, 25]),
        (429, {"Retry-After": "0"}, [1, 2, 4, 8, 16]),
    ],
)
def test_a_rate_limit_beyond_the_timeout_fails_immediately(
    job_directory, forge, sleep_delays, status, headers, expected_delays
):
    forge.intercept = lambda call: call.send_json(status, TOKEN, headers)
    error = post_comment(job_directory, code=4)
    assert "rate limit" in error["message"]
    assert TOKEN not in error["message"]
    assert "--timeout" in error["hint"]
    assert (sleep_delays, forge.calls) == (expected_delays, [("GET", "/user")] * (len(expected_delays) + 1))


def test_a_403_with_remaining_quota_is_a_permission_error(job_directory, forge, sleep_delays):
    headers = {"x-ratelimit-remaining": "4999", "x-ratelimit-reset": str(EPOCH + 9)}
    forge.intercept = lambda call: call.send_json(403, "Resource not accessible by integration", headers)
    assert "right to write" in post_comment(job_directory, code=4)["hint"]
    assert sleep_delays == []


@pytest.mark.parametrize(
    ("env", "text", "expected_text"),
    [
        ({"GITHUB_ACTIONS": ""}, "Text", "no forge"),
        ({"GITHUB_REF": "refs/heads/main"}, "Text", "no pull request"),
        ({"GITHUB_TOKEN": ""}, "Text", "no token"),
        ({"GITHUB_TOKEN": "two\nlines"}, "Text", "does not contain a valid token"),
        ({"GITHUB_API_URL": "api/v3"}, "Text", "malformed"),
        ({"GITHUB_REPOSITORY": "team/.."}, "Text", "not a repository"),
        ({}, " \n", "empty"),
        ({}, b"\xff", "UTF-8"),
        pytest.param({}, "x" * 65_536, "GitHub takes", id="long"),
    ],
)
def test_bad_input_is_refused_before_any_call(job_directory, forge, monkeypatch, env, text, expected_text):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    job_directory.write("review.md", text)
    assert expected_text in post_comment(job_directory, code=2)["message"]
    assert forge.calls == []
