"""Search (`recall`), saved search results (witnesses), stored answers and briefs."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from charter.authoring.authors import get_author, redact_secrets, require_text
from charter.authoring.entries import can_read_entry
from charter.context import Context
from charter.errors import InvalidError, NotFoundError
from charter.knowledge.search.recall import Recaller, RecallQuery
from charter.knowledge.search.scope import SPEC, Scope
from charter.knowledge.selection import find_document_dependants
from charter.knowledge.validation import MAX_TEXT_CHARACTERS, check_vector
from charter.knowledge.views import EntryView
from charter.knowledge.witnesses import WitnessView, build_witness_view
from charter.operations.decorators import operation
from charter.packets.brief import Brief, BriefBuilder
from charter.project.project import Project
from charter.records.base import Model, generate_id
from charter.records.entries import Entry, Hit, Witness
from charter.records.kinds import KINDS, TOPICS
from charter.records.runs import Request
from charter.text import format_count, shorten_id, to_single_line

DEFAULT_LIMIT = 10
DEFAULT_BRIEF_BYTES = 16_000
MIN_BRIEF_BYTES = 400


class Recall(Model):
    query: str
    hits: list[Hit]
    witness_id: str | None = None
    omitted: int = 0  # The number of hits omitted to fit the budget.


class FoundAnswer(Model):
    answer: EntryView | None  # None if no stored answer can be reused.
    similarity: float | None = None  # The cosine similarity, or 1 for an identical question.


@operation
def search_knowledge(
    project: Project,
    query: str,
    *,
    kinds: Sequence[str] = (),
    topic: str | None = None,
    document: str | None = None,
    by: str | None = None,
    limit: int | None = None,
    budget: int | None = None,
    vector: Sequence[float] = (),
    semantic: bool = False,
    witness: bool = False,
    idempotency_key: str | None = None,
) -> Recall:
    """Search entries and this branch's specs, best match first. `kinds` may include `spec`. `budget` is in bytes."""
    query = require_text("query", query, MAX_TEXT_CHARACTERS) if query.strip() or not vector else ""
    # The result repeats the query, so it must be valid UTF-8.
    query.encode()
    _check_choices("kind", kinds, [*KINDS, SPEC])
    _check_choices("topic", [topic] if topic else [], TOPICS)
    check_vector(vector)
    if min(limit or 0, budget or 0) < 0:
        raise InvalidError("A limit or a budget cannot be negative.", "Give 0 or more.")
    if semantic and vector:
        raise InvalidError("Vectors from two models cannot be compared.", "Give either --vector or --semantic.")
    search_query, embedder = RecallQuery(query, vector), None
    if semantic:
        from charter.knowledge.search.model import load_embedder

        embedder = load_embedder()
        search_query = RecallQuery(query, embedder.embed_text(query), embedder.name)
    with project.open_synced_read() as context:
        scope = Scope(kinds or ["fact"] * bool(topic), topic or None, by or None)
        recaller = Recaller(context, partial(can_read_entry, project, context))
        if document:
            target = context.documents.resolve(document)
            sources = [target.version_id, *find_document_dependants(context, [target])]
            scope = scope._replace(sources=sources, path=target.repo_path)
        if embedder:
            recaller.embed_all(embedder, scope)
        hits = recaller.find_hits(search_query, scope, DEFAULT_LIMIT if limit is None else limit)
    selected = hits if budget is None else _fit_to_budget(budget, hits)
    result = Recall(query, selected, omitted=len(hits) - len(selected))
    return _save_witness(project, result, idempotency_key) if witness else result


@operation
def show_witness(project: Project, name: str) -> WitnessView:
    """Return the saved search results, with the current state of each hit."""
    with project.open_synced_read() as context:
        return build_witness_view(context, _find_witness(project, context, name))


@operation
def list_witnesses(project: Project, *, limit: int | None = None) -> list[Witness]:
    """Return witnesses, oldest first. `limit` selects the newest."""
    with project.open_read() as context:
        newest = context.index.iter_newest(Witness)
        return list(islice(filter(partial(_can_read_witness, project, context), newest), limit))[::-1]


