"""The environment of the git processes that Charter starts.

git exports variables to hooks and aliases that bind every later git command to one repository and one index.
Charter also runs git in other work trees, so it removes them, and the directory alone selects the repository.
"""

import os
from collections.abc import Mapping
from pathlib import Path

LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE")
REMOVED_VARIABLES = frozenset((
    # `git rev-parse --local-env-vars`, except those that carry the user's `-c` settings, such as credential helpers.
    *LOCATION_VARIABLES, "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_COMMON_DIR", "GIT_CONFIG", "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_NO_REPLACE_OBJECTS", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE", "GIT_SHALLOW_FILE",
    # These change the meaning of a ref, a pathspec, a diff or a reflog entry.
    "GIT_NAMESPACE", "GIT_QUARANTINE_PATH", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS", "GIT_ATTR_SOURCE", "GIT_DIFF_OPTS", "GIT_EXTERNAL_DIFF", "GIT_REFLOG_ACTION", "GIT_FLUSH",
))  # fmt: skip
COMMIT_HOOK_VARIABLES = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")
"""In a commit hook, which `GIT_INDEX_FILE` marks, these describe the commit in progress."""


def build_git_environment(directory: Path, overrides: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return the environment for a git process that runs in `directory`."""
    removed = REMOVED_VARIABLES.union(COMMIT_HOOK_VARIABLES if "GIT_INDEX_FILE" in os.environ else ())
    environment = {name: value for name, value in os.environ.items() if name not in removed}
    if "GIT_DIR" in os.environ and not _has_git_directory(directory.absolute()):
        # A work tree without `.git` is reachable only through these variables.
        environment |= {name: os.path.abspath(os.environ[name]) for name in LOCATION_VARIABLES if name in os.environ}
    return {**environment, **(overrides or {})}


def get_pending_index_override(git_dir: Path) -> dict[str, str]:
    """Return the variable that selects the index being committed, when called from this work tree's commit hook.

    `git commit -a` and `git commit PATH` stage into a temporary index.
    """
    index_file = os.environ.get("GIT_INDEX_FILE")
    is_own_index = index_file and Path(index_file).resolve().parent == git_dir.resolve()
    return {"GIT_INDEX_FILE": os.path.abspath(index_file)} if index_file and is_own_index else {}


def _has_git_directory(directory: Path) -> bool:
    return any((candidate / ".git").exists() for candidate in (directory, *directory.parents))
