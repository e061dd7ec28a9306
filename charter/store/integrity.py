"""Detects missing objects in Charter's refs."""

from charter.errors import UnavailableError
from charter.git.connectivity import is_connected, list_refs
from charter.git.repository import Repository

REF = "refs/charter"
TRACKING_REF_PREFIX = "refs/charter-remotes/"


class DamagedStoreError(UnavailableError):
    default_code = "damaged-store"

    def __init__(self, *refs: str) -> None:
        super().__init__(
            f"Objects of {' and '.join(refs)} are missing, as after `git gc --prune=now` during a write.",
            "Run `charter doctor --fix`. Do not delete .git/charter: the repair reads the index there.",
        )


def find_damaged_refs(repo: Repository) -> dict[str, str]:
    """Map each ref with missing objects to its object id. This walks the whole history."""
    refs = list_refs(repo, REF, TRACKING_REF_PREFIX)
    return {ref: oid for ref, oid in refs.items() if not is_connected(repo, oid)}


def check_integrity(repo: Repository) -> None:
    if damaged_refs := find_damaged_refs(repo):
        raise DamagedStoreError(*damaged_refs)
