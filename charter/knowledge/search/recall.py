"""Searches the entries and spec sections that are currently valid on this branch."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from charter.context import Context
from charter.knowledge.answers import is_reusable
from charter.knowledge.search.entries import hash_question, index_entries
from charter.knowledge.search.index import SearchIndex, with_search_index
from charter.knowledge.search.ranking import KeywordSearch
from charter.knowledge.search.scope import SPEC, Scope
from charter.knowledge.search.specs import index_specs
from charter.knowledge.search.vectors import CALLER_MODEL, blend_scores, compute_cosines, store_vector
from charter.knowledge.search.words import parse_query
from charter.knowledge.views import EntryView, EntryViewer
from charter.records.entries import Entry, Hit

if TYPE_CHECKING:
    from charter.knowledge.search.model import Embedder


MIN_DEPTH = 60
DEPTH_GROWTH_FACTOR = 8
EMBED_BATCH_SIZE = 256
EPSILON = 1e-6  # Stored vectors are 32-bit floats, so equal vectors can have a cosine slightly below 1.


class RecallQuery(NamedTuple):
    text: str
    vector: Sequence[float] = ()
    model: str = CALLER_MODEL  # The embedding model that produced `vector`.
    by_neighbours: bool = True  # Whether a memory can match on the words of adjacent memories alone.


class Recaller:
    def __init__(self, context: Context, is_visible: Callable[[Entry], bool]) -> None:
        self._context = context
        self._view = context.view
        self._viewer = EntryViewer(context)
        self._is_visible = is_visible

    def find_hits(self, query: RecallQuery, scope: Scope, limit: int) -> list[Hit]:

        def rank_hits(search: SearchIndex) -> list[Hit]:
            where = scope.build_where_clause(self._view.key, self._context.now)
            word_search = KeywordSearch(search, parse_query(query.text), scope.tables, where)
            cosines = compute_cosines(search, query.model, query.vector, where) if query.vector else {}
            depth = max(MIN_DEPTH, 2 * limit)
            while True:
                scores = blend_scores(word_search.compute_scores(depth, by_neighbours=query.by_neighbours), cosines)
                hits = list(islice(self._iter_hits(search, scores, scope), limit))
                if len(hits) == limit or word_search.is_exhausted:
                    return hits
                depth *= DEPTH_GROWTH_FACTOR

        return self._run_search(scope, rank_hits)

    def find_answer(
        self, question: str, vector: Sequence[float], cutoff: float | None
    ) -> tuple[EntryView, float] | None:
        """Return the newest answer to exactly `question`, or else the most similar answer, with its similarity."""
        scope = Scope(["answer"])

        def find_match(search: SearchIndex) -> tuple[EntryView, float] | None:
            where = scope.build_where_clause(self._view.key, self._context.now)
            cosines = compute_cosines(search, CALLER_MODEL, vector, where) if cutoff is not None else {}
            scores = {key: min(cosine, 1.0) for key, cosine in cosines.items() if cosine >= (cutoff or 0) - EPSILON}
            sql = "SELECT key FROM passages WHERE asked = ? ORDER BY key DESC"
            exact = search.fetch_column(sql, hash_question(question))
            for key in (*exact, *sorted(scores, key=lambda key: (-scores[key], -key))):
                view = self.get_current_view(search.fetch_value("SELECT source FROM passages WHERE key = ?", key))
                if view and self.get_status(view) == "active":
                    return view, 1.0 if key in exact else round(scores[key], 4)
            return None

        return self._run_search(scope, find_match)

    def embed_all(self, embedder: Embedder, scope: Scope) -> None:
        """Embed each passage in `scope`. The model runs between batches, so it does not block other searches."""
        condition, values = scope.build_where_clause(self._view.key, self._context.now)
        text_sql = "coalesce(heading || char(10), '') || text"
        sql = f"""SELECT key, {text_sql} FROM passages WHERE key > ? AND {condition} AND NOT EXISTS
                  (SELECT 1 FROM vectors WHERE vectors.key = passages.key AND model = ?) ORDER BY key LIMIT ?"""

        def swap_batch(results: list[tuple[int, str, Sequence[float]]], search: SearchIndex) -> list[tuple[int, str]]:
            for key, text, vector in results:
                if search.fetch_value(f"SELECT {text_sql} FROM passages WHERE key = ?", key) == text:
                    store_vector(search, key, embedder.name, vector)
            last_key = results[-1][0] if results else -(2**63)
            return search.fetch_rows(sql, last_key, *values, embedder.name, EMBED_BATCH_SIZE)

        results: list[tuple[int, str, Sequence[float]]] = []
        while batch := self._run_search(scope, partial(swap_batch, results)):
            results = [(key, text, embedder.embed_text(text)) for key, text in batch]

    def get_current_view(self, entry_id: str) -> EntryView | None:
        entry = self._context.index.get(Entry, entry_id)
        view = self._viewer.build_view(entry) if entry and self._is_visible(entry) else None
        return view if view and view.is_current else None

    def get_status(self, view: EntryView) -> str:
        """Return `view.status`, or `suspect` for any stale current entry, even an open or answered one."""
        is_outdated = view.kind == "answer" and not is_reusable(self._view, self._viewer, view)
        return "suspect" if view.is_current and (view.suspicions or is_outdated) else view.status

    def build_hit(self, view: EntryView, score: float) -> Hit:
        return Hit(
            id=view.id,
            kind=view.kind,
            text=f"{view.text}\nAnswer: {view.note}" if view.status == "answered" else view.text,
            version_id=view.version_id,
            score=score,
            status=self.get_status(view),
            heading=view.question or view.name or view.level,
        )

    def _run_search[T](self, scope: Scope, action: Callable[[SearchIndex], T]) -> T:
        def update_and_search(search: SearchIndex) -> T:
            if scope.tables != ["sections"]:
                index_entries(search, self._view.repo, self._context.index.tip)
            if "sections" in scope.tables:
                index_specs(search, self._view)
            return action(search)

        return with_search_index(self._view.repo, update_and_search)

    def _iter_hits(self, search: SearchIndex, scores: dict[int, float], scope: Scope) -> Iterator[Hit]:
        """Yield hits by descending score. Ties order entries newest first, and sections by position in the spec."""
        for key in sorted(scores, key=lambda key: (-scores[key], -abs(key))):
            sql = "SELECT kind, source, line, heading, text FROM passages WHERE key = ?"
            ((kind, source, line, heading, text),), score = search.fetch_rows(sql, key), round(scores[key], 4)
            if kind != SPEC:
                yield from (self.build_hit(view, score) for view in filter(None, [self.get_current_view(source)]))
                continue
            paths_sql = "SELECT path FROM specs WHERE view = ? AND blob = ?"
            for path in search.fetch_column(paths_sql, self._view.key, source):
                if (document := self._view.documents.get_by_path(path)) and scope.path in (None, path):
                    yield Hit(
                        id=document.id,
                        kind=SPEC,
                        text=text,
                        version_id=source,
                        score=score,
                        status=document.status,
                        repo_path=path,
                        heading=heading or document.title,
                        line=line,
                    )
