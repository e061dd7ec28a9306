"""Locates the passage of a span in the current version of its document."""

from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from charter.history.view import WorktreeView
from charter.records.comments import Annotation, Span
from charter.records.documents import Change, Document
from charter.specs.content import read_raw_text
from charter.specs.graph import find_shortest_path

if TYPE_CHECKING:
    from charter.specs.anchoring.revision import TextRevision

Offsets = tuple[int, int]

MIN_RESTORED_WORDS = 5  # The minimum length at which a deleted passage is matched again when it is restored.
MAX_CACHED_OFFSETS = 100_000
_offset_cache: dict[tuple[str, str, Offsets], Offsets | None] = {}


class Passage(NamedTuple):
    document: Document
    start: int
    end: int
    document_text: str

    @property
    def text(self) -> str:
        return self.document_text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.document_text.count("\n", 0, self.start) + 1


def find_document(view: WorktreeView, annotation: Annotation) -> Document | None:
    path = view.get_current_path(annotation.repo_path, annotation.document_version_id, annotation.document_id)
    return view.documents.get_by_path(path)


class SpanFinder:
    def __init__(self, view: WorktreeView) -> None:
        self._view = view
        self._get_text = lru_cache(maxsize=64)(self._read_text)
        self._get_revision = lru_cache(maxsize=64)(self._build_revision)
        self._get_successors = lru_cache(maxsize=4)(self._read_successors)

    def find_passage(self, span: Span) -> Passage | None:
        document = find_document(self._view, span)
        if document is None:
            return None
        offsets: Offsets | None = (span.start_offset, span.end_offset)
        if document.version_id != span.document_version_id:
            offsets = self._track_span(span, document)
        return Passage(document, *offsets, self._get_text(document.version_id)) if offsets else None

    def _track_span(self, span: Span, document: Document) -> Offsets | None:
        """Map the span's offsets through each intermediate version, if any, since small edits are less ambiguous."""
        from charter.specs.anchoring.revision import find_quote, is_same_passage

        first, last = span.document_version_id, document.version_id
        successors = self._get_successors(document.repo_path)
        blobs = find_shortest_path(first, last, lambda blob: successors.get(blob, ())) or [first, last]
        offsets, text = (span.start_offset, span.end_offset), self._get_text(last)
        for old, new in pairwise(blobs):
            if new_offsets := self._map_offsets(old, new, offsets):
                offsets = new_offsets
                continue
            passage = self._get_text(old)[slice(*offsets)]
            if len(passage.split()) < MIN_RESTORED_WORDS or find_quote(self._get_text(new), passage):
                return None
            matches = find_quote(text, passage)
            return matches[0] if len(matches) == 1 else None
        return offsets if len(blobs) == 2 or is_same_passage(span.quoted_text, text[slice(*offsets)]) else None

    def _map_offsets(self, old: str, new: str, offsets: Offsets) -> Offsets | None:
        # Blobs are immutable, so the result can be cached for the lifetime of a server.
        key = (old, new, offsets)
        if key in _offset_cache:
            return _offset_cache.get(key)
        if len(_offset_cache) > MAX_CACHED_OFFSETS:
            _offset_cache.clear()
        new_offsets = _offset_cache[key] = self._get_revision(old, new).map_offsets(*offsets)
        return new_offsets

    def _read_successors(self, path: str) -> dict[str, list[str]]:
        successors: dict[str, list[str]] = {}
        for step in self._view.lineage.list_steps(path):
            change = self._view.index.get(Change, step.change_id) if step.is_merge else None
            for old in (step.old, *(change.merged if change else ())):
                if old and step.new:
                    successors.setdefault(old, []).append(step.new)
        return successors

    def _build_revision(self, old: str, new: str) -> TextRevision:
        from charter.specs.anchoring.revision import TextRevision

        return TextRevision(self._get_text(old), self._get_text(new))

    def _read_text(self, blob: str) -> str:
        """Return the text of `blob`, or "" if it is missing, as the version of a fetched span may be."""
        return (read_raw_text(self._view.repo, blob) or "") if self._view.repo.objects.resolve(blob) else ""
