"""Prevents a run from changing the settings of later runs."""

from charter.git.repository import Repository
from charter.records.base import format_file_key
from charter.records.runs import Proposal, Request
from charter.specs.settings.files import FileError
from charter.store.index import Index
from charter.store.queries import was_written_by_run
from charter.text import shorten_id

UNREVIEWED_MESSAGE = "Run {} changed this file. Review it, then commit or restore it."


def reject_if_written_by_run(repo: Repository, index: Index, path: str, content: bytes) -> None:
    """Raise `FileError` if a run wrote this `content` to the settings file, until the user commits or restores it."""
    if not was_written_by_run(index, path):
        return
    blob = repo.hash_as_file(path, content)
    key = format_file_key(path, blob)
    is_committed = repo.objects.resolve(f"HEAD:{path}") == blob
    for proposal in index.find(Proposal, written_blobs=key):
        if proposal.status == "applied":
            continue
        if is_committed and is_committed_by_runner(repo, index, proposal, path, blob):
            hint = f"Review it, then restore it or run `charter proposal apply {shorten_id(proposal.id)}`."
            run_id = shorten_id(proposal.request_id)
            raise FileError(path, 1, f"Run {run_id} changed this file and committed it. {hint}")
        if not is_committed:
            raise FileError(path, 1, UNREVIEWED_MESSAGE.format(shorten_id(proposal.request_id)))
    if not is_committed and (requests := index.find(Request, written_blobs=key)):
        raise FileError(path, 1, UNREVIEWED_MESSAGE.format(shorten_id(requests[-1].id)))


def is_committed_by_runner(repo: Repository, index: Index, proposal: Proposal, path: str, blob: str | None) -> bool:
    """Return whether the blob was committed during the proposal's run, which does not show a person's approval."""
    request = index.get(Request, proposal.request_id)
    commit = request.runner_commit if request else None
    # A pruned commit may have been rebased, so assume that it had the blob.
    return bool(commit and (not repo.objects.resolve(commit) or repo.objects.resolve(f"{commit}:{path}") == blob))
