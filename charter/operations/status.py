"""`status`."""

from charter.operations.decorators import operation
from charter.project.project import Project
from charter.review.status import StatusBuilder
from charter.review.status_model import Status, Suggestion
from charter.sharing.facade import get_share_state, get_sharing_client
from charter.store.local_state import get_default_remote
from charter.text import format_count


@operation
def get_status(project: Project) -> Status:
    with project.open_read() as context:
        result, client = StatusBuilder(context).build_status(), get_sharing_client(project, context)
    if client is None:
        if remote := get_default_remote(project.repo):
            result.next.append(Suggestion(f"charter init --share {remote}", "share the queue with your team and CI"))
        return result
    result.share = get_share_state(project, client)
    if not result.share.fetched:
        result.next.insert(0, Suggestion("charter pull", "fetch the team's state"))
    elif result.share.unsent:
        result.next.append(Suggestion("charter push", f"send {format_count(result.share.unsent, 'record')}"))
    return result
