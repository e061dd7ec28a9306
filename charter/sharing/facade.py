"""Pulls, pushes and claims if sharing is on. The client is imported only then."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate

from charter.context import Context
from charter.errors import ConflictError, InvalidError, UnavailableError
from charter.project.project import Project
from charter.records.base import Model
from charter.records.documents import Problem
from charter.records.events import Authority
from charter.records.project import Share
from charter.store.local_state import get_default_remote
from charter.store.transaction import Transaction

if TYPE_CHECKING:
    from charter.git.remote import RemoteError
    from charter.sharing.client import SharingClient


class Kept(Model):
    records: int
    reason: str


class ShareState(Model, kw_only=True):
    remote: str
    ref: str
    fetched: bool  # False until this clone has pulled the team's state.
    unsent: int  # The number of records that the next push would send.
    kept_local: list[Kept]
    problems: list[Problem]  # Fetched records that are ignored.


def get_sharing_client(project: Project, context: Context | None = None) -> SharingClient | None:
    """Return the sharing client, or None if sharing is off. Inside a read or write, pass its `context`."""
    share = context.config.share if context else project.get_share_settings()
    if not share.remote:
        return None
    from charter.sharing.client import SharingClient

    if not isinstance(project.sharing_client, SharingClient) or project.sharing_client.share != share:
        project.sharing_client = SharingClient(project, share)
    return project.sharing_client


def create_sharing_client(project: Project) -> SharingClient:
    from charter.sharing.client import SharingClient

    share = project.get_share_settings()
    remote = share.remote or get_default_remote(project.repo)
    if not remote:
        raise InvalidError("There is no remote to share with.", "Add one, then run `charter init --share REMOTE`.")
    return SharingClient(project, Share(remote, share.ref, share.logs, share.timeout))


def run_claim[T](
    project: Project,
    authority: Authority,
    action: Callable[[Transaction, Context], T],
    *,
    offline_error: RemoteError | None = None,
) -> T:
    """Sync, then run `action` in a transaction. `action` may be retried, and only its last call is committed."""
    if client := get_sharing_client(project):
        return client.run_claim(authority, action, offline_error=offline_error)
    with project.open_write(authority, sync=True) as (transaction, context):
        return action(transaction, context)


def try_pull(project: Project) -> bool:
    """Pull if sharing is on. Return whether the pull succeeded."""
    client = get_sharing_client(project)
    if client is None:
        return False
    try:
        client.pull_state()
    except UnavailableError as error:
        project.warn(f"Working without the team's state; run `charter push` later. {error.message}")
        return False
    return True


def try_push(project: Project) -> None:
    """Push if sharing is on. On failure, warn and leave the records for the next push."""
    if (client := get_sharing_client(project)) and client.sent_tip != project.store.get_tip():
        try:
            client.push_state()
        except (UnavailableError, ConflictError) as error:
            project.warn(f"This is saved here, and not shared yet. {error.message} Run `charter push` later.")


def with_sharing[**P, T](function: Callable[Concatenate[Project, P], T]) -> Callable[Concatenate[Project, P], T]:
    """Decorate `function` to pull before it runs and push afterwards, for work that other clones may be awaiting."""

    @functools.wraps(function)
    def wrapper(project: Project, /, *args: P.args, **kwargs: P.kwargs) -> T:
        is_reachable = try_pull(project)
        old_tip = project.store.get_tip()
        try:
            return function(project, *args, **kwargs)
        finally:
            if is_reachable and project.store.get_tip() != old_tip:
                try_push(project)

    return wrapper


def get_share_state(project: Project, client: SharingClient) -> ShareState:
    """Return the sharing state without contacting the remote."""
    from charter.sharing.tables import list_refusals

    with project.open_write() as (_, context):
        index, outbox = context.index, client.build_outbox(context)
        batch = outbox.build_batch(index.tip)
        refused = list_refusals(index)
        return ShareState(
            remote=client.remote.name,
            ref=client.remote.ref,
            fetched=context.has_fetched(client.remote.name),
            unsent=len(batch.withheld_reasons),
            kept_local=[Kept(count, reason) for reason, count in outbox.count_withheld(batch).items()],
            problems=[Problem(path, 1, f"This fetched record is ignored: {reason}.") for path, reason in refused],
        )
