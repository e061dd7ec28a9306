"""Status transitions of entries."""

from collections.abc import Sequence
from typing import Unpack

from charter.authoring.authors import get_author, redact_secrets, require_text
from charter.authoring.entries import (
    build_entry,
    build_transition_error,
    find_entry,
    get_entry_for_update,
    pin_citations,
    save_new_entry,
)
from charter.authoring.tasks import queue_task
from charter.context import Context
from charter.errors import InvalidError
from charter.knowledge.staleness import find_transitive_dependants
from charter.knowledge.validation import MAX_TEXT_CHARACTERS, EntryFields
from charter.knowledge.versions import format_label, store_update
from charter.knowledge.views import EntryView, EntryViewer
from charter.operations.decorators import operation
from charter.operations.entries import show_entry
from charter.project.project import Project
from charter.records.base import derive_id, extend_record, generate_random_id
from charter.records.entries import Entry
from charter.records.kinds import KINDS, EntryKind
from charter.records.runs import Request
from charter.records.work import WorkItem
from charter.store.transaction import Transaction
from charter.text import format_list, shorten_id, to_single_line
from charter.work.outcomes import close_unclaimed, reopen_delivery
from charter.work.tasks import Task

MAX_TITLE_CHARACTERS = 200


class Moved(EntryView, kw_only=True):
    suspect_ids: list[str]  # The entries that depend on this one and are now suspect.


@operation
def move_entry(
    project: Project,
    name: str,
    move: str,
    *,
    note: str | None = None,
    rationale: str | None = None,
    expect: str | None = None,
    kind: EntryKind | None = None,
    author: str | None = None,
) -> Moved:
    """Apply the transition `move`, such as `withdraw` or `answer`. `note` is the reason, answer or new decision."""
    with project.open_write("human.ui", sync=True) as (transaction, context):
        entry = get_entry_for_update(project, transaction, context, name, kind, expect)
        view, actor = EntryViewer(context).build_view(entry), get_author(transaction, context, author)
        if move not in view.moves:
            raise build_transition_error(context, entry, f"moved by `{to_single_line(move, 40)}`")
        transitions = KINDS[entry.kind].list_transitions(entry.status)
        transition = next((rule for rule in transitions if rule.verb == move), None)
        if note or (transition and transition.note):
            noun = transition.note if transition and transition.note else "note"
            entry.note = redact_secrets(transaction, context, require_text(noun, note or "", MAX_TEXT_CHARACTERS))
        if transition is None:
            entry.reaffirmed = sorted({*entry.reaffirmed, *(cause.key for cause in view.suspicions)})
        else:
            _check_transition(transaction, view, move)
            entry.status = transition.to
        if move == "supersede":
            entry.successor_id = _create_successor(transaction, context, entry, rationale, author).id
        elif move == "promote":
            entry.successor_id = derive_id("promotion", entry.id)
        store_update(transaction, context, entry, move, actor)
        _update_related_work(transaction, context, entry, move)
        viewer = EntryViewer(context)
        dependant_ids = find_transitive_dependants(context.index, [entry.id])
        dependants = (viewer.build_view(context.index.resolve(Entry, entry_id)) for entry_id in dependant_ids)
        suspect_ids = [dependant.id for dependant in dependants if dependant.suspicions]
        return extend_record(viewer.build_view(entry), Moved, suspect_ids=suspect_ids)


def promote_entry(
    project: Project,
    entry: str,
    *,
    evidence: Sequence[str] = (),
    public: bool = False,
    author: str | None = None,
    **fields: Unpack[EntryFields],
) -> EntryView:
    """Create a fact from a memory, or a work item from an idea. A private memory's fact is private unless `public`."""
    if show_entry(project, entry).kind == "idea":
        return move_entry(project, entry, "promote", author=author)
    return _promote_memory(project, entry, evidence, public, author, fields)


@operation
def _promote_memory(
    project: Project, name: str, evidence: Sequence[str], public: bool, author: str | None, fields: EntryFields
) -> EntryView:
    with project.open_write("human.ui") as (transaction, context):
        memory, viewer = find_entry(project, context, name, None), EntryViewer(context)
        if memory.kind != "memory" or not viewer.build_view(memory).is_current:
            raise build_transition_error(context, memory, "promoted")
        fact_id = derive_id("promotion", memory.id, public and memory.private)
        fact = context.index.get(Entry, fact_id)
        if fact is None:
            overrides = {name: value for name, value in fields.items() if value is not None}
            defaults = {"topic": "pattern", "provenance": "conversation"}
            fact = build_entry(transaction, context, fact_id, "fact", memory.text, author, defaults | overrides)
            fact.citations, fact.vector = pin_citations(transaction, context, [memory.id]), memory.vector
            fact.evidence = [*memory.evidence, *(redact_secrets(transaction, context, text) for text in evidence)]
            fact.private = memory.private and not public
            fact.origin_id = None if memory.private else memory.id
            save_new_entry(transaction, context, fact)
        return viewer.build_view(fact)


def _check_transition(transaction: Transaction, view: EntryView, move: str) -> None:
    if move == "achieve" and (unmet := [str(number) for number, row in enumerate(view.rows, 1) if not row.done]):
        hint = f"Give it with `charter goal check {shorten_id(view.id)} {unmet[0]} --evidence TEXT`."
        raise InvalidError(f"The {format_label(view)} lacks evidence for criterion {format_list(unmet, 10)}.", hint)
    if move == "complete" and view.counts and view.counts.done < view.counts.total:
        remaining = view.counts.total - view.counts.done
        hint = "Finish them, or abandon the plan."
        raise InvalidError(f"The {format_label(view)} has unfinished steps: {remaining}.", hint)
    request = transaction.index.get(Request, transaction.caused_by)
    if request and view.blocked_ids and view.request_id != request.id:
        is_own_answer = move == "answer" and view.created_by == request.consumer_id
        if move == "withdraw" or is_own_answer:
            message = "A run cannot withdraw an entry that blocks work, or answer its own consumer's blocking question."
            raise InvalidError(message, "Report `blocked`, and a person decides.")


def _create_successor(
    transaction: Transaction, context: Context, old: Entry, rationale: str | None, author: str | None
) -> Entry:
    fields = {"rationale": rationale}
    new = build_entry(transaction, context, generate_random_id(), "decision", old.note or "", author, fields)
    new.origin_id, new.private, old.note = old.id, old.private, None
    save_new_entry(transaction, context, new)
    return new


def _update_related_work(transaction: Transaction, context: Context, entry: Entry, move: str) -> None:
    index = context.index
    if move == "promote":
        title = to_single_line(entry.text, MAX_TITLE_CHARACTERS)
        task = Task(title, "" if title == entry.text else entry.text, cites=[entry.id])
        queue_task(transaction, context, task, derive_id("promotion", entry.id))
    elif move == "answer":
        # The consumer that asked has probably reported `blocked`, so reopen those deliveries.
        for item in index.get_all(WorkItem, entry.holds):
            for delivery_key in [key for key, delivery in item.deliveries.items() if delivery.outcome == "blocked"]:
                reopen_delivery(transaction, item, delivery_key)
    elif entry.kind == "plan" and move in ("abandon", "withdraw"):
        for item in index.find(WorkItem, plan_id=entry.id):
            close_unclaimed(transaction, item, f"Its plan was {entry.status}.")
