"""Determines the pull request, API URL and token of a CI job."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from charter.errors import InvalidError

Forge = Literal["github", "gitea", "gitlab"]

TOKEN_VARIABLE = "CHARTER_FORGE_TOKEN"
DEFAULT_TOKEN_VARIABLES: dict[Forge, tuple[str, ...]] = {
    "github": ("GITHUB_TOKEN", "GH_TOKEN"),
    "gitea": ("GITEA_TOKEN", "FORGEJO_TOKEN", "GITHUB_TOKEN"),
    # Not CI_JOB_TOKEN, which may not write notes.
    "gitlab": ("GITLAB_TOKEN",),
}
API_URL = re.compile(r"https?://([\w-]+(\.[\w-]+)*|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w.~%-]+)*", re.ASCII)
REPOSITORY = re.compile(r"(?!.*(^|/)\.+(/|$))[\w.-]+(/[\w.-]+)*", re.ASCII)


class PullRequest(NamedTuple):
    forge: Forge
    api_url: str
    repository: str
    number: int
    job_account: str | None  # The author that the forge shows for comments made with the job's own token.


def find_pull_request(
    env: Mapping[str, str], forge: Forge | None, api_url: str | None, repository: str | None, number: int | None
) -> PullRequest:
    """Return the pull request that the arguments identify. Those that are None are read from `env`."""
    job_forge = _detect_forge(env)
    forge = _require_value(forge or job_forge, "forge", "--forge")
    # The variables of a job on a different forge do not apply.
    job_env = env if forge == job_forge else {}
    if forge == "gitlab":
        api_url = api_url or job_env.get("CI_API_V4_URL")
        repository = repository or job_env.get("CI_MERGE_REQUEST_PROJECT_ID") or job_env.get("CI_PROJECT_ID")
        number = number or _parse_int(job_env.get("CI_MERGE_REQUEST_IID", ""))
    else:
        api_url = api_url or job_env.get("GITHUB_API_URL")
        repository = repository or job_env.get("GITHUB_REPOSITORY")
        number = number or _find_actions_number(job_env)
    api_url = _require_value(api_url, "API URL", "--api-url").rstrip("/")
    if not API_URL.fullmatch(api_url):
        raise InvalidError("The API URL is malformed.", "Write it as https://HOST/api/v1, with no login or query.")
    repository = _require_value(repository, "repository", "--repository")
    if not REPOSITORY.fullmatch(repository) or (forge != "gitlab" and repository.count("/") != 1):
        raise InvalidError(f"'{repository}' is not a repository.", "Write it as OWNER/NAME.")
    number = _require_value(number, "pull request", "--number")
    return PullRequest(forge, api_url, repository, number, _get_job_account(env, forge) if job_env else None)


def find_token(env: Mapping[str, str], forge: Forge, variable: str | None) -> str:
    names = (variable,) if variable else (TOKEN_VARIABLE, *DEFAULT_TOKEN_VARIABLES[forge])
    if forge == "gitea" and not variable and _detect_forge(env) != "gitea":
        # Outside a Gitea job, GITHUB_TOKEN is a token for GitHub.
        names = names[:-1]
    for name in names:
        if token := env.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", token):
                raise InvalidError(f"{name} does not contain a valid token.", "Set it to the token alone.")
            return token
    raise InvalidError("There is no token to comment with.", f"Put one in the environment variable {names[0]}.")


def _detect_forge(env: Mapping[str, str]) -> Forge | None:
    if env.get("GITLAB_CI"):
        return "gitlab"
    # Gitea and Forgejo also set GitHub's variables.
    if env.get("GITEA_ACTIONS") or env.get("FORGEJO_ACTIONS") or env.get("GITHUB_API_URL", "").endswith("/api/v1"):
        return "gitea"
    return "github" if env.get("GITHUB_ACTIONS") else None


def _get_job_account(env: Mapping[str, str], forge: Forge) -> str | None:
    """Return the job token's account name on `forge`. Anyone can register that name on a different forge."""
    if forge == "gitea":
        return "forgejo-actions" if env.get("FORGEJO_ACTIONS") else "gitea-actions"
    return "github-actions[bot]" if forge == "github" else None


def _find_actions_number(env: Mapping[str, str]) -> int | None:
    with suppress(OSError, KeyError, TypeError, msgspec.DecodeError):
        event = msgspec.json.decode(Path(env["GITHUB_EVENT_PATH"]).read_bytes())
        return _parse_int(str(event["pull_request"]["number"]))
    return _parse_int(env.get("GITHUB_REF", "").removeprefix("refs/pull/").partition("/")[0])


def _parse_int(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def _require_value[T](value: T | None, noun: str, option: str) -> T:
    if not value:
        raise InvalidError(f"The environment names no {noun}.", f"Run this in a pull request's job, or give {option}.")
    return value
