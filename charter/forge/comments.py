"""Maintains Charter's pull request comment: the first by the token's account that starts with REVIEW_MARKER."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple
from urllib.parse import quote

import msgspec

from charter.errors import InvalidError
from charter.forge.client import ForgeClient, ForgeError
from charter.forge.pull_request import PullRequest
from charter.records.base import Model
from charter.records.project import REVIEW_MARKER

MAX_GITHUB_COMMENT_LENGTH = 65_536

CommentAction = Literal["created", "updated", "unchanged"]


class Posted(Model):
    action: CommentAction
    comment_id: int
    number: int
    url: str | None  # None on GitLab.


class Account(msgspec.Struct):
    """A user account. GitHub and Gitea set `login`, and GitLab sets `username`."""

    login: str = ""
    username: str = ""

    @property
    def name(self) -> str:
        return (self.login or self.username).lower()


class ForgeComment(msgspec.Struct):
    id: int
    body: str = ""
    user: Account | None = None
    author: Account | None = None
    html_url: str | None = None

    @property
    def author_name(self) -> str | None:
        """The author's name, or None if the account was deleted."""
        account = self.user or self.author
        return account.name if account else None


class CommentRoutes(NamedTuple):
    thread_path: str
    comment_path_prefix: str
    edit_method: str


def upsert_comment(
    client: ForgeClient, target: PullRequest, text: str, author: str | None, warn: Callable[[str], None]
) -> Posted:
    body, routes = _build_body(target, text), _get_routes(target)
    login = author.lower() if author else _get_own_login(client, target)
    comments = client.iterate_pages(routes.thread_path, list[ForgeComment])
    own = next((item for item in comments if item.author_name == login and item.body.startswith(REVIEW_MARKER)), None)
    action: CommentAction = "unchanged"
    if own is None:
        action, own = "created", client.call_api("POST", routes.thread_path, ForgeComment, {"body": body})
        if own.author_name != login:
            name = own.author_name
            warn(f"The comment is by {name}. Give `--author {name}`, or each run will add another.")
    elif own.body.strip() != body:
        path = f"{routes.comment_path_prefix}/{own.id}"
        action, own = "updated", client.call_api(routes.edit_method, path, ForgeComment, {"body": body})
    return Posted(action, own.id, target.number, own.html_url)


def _build_body(target: PullRequest, text: str) -> str:
    body = text.strip()
    if not body:
        raise InvalidError("The comment is empty.", "Write it with `charter review --format markdown`.")
    body = body if body.startswith(REVIEW_MARKER) else f"{REVIEW_MARKER}\n{body}"
    if target.forge == "gitlab":
        # GitLab executes quick actions such as /merge. The text is partly agent output, so code fences are not trusted.
        body = re.sub(r"^\r*/(?=\r*\w)", " /", body, flags=re.MULTILINE)
    if target.forge == "github" and len(body) > MAX_GITHUB_COMMENT_LENGTH:
        message = f"The comment has {len(body):,} characters, and GitHub takes {MAX_GITHUB_COMMENT_LENGTH:,}."
        raise InvalidError(message, "Shorten it.")
    return body


def _get_routes(target: PullRequest) -> CommentRoutes:
    if target.forge == "gitlab":
        notes = f"/projects/{quote(target.repository, safe='')}/merge_requests/{target.number}/notes"
        return CommentRoutes(notes, notes, "PUT")
    issues = f"/repos/{target.repository}/issues"
    return CommentRoutes(f"{issues}/{target.number}/comments", f"{issues}/comments", "PATCH")


def _get_own_login(client: ForgeClient, target: PullRequest) -> str:
    try:
        return client.call_api("GET", "/user", Account).name
    except ForgeError as error:
        if error.status != 403:
            raise
        # A CI job's token has no permission to read its own account.
        if target.job_account:
            return target.job_account
        raise ForgeError(error.message, "Let the token read its own account, or name that with --author.") from None