@operation
def find_answer(
    project: Project, question: str, *, vector: Sequence[float] = (), similarity: float | None = None
) -> FoundAnswer:
    """Return a stored answer to `question`, or to one whose cosine similarity to `vector` is at least `similarity`."""
    question = require_text("question", question, MAX_TEXT_CHARACTERS)
    check_vector(vector)
    if similarity is not None and not 0 < similarity <= 1:
        raise InvalidError("The similarity is out of range.", "Use more than 0 and at most 1, such as 0.98.")
    if similarity is not None and not vector:
        raise InvalidError("A similarity needs the question's vector.", "Give --vector, as when the answer was added.")
    with project.open_synced_read() as context:
        recaller = Recaller(context, partial(can_read_entry, project, context))
        return FoundAnswer(*recaller.find_answer(question, vector, similarity) or (None, None))


@operation
def build_brief(
    project: Project,
    query: str | None = None,
    *,
    document: str | None = None,
    consumer: str | None = None,
    budget: int = DEFAULT_BRIEF_BYTES,
) -> Brief:
    """Return the context for working on the project, `query` or `document`, in at most `budget` bytes."""
    if budget < MIN_BRIEF_BYTES:
        raise InvalidError(f"No brief fits in {budget:,} bytes.", f"Give a budget of {MIN_BRIEF_BYTES} or more.")
    with project.open_synced_read() as context:
        request = context.index.get(Request, project.request_id)
        consumer_id = context.registry.resolve_id(consumer) if consumer else request.consumer_id if request else None
        target = context.documents.resolve(document) if document else None
        return BriefBuilder(context, budget, (query or "").strip(), target).build_brief(consumer_id)


def _check_choices(noun: str, names: Sequence[str], choices: Sequence[str]) -> None:
    for name in names:
        if name not in choices:
            hint = f"Use one of: {', '.join(choices)}."
            raise InvalidError(f"'{to_single_line(name, 60)}' is not a valid {noun}.", hint)


def _fit_to_budget(budget: int, hits: list[Hit]) -> list[Hit]:
    """Return the hits that fit in `budget` bytes. A hit that does not fit is skipped, not truncated."""
    selected = []
    for hit in hits:
        if (size := len(hit.text.encode())) <= budget:
            selected.append(hit)
            budget -= size
    return selected


def _save_witness(project: Project, result: Recall, idempotency_key: str | None) -> Recall:
    with project.open_write("human.ui") as (transaction, context):
        witness_id = generate_id(Witness.record_type, idempotency_key)
        if context.index.get(Witness, witness_id):
            existing = _find_witness(project, context, witness_id)
            return Recall(existing.query, existing.hits, existing.id, result.omitted)
        witness = Witness(
            id=witness_id,
            created_at=transaction.next_timestamp(),
            query=redact_secrets(transaction, context, result.query),
            hits=result.hits,
            created_by=get_author(transaction, context),
            request_id=transaction.caused_by,
        )
        transaction.put(witness)
        # Omit the query from the commit subject, since it may reveal the text of a private hit.
        hit_count = format_count(len(result.hits), "hit")
        transaction.add_summary(f"Witness {shorten_id(witness.id)}, a recall of {hit_count}")
        return Recall(result.query, result.hits, witness.id, result.omitted)


def _find_witness(project: Project, context: Context, name: str) -> Witness:
    witness = context.index.resolve(Witness, name)
    if not _can_read_witness(project, context, witness):
        raise NotFoundError(f"There is no witness '{name}'.", "See `charter witness list`.")
    return witness


def _can_read_witness(project: Project, context: Context, witness: Witness) -> bool:
    entries = (context.index.get(Entry, hit.id) for hit in witness.hits if not hit.repo_path)
    return all(can_read_entry(project, context, entry) for entry in entries if entry)
