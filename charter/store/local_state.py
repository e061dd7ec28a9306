"""The clone's id and sharing settings, stored outside the work tree for the pre-push hook and older branches."""

import os

import msgspec

from charter.files import write_atomically
from charter.git.repository import Repository
from charter.records.project import Share


def load_share_settings(repo: Repository) -> Share:
    try:
        return msgspec.json.decode((repo.local_dir / "share").read_bytes(), type=Share)
    except OSError, msgspec.DecodeError:
        return Share()


def save_share_settings(repo: Repository, share: Share) -> None:
    if not share.remote:
        (repo.local_dir / "share").unlink(missing_ok=True)
    elif share != load_share_settings(repo):
        write_atomically(repo.local_dir / "share", msgspec.json.encode(share))


def get_clone_id(repo: Repository, *, create: bool) -> str | None:
    file = repo.local_dir / "clone"
    if create and not file.exists():
        write_atomically(file, os.urandom(6).hex().encode())
    return file.read_text() if file.exists() else None


def get_default_remote(repo: Repository) -> str | None:
    remotes = repo.list_remotes()
    return "origin" if "origin" in remotes else remotes[0] if len(remotes) == 1 else None


def get_tracking_ref(remote: str) -> str:
    return f"refs/charter-remotes/{remote}/state"
