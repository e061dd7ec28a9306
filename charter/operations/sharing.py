"""`push` and `pull`."""

from charter.errors import InvalidError
from charter.operations.decorators import operation
from charter.project.project import Project
from charter.records.base import extend_record
from charter.sharing.client import SharingClient
from charter.sharing.facade import ShareState, create_sharing_client, get_share_state


class ShareResult(ShareState, kw_only=True):
    sent: int
    received: int
    retries: int


@operation
def push_state(project: Project) -> ShareResult:
    """Pull, then send all shareable records. If the config has no `share`, use the default remote."""
    client = create_sharing_client(project)
    client.push_state(query_remote=True)
    return _build_result(project, client)


@operation
def pull_state(project: Project) -> ShareResult:
    """Merge the team's state into this clone's, and sync."""
    client = create_sharing_client(project)
    client.pull_state()
    if project.store.get_tip() is None:
        hint = "Run `charter init`."
        raise InvalidError(f"{client.remote.name} has no Charter state yet.", hint, code="not-initialized")
    return _build_result(project, client)


def _build_result(project: Project, client: SharingClient) -> ShareResult:
    project.sync_head()
    counts = {"sent": client.sent_count, "received": client.received_count, "retries": client.retry_count}
    return extend_record(get_share_state(project, client), ShareResult, **counts)
