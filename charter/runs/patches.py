"""Applies or reverses the stored patch of a run or a proposal in the working tree."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from charter.context import Context
from charter.errors import CharterError, InvalidError
from charter.git.file_versions import FileChangeVersions, PatchConflictError
from charter.git.patch_parsing import FilePatch, reconstruct_versions, split_patch
from charter.git.patching import TreeUpdate, open_tree_update
from charter.git.worktree import hash_files
from charter.git.write_journal import journal_writes
from charter.records.consumers import Consumer
from charter.records.runs import FileChange, Proposal, Request
from charter.runs.changes import unredact_patch
from charter.runs.environment import create_redactor
from charter.store import undo_store
from charter.text import shorten_id


def was_written_to_tree(context: Context, proposal: Proposal) -> bool:
    """Return whether a run wrote `proposal` into the user's tree. If not, identical text there is the user's own."""
    request = context.index.get(Request, proposal.request_id)
    if proposal.entry_id or not request or undo_store.is_worktree_run(context.repo, request):
        return False
    if context.store.read_attachment(proposal, "patch") is not None:
        return True
    # A run in another clone keeps its patch there, but a commit can have brought its files.
    return len(_find_differing_paths(context, proposal.files, after=True)) < len(proposal.files)


def is_in_tree(context: Context, proposal: Proposal) -> bool:
    """Return whether the working tree has all the changes of `proposal`."""
    with suppress(CharterError), _plan_update(context, proposal, reverse=False) as (update, _):
        return not update.changed_paths
    return False


def patch_tree(
    context: Context,
    records: Sequence[Request | Proposal],
    rollback: ExitStack,
    *,
    reverse: bool,
    allow_unsaved: bool = False,
) -> tuple[list[str], list[str]]:
    """Apply or reverse `records`. Return the modified paths, and the paths whose reversed changes are in HEAD."""
    plans = []
    try:
        with ExitStack() as stack:
            for record in records:
                plan = _plan_update(context, record, reverse=reverse, allow_unsaved=allow_unsaved)
                plans.append((record, *stack.enter_context(plan)))
            for record, update, changes in plans:
                if reverse and update.changed_paths:
                    undo_store.save_changes(context.repo, record.id, changes)
                with journal_writes(context.repo, update.changed_paths):
                    update.write_files(rollback)
    except PatchConflictError as error:
        hint = f"`charter {record.display_name} show {shorten_id(record.id)}` has the patch."
        raise PatchConflictError(f"Nothing was changed: {error.message}.", hint) from None
    changed_paths = [_to_display_path(path) for _, update, _ in plans for path in update.changed_paths]
    return (changed_paths, [_to_display_path(path) for _, update, _ in plans for path in update.committed_paths])


@contextmanager
def _plan_update(
    context: Context, record: Request | Proposal, *, reverse: bool, allow_unsaved: bool = False
) -> Iterator[tuple[TreeUpdate, dict[str, FileChangeVersions]]]:
    """Yield the update that applies or reverses `record`, and the changes that it is made from."""
    request = record if isinstance(record, Request) else context.index.get(Request, record.request_id)
    unsaved_files = [file for file in record.files if request and file.path in request.unsaved_paths]
    files = [file for file in record.files if file not in unsaved_files]
    if not allow_unsaved and (paths := _find_differing_paths(context, unsaved_files, after=not reverse)):
        raise PatchConflictError(f"the patch omits {', '.join(paths)} (too large, or binary with a secret)")
    changes = undo_store.load_changes(context.repo, record.id) or {}
    try:
        file_patches = {} if changes else _load_file_patches(context, request, record)
    except InvalidError:
        if _find_differing_paths(context, files, after=not reverse):
            raise
        file_patches = {}
    with open_tree_update(context.repo, changes or file_patches) as update:
        changes = changes or reconstruct_versions(update.index, file_patches, update.entries)
        yield update, update.plan_merge(changes, reverse=reverse)


def _load_file_patches(context: Context, request: Request | None, record: Request | Proposal) -> dict[str, FilePatch]:
    """Return the stored patch by path, with its secrets restored."""
    patch = context.store.read_attachment(record, "patch")
    if not patch:
        hint = "It stays in the clone that ran it."
        raise InvalidError(f"The patch of {record.display_name} {shorten_id(record.id)} is not stored here.", hint)
    redactor = create_redactor(context.registry.consumers.get(record.consumer_id) or Consumer(id=record.consumer_id))
    if request and request.redacted and not (patch := unredact_patch(context.repo, patch, record.files, redactor)):
        raise InvalidError(
            f"A secret was taken out of the patch of run {shorten_id(request.id)}, and its value is not known here.",
            "Set the consumer's secrets in the environment, or make the change by hand from `charter request show`.",
        )
    blobs, file_patches = {file.path: (file.before, file.after) for file in record.files}, {}
    for path, diff in split_patch(context.repo, patch).items():
        # A recorded path is redacted, and has "?" for bytes that are not UTF-8.
        if not (pair := blobs.get(path) or blobs.get(redactor.redact_text(path))):
            raise PatchConflictError(f"{path} is in the stored patch, but not among its recorded files")
        file_patches[path] = FilePatch(diff, pair)
    return file_patches


def _find_differing_paths(context: Context, files: list[FileChange], *, after: bool) -> list[str]:
    """Return the paths of `files` whose content is not what it was after the run, or before it."""
    blobs = hash_files(context.repo, [file.path for file in files])
    expected_blobs = ((file, file.after if after else file.before) for file in files)
    return [file.path for file, blob in expected_blobs if file.before == file.after or blobs.get(file.path) != blob]


def _to_display_path(path: str) -> str:
    return path.encode(errors="replace").decode()
