"""Lookup, construction and access checks shared by all entry operations."""

from collections.abc import Mapping, Sequence

from charter.authoring.authors import get_author, redact_secrets, require_text
from charter.consumers.matching import check_selector
from charter.context import Context
from charter.errors import InvalidError, NotFoundError
from charter.knowledge.citations import create_citation
from charter.knowledge.validation import MAX_TEXT_CHARACTERS, check_entry, get_kind, set_fields
from charter.knowledge.versions import check_version, format_label, store_new_entry
from charter.knowledge.views import EntryViewer
from charter.project.project import Project
from charter.records.base import generate_random_id
from charter.records.entries import Citation, Entry
from charter.records.kinds import KINDS, Kind
from charter.records.runs import Request
from charter.store.transaction import Transaction
from charter.text import shorten_id


def build_entry(
    transaction: Transaction,
    context: Context,
    entry_id: str,
    kind: str,
    text: str,
    author: str | None,
    fields: Mapping[str, object],
) -> Entry:
    rules, now, actor = get_kind(kind), transaction.next_timestamp(), get_author(transaction, context, author)
    _check_authority(transaction, rules)
    entry = Entry(
        id=entry_id,
        created_at=now,
        updated_at=now,
        kind=rules.name,
        status=rules.first_status,
        text=sanitize_texts(transaction, context, rules.name, [text])[0],
        version=1,
        version_id=generate_random_id(),
        created_by=actor,
        updated_by=actor,
        request_id=transaction.caused_by,
        session_id=transaction.caused_by or transaction.session_id,
    )
    write_fields(transaction, context, entry, fields)
    return entry


def save_new_entry(transaction: Transaction, context: Context, entry: Entry) -> None:
    check_entry(entry)
    for existing in context.index.find(Entry, kind=entry.kind) if entry.name else ():
        if existing.name == entry.name and existing.status == "active":
            command = f"charter {entry.kind} update {shorten_id(existing.id)} --expect {existing.version}"
            raise InvalidError(f"There is a {entry.kind} '{entry.name}' already.", f"Change it with `{command}`.")
    store_new_entry(transaction, context, entry)


def pin_citations(transaction: Transaction, context: Context, names: Sequence[str]) -> list[Citation]:
    citations = (create_citation(transaction, context.view, name) for name in names)
    return list({citation.id: citation for citation in citations}.values())


def find_entry(project: Project, context: Context, name: str, kind: str | None) -> Entry:
    named = context.index.find(Entry, kind=kind) if kind in ("profile", "policy") else []
    entry = next((match for match in named[::-1] if match.name == name), None)
    try:
        entry = entry or context.index.resolve(Entry, name)
    except NotFoundError:
        entry = None
    if entry is None or not can_read_entry(project, context, entry):
        raise NotFoundError(f"There is no {kind or 'entry'} '{name}'.", f"See `charter {kind or 'fact'} list`.")
    if kind and entry.kind != kind:
        hint = f"Use `charter {entry.kind}`."
        raise InvalidError(f"That is {format_label(entry)}, which is not of kind `{kind}`.", hint)
    return entry


def get_entry_for_update(
    project: Project, transaction: Transaction, context: Context, name: str, kind: str | None, expect: str | None
) -> Entry:
    entry = find_entry(project, context, name, kind)
    _check_authority(transaction, KINDS[entry.kind])
    check_version(entry, expect)
    return entry


def can_read_entry(project: Project, context: Context, entry: Entry) -> bool:
    """Return False if a run is calling and `entry` is another author's private entry, since run output is shared."""
    request = context.index.get(Request, project.request_id) if entry.private else None
    return request is None or request.consumer_id == entry.created_by


def build_transition_error(context: Context, entry: Entry, action: str) -> InvalidError:
    view = EntryViewer(context).build_view(entry)
    hint = f"The legal moves are: {', '.join(view.moves)}." if view.moves else "No move is legal now."
    message = f"The {format_label(entry)} is {view.status}, and cannot be {action}."
    return InvalidError(message, hint, code="illegal-move")


def _check_authority(transaction: Transaction, kind: Kind) -> None:
    if kind.is_for_people and transaction.caused_by:
        raise InvalidError(f"A run cannot write a {kind.name}.", "Add an idea, and a person decides.")


def write_fields(transaction: Transaction, context: Context, entry: Entry, fields: Mapping[str, object]) -> None:
    redacted_fields = {
        name: redact_secrets(transaction, context, value) if isinstance(value, str) else value
        for name, value in fields.items()
    }
    set_fields(entry, redacted_fields)
    if fields.get("consumers"):
        entry.consumers = [context.registry.resolve_id(name) for name in entry.consumers]
    for selector in entry.selectors:
        check_selector(selector)


def sanitize_texts(transaction: Transaction, context: Context, noun: str, texts: Sequence[str]) -> list[str]:
    return [redact_secrets(transaction, context, require_text(noun, text, MAX_TEXT_CHARACTERS)) for text in texts]
