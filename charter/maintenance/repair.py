"""The part of `doctor --fix` that repairs Charter's refs after objects were pruned."""

from contextlib import suppress

from charter.errors import CharterError
from charter.git import connectivity
from charter.git.packing import rebuild_commit_graph
from charter.git.remote import Remote, RemoteError
from charter.git.repository import Repository
from charter.project.project import Project
from charter.sharing.facade import create_sharing_client
from charter.store.integrity import REF, TRACKING_REF_PREFIX, find_damaged_refs
from charter.store.local_state import get_tracking_ref, load_share_settings
from charter.store.repair import RepairReport, repair_ref
from charter.text import parse_duration


def repair_refs(project: Project) -> tuple[list[str], RepairReport | None]:
    """Repair refs/charter, and fetch damaged tracking refs again. Return the damaged refs and what was lost."""
    repo, store = project.repo, project.store
    with store.acquire_share_lock():
        damaged_refs = list(find_damaged_refs(repo))
        if not damaged_refs:
            return [], None
        has_shared = bool(connectivity.list_refs(repo, TRACKING_REF_PREFIX) or load_share_settings(repo).remote)
        if tracking_refs := [ref for ref in damaged_refs if ref != REF]:
            _refetch_tracking_refs(repo, tracking_refs)
        with store.acquire_write_lock():
            tip = find_damaged_refs(repo).get(REF)
            report = repair_ref(store, tip) if tip else None
            rebuild_commit_graph(repo)
            store.delete_indexes()
            repo.reopen_objects()
    if has_shared:
        try:
            create_sharing_client(project).pull_state()
        except CharterError as error:
            project.warn(f"Nothing was recovered from the remote. {error.message} Run `charter pull` later.")
    if report:
        lost_files = report.lost_files.items()
        report.lost_files = {path: blob for path, blob in lost_files if repo.objects.resolve(f"{REF}:{path}") == blob}
    return damaged_refs, report


def _refetch_tracking_refs(repo: Repository, damaged_refs: list[str]) -> None:
    """Delete `damaged_refs` and fetch the whole shared ref, which may restore objects of refs/charter too."""
    share = load_share_settings(repo)
    # Where the shared ref is a branch, git has a tracking ref of its own on the same history.
    branch_ref = f"refs/remotes/{share.remote}/{share.ref.removeprefix('refs/heads/')}"
    if (oid := connectivity.read_ref(repo, branch_ref)) and not connectivity.is_connected(repo, oid):
        connectivity.delete_ref(repo, branch_ref)
    for ref in damaged_refs:
        connectivity.delete_ref(repo, ref)
    if share.remote:
        # git refuses to fetch while the tip of refs/charter is missing. The pull after the repair tries again.
        with suppress(RemoteError):
            Remote(repo, share.remote, share.ref, get_tracking_ref(share.remote), parse_duration(share.timeout)).fetch()
