"""Deletes the history that a purge has replaced, and no object that anything else references."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from charter.errors import UnavailableError
from charter.git import connectivity
from charter.git.packing import delete_objects, has_precious_objects, rebuild_commit_graph
from charter.git.process import GitError
from charter.git.repository import Repository
from charter.store.compaction import PACK_LOCK_NAME
from charter.store.integrity import REF, TRACKING_REF_PREFIX
from charter.store.lock import acquire_lock
from charter.store.orphans import StateGraph
from charter.store.purge import Scrubber
from charter.store.store import Store
from charter.store.undo_store import scrub_saved_changes

INDEX_LOCK_TIMEOUT_SECONDS = 5
MAX_ATTEMPTS = 4  # A concurrent `git gc` can delete a pack while it is read, or copy objects to a new one.


class PruneResult(NamedTuple):
    deleted_oids: set[str]
    retained_oids: set[str]  # Old objects with a secret that could not be deleted, or that the user's objects need.


class PrunePlan(NamedTuple):
    oids: set[str]
    secret_blobs: dict[str, bytes]  # The contents of the blobs in `oids`. Blobs without a secret are left to `git gc`.
    spec_blobs: set[str]  # Those `secret_blobs` that are a user's file versions. A concurrent `git add` may reuse them.
    retained_oids: set[str]


def prune_old_history(store: Store, scrubber: Scrubber, shared_tip: str | None) -> PruneResult:
    """Delete Charter's unreachable commits and trees, and their blobs that contain a secret.

    The caller holds the share lock. With the write lock, no Charter has objects that are about to become reachable.
    """
    repo = store.repo
    with store.acquire_write_lock(), acquire_lock(repo.local_dir / PACK_LOCK_NAME):
        scrub_saved_changes(repo, scrubber.redact_secrets)
        _release_old_history(repo, scrubber, shared_tip)
        plan = _plan_pruning(repo, scrubber)
        if has_precious_objects(repo):
            return PruneResult(set(), {*plan.secret_blobs, *plan.retained_oids})
        if not plan.oids:
            return PruneResult(set(), plan.retained_oids)
        try:
            _delete_with_retries(repo, plan.oids)
        finally:
            _restore_reused_blobs(repo, plan)
            rebuild_commit_graph(repo)
        remaining_oids = plan.secret_blobs.keys() & connectivity.list_objects(repo)
        return PruneResult(plan.secret_blobs.keys() - remaining_oids, plan.retained_oids | remaining_oids)


def _release_old_history(repo: Repository, scrubber: Scrubber, shared_tip: str | None) -> None:
    """Scrub stale remote-tracking copies of the shared ref, and clear the reflogs of all of Charter's refs."""
    graph = StateGraph(repo)
    for ref, oid in connectivity.list_refs(repo, REF, TRACKING_REF_PREFIX, "refs/remotes/").items():
        if graph.read_state_commit(oid):
            if ref != REF and oid != shared_tip and (scrubbed := scrubber.scrub_history(ref)):
                repo.odb.move_ref(ref, oid, scrubbed.tip)
            connectivity.clear_reflog(repo, ref)


def _plan_pruning(repo: Repository, scrubber: Scrubber) -> PrunePlan:
    # Listed before the walk, so that an object written meanwhile is never a candidate.
    types = connectivity.list_objects(repo)
    unreachable = types.keys() - connectivity.list_reachable_objects(repo)
    graph = StateGraph(repo)
    commits = {oid for oid in unreachable if types[oid] == "commit" and graph.read_state_commit(oid)}
    trees = {oid for oid in unreachable if types[oid] == "tree" and graph.is_state_tree(oid)}
    old_history = graph.find_closure(commits | trees, unreachable)
    user_roots = (oid for oid in unreachable - old_history if types[oid] != "blob")
    deletable = old_history - graph.find_closure(user_roots, old_history)
    files = {
        entry.oid: name
        for oid in old_history
        if types[oid] == "tree"
        for name, entry in (graph.read_tree(oid) or {}).items()
        if not entry.is_tree
    }
    secret_blobs = {oid: content for oid in files if scrubber.has_secret(content := graph.read_blob(oid) or b"")}
    deletable_blobs = {oid: content for oid, content in secret_blobs.items() if oid in deletable}
    return PrunePlan(
        oids={oid for oid in deletable if types[oid] != "blob"} | deletable_blobs.keys(),
        secret_blobs=deletable_blobs,
        spec_blobs={oid for oid in deletable_blobs if files[oid].partition(".")[2] == "md"},
        retained_oids=secret_blobs.keys() - deletable,
    )


def _delete_with_retries(repo: Repository, oids: set[str]) -> None:
    failure = None
    for _ in range(MAX_ATTEMPTS):
        try:
            delete_objects(repo, oids)
        except (GitError, FileNotFoundError) as error:
            failure = error
            continue
        failure = None
        if oids.isdisjoint(connectivity.list_objects(repo)):
            break
    if failure:
        hint = "Run `charter purge` again with the same secret."
        message = f"The history was rewritten, but its old objects could not be deleted: {failure}"
        raise UnavailableError(message, hint, code="prune-failed")


def _restore_reused_blobs(repo: Repository, plan: PrunePlan) -> None:
    """Write back each deleted blob that a concurrent git command found present and has referenced since."""
    repo.reopen_objects()
    deadline = time.monotonic() + INDEX_LOCK_TIMEOUT_SECONDS
    while (is_locked := bool(plan.spec_blobs) and connectivity.is_index_locked(repo)) and time.monotonic() < deadline:
        time.sleep(0.05)
    if is_locked:
        _write_blobs(repo, plan.secret_blobs, plan.spec_blobs)
    referenced = connectivity.list_reachable_objects(repo)
    graph = StateGraph(repo)
    for oid, object_type in connectivity.list_objects(repo).items():
        if object_type == "tree" and oid not in referenced and oid not in plan.oids:
            referenced.update(entry.oid for entry in (graph.read_tree(oid) or {}).values() if not entry.is_tree)
    _write_blobs(repo, plan.secret_blobs, referenced)


def _write_blobs(repo: Repository, contents: Mapping[str, bytes], oids: set[str]) -> None:
    for oid in contents.keys() & oids:
        repo.odb.write_blob(contents[oid])
