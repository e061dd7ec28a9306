"""Finds which objects are present and reachable, and edits refs that may point to missing objects."""

from charter.git.process import run_git
from charter.git.repository import Repository

WALK_COMMAND = ("--no-replace-objects", "-c", "core.commitGraph=false", "rev-list", "--objects", "--no-object-names")
"""The commit-graph can list a commit that is missing."""


def read_ref(repo: Repository, ref: str) -> str | None:
    """Return the id that `ref` holds, even if that object is missing."""
    return repo.try_git("rev-parse", "--verify", "--quiet", ref)


def is_connected(repo: Repository, oid: str) -> bool:
    """Return whether every object reachable from `oid` is present. A partial clone fetches nothing."""
    walk = run_git(repo.root_directory, *WALK_COMMAND, "--quiet", "--missing=print", oid, "--")
    return walk.returncode == 0 and not walk.stdout


def list_refs(repo: Repository, *prefixes: str) -> dict[str, str]:
    """Return the id of each direct ref under `prefixes`, even if that object is missing."""
    output = repo.run_git("for-each-ref", "--format=%(refname) %(objectname) %(symref)", *prefixes)
    return {fields[0]: fields[1] for fields in map(str.split, output.splitlines()) if len(fields) == 2}


def list_objects(repo: Repository) -> dict[str, str]:
    """Return the type of every object, reachable or not."""
    output = repo.run_git("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname) %(objecttype)")
    return {oid: object_type for oid, _, object_type in (line.partition(" ") for line in output.splitlines())}


def list_reachable_objects(repo: Repository) -> set[str]:
    """Return the ids that any ref, reflog or worktree's index leads to, including those of missing objects."""
    output = repo.run_git(*WALK_COMMAND, "--missing=print", "--all", "--reflog", "--indexed-objects")
    return {line.removeprefix("?") for line in output.splitlines()}


def is_index_locked(repo: Repository) -> bool:
    """Return whether a git command is writing the index of any worktree, or a temporary index beside it."""
    return any(any(repo.common_dir.glob(pattern)) for pattern in ("*index*.lock", "worktrees/*/*index*.lock"))


def delete_ref(repo: Repository, ref: str) -> None:
    repo.run_git("update-ref", "--no-deref", "-d", ref)


def clear_reflog(repo: Repository, ref: str) -> None:
    if repo.try_git("reflog", "exists", ref) is not None:
        repo.run_git("reflog", "expire", "--expire=all", ref)
