"""Applies and reverses a run's changes in the working tree: `request undo`, `request apply` and proposals."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from charter.context import Context
from charter.errors import ConflictError, InvalidError
from charter.operations.decorators import operation
from charter.project.project import Project
from charter.records.base import Model, extend_record
from charter.records.events import Authority, EventType
from charter.records.runs import Proposal, ProposalStatus, Request
from charter.store.transaction import Transaction
from charter.text import format_list, shorten_id


class PatchResult(Model):
    request_id: str
    changed: bool  # False if the working tree was already in the requested state.
    paths: list[str]
    unsaved_paths: list[str]  # The files that the run changed but its patch omits. They are not modified.
    modified_paths: list[str] = []  # The files that this call modified, in the working tree or the index.
    committed_paths: list[str] = []  # After an undo, the files whose changes are still in HEAD.


class ProposalDetail(Proposal, kw_only=True):
    patch: str
    in_tree: bool  # The working tree has all of its changes.
    modified_paths: list[str] = []  # The files that this call modified, in the working tree or the index.
    committed_paths: list[str] = []  # After a rejection, the files whose changes are still in HEAD.


@operation
def undo_request(project: Project, name: str) -> PatchResult:
    """Atomically reverse the changes of a run and its open proposal, in the working tree and the index."""
    return _patch_request(project, name, reverse=True)


@operation
def apply_request(project: Project, name: str) -> PatchResult:
    """Atomically apply a run's changes to the working tree, and its open proposal's if `undo` reversed them."""
    return _patch_request(project, name, reverse=False)


@operation
def list_proposals(
    project: Project, *, status: ProposalStatus | None = None, limit: int | None = None
) -> list[Proposal]:
    with project.open_read() as context:
        return context.index.find(Proposal, status=status, last=limit)


@operation
def show_proposal(project: Project, name: str) -> ProposalDetail:
    with project.open_read() as context:
        return _build_detail(context, context.index.resolve(Proposal, name))


@operation
def apply_proposal(project: Project, name: str) -> ProposalDetail:
    """Apply a proposal, even a rejected one, to the working tree for the user to commit."""
    from charter.runs.patches import patch_tree

    with _open_transaction(project) as (transaction, context, rollback):
        proposal = _resolve_proposal(transaction, context, name)
        modified_paths, _ = patch_tree(context, [proposal], rollback, reverse=False)
        if proposal.status != "applied":
            proposal.reason = None
            _record_decision(transaction, proposal, "applied", "agent.proposal.applied", "agent.applied")
        return _build_detail(context, proposal, modified_paths)


@operation
def reject_proposal(
    project: Project, name: str, *, reason: str | None = None, keep_files: bool = False
) -> ProposalDetail:
    """Reject the proposal and, unless `keep_files` is set, remove its changes from the working tree and the index."""
    from charter.runs.patches import patch_tree, was_written_to_tree

    with _open_transaction(project) as (transaction, context, rollback):
        proposal = _resolve_proposal(transaction, context, name)
        if proposal.status == "applied":
            hint = f"Its patch is in `charter proposal show {shorten_id(proposal.id)}`."
            raise InvalidError(f"Proposal {shorten_id(proposal.id)} was already applied.", hint)
        records = [proposal] if not keep_files and was_written_to_tree(context, proposal) else []
        try:
            modified_paths, committed_paths = patch_tree(context, records, rollback, reverse=True)
        except (ConflictError, InvalidError) as error:
            short_id = shorten_id(proposal.id)
            error.hint += f" `charter proposal reject {short_id} --keep-files` rejects it and edits no file."
            raise
        if proposal.status == "open":
            proposal.reason = reason
            _record_decision(transaction, proposal, "rejected", "agent.proposal.rejected", "human.ui")
        return _build_detail(context, proposal, modified_paths, committed_paths)


@contextmanager
def _open_transaction(project: Project) -> Iterator[tuple[Transaction, Context, ExitStack]]:
    """Yield a transaction, and a stack of callbacks that run unless it commits."""
    with ExitStack() as rollback:
        with project.open_write("human.ui") as (transaction, context):
            yield transaction, context, rollback
        rollback.pop_all()


def _resolve_ended_request(context: Context, name: str) -> Request:
    request = context.index.resolve(Request, name)
    if request.status == "executing":
        hint = f"Wait, or run `charter request cancel {shorten_id(request.id)}`."
        raise ConflictError(f"Run {shorten_id(request.id)} is still going.", hint)
    return request


def _resolve_proposal(transaction: Transaction, context: Context, name: str) -> Proposal:
    proposal = context.index.resolve(Proposal, name)
    if transaction.caused_by:
        raise InvalidError("A run cannot decide on a proposal.", "A person applies or rejects it.")
    return proposal


def _record_decision(
    transaction: Transaction, proposal: Proposal, status: ProposalStatus, event_type: EventType, authority: Authority
) -> None:
    proposal.status, proposal.decided_at = status, transaction.next_timestamp()
    transaction.put(proposal)
    verb = "Apply" if status == "applied" else "Reject"
    summary = f"{verb} proposal {shorten_id(proposal.id)} for {format_list(proposal.paths)}"
    transaction.add_summary(summary)
    transaction.emit_event(
        event_type,
        summary,
        authority=authority,
        proposal_id=proposal.id,
        request_id=proposal.request_id,
        consumer_id=proposal.consumer_id,
    )


def _patch_request(project: Project, name: str, *, reverse: bool) -> PatchResult:
    from charter.runs.patches import patch_tree, was_written_to_tree
    from charter.store import undo_store

    with _open_transaction(project) as (transaction, context, rollback):
        request = _resolve_ended_request(context, name)
        records: list[Request | Proposal] = [request]
        proposal = context.index.get(Proposal, request.proposal_id)
        if proposal and proposal.status == "open":
            was_undone = undo_store.has_saved_changes(context.repo, proposal.id)
            if was_written_to_tree(context, proposal) if reverse else was_undone:
                records.append(proposal)
        modified_paths, committed_paths = patch_tree(context, records, rollback, reverse=reverse, allow_unsaved=True)
        if modified_paths:
            summary = f"{'Undo' if reverse else 'Apply'} the changes of run {shorten_id(request.id)}"
            transaction.add_summary(summary)
            event_type: EventType = "agent.request.undone" if reverse else "agent.request.applied"
            transaction.emit_event(event_type, summary, request_id=request.id, consumer_id=request.consumer_id)
            transaction.add_trailers("work_item_id", request.work_item_ids)
        return PatchResult(
            request_id=request.id,
            changed=bool(modified_paths),
            paths=[file.path for record in records for file in record.files if file.path not in request.unsaved_paths],
            unsaved_paths=[path for path in request.unsaved_paths if path not in modified_paths],
            modified_paths=modified_paths,
            committed_paths=committed_paths,
        )


def _build_detail(
    context: Context, proposal: Proposal, modified_paths: Sequence[str] = (), committed_paths: Sequence[str] = ()
) -> ProposalDetail:
    from charter.runs.patches import is_in_tree

    return extend_record(
        proposal,
        ProposalDetail,
        patch=(context.store.read_attachment(proposal, "patch") or b"").decode(errors="replace"),
        in_tree=is_in_tree(context, proposal),
        modified_paths=list(modified_paths),
        committed_paths=list(committed_paths),
    )
