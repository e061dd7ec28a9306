"""Compares a witness (saved search results) with the current state of its hits."""

from difflib import SequenceMatcher

from charter.context import Context
from charter.history.view import WorktreeView
from charter.knowledge.search.recall import Recaller
from charter.knowledge.sections import split_sections
from charter.knowledge.views import EntryViewer
from charter.records.base import Model, extend_record
from charter.records.entries import Entry, Hit, Witness
from charter.specs.content import read_text

MIN_SIMILARITY = 0.5


class HitToday(Model):
    id: str
    status: str  # As for a hit, or `withdrawn`, `expired` and so on, or `gone` if it is not on this branch.
    changed: bool  # Whether the text or status differs from the saved hit.
    version_id: str | None = None
    text: str | None = None


class WitnessView(Witness, kw_only=True):
    current: list[HitToday]  # Parallel to `hits`.


def build_witness_view(context: Context, witness: Witness) -> WitnessView:
    viewer, recaller = EntryViewer(context), Recaller(context, lambda _: True)

    def compare_hit(hit: Hit) -> HitToday:
        if hit.repo_path:
            return _compare_section(context.view, hit)
        entry = context.index.get(Entry, hit.id)
        if entry is None:
            return HitToday(hit.id, "gone", True)
        new = recaller.build_hit(viewer.build_view(entry), hit.score)
        return HitToday(hit.id, new.status, (new.text, new.status) != (hit.text, hit.status), new.version_id, new.text)

    return extend_record(witness, WitnessView, current=[compare_hit(hit) for hit in witness.hits])


def _compare_section(view: WorktreeView, hit: Hit) -> HitToday:
    document = view.documents.get_by_path(view.get_current_path(hit.repo_path or "", hit.version_id, hit.id))
    if document is None:
        return HitToday(hit.id, "gone", True)
    text = hit.text if document.version_id == hit.version_id else _find_similar_section(view, document.version_id, hit)
    status = "gone" if text is None else document.status
    return HitToday(document.id, status, (text, status) != (hit.text, hit.status), document.version_id, text)


def _find_similar_section(view: WorktreeView, version_id: str, hit: Hit) -> str | None:
    """Return the section text most similar to `hit`: under the same heading if that exists, else under any."""
    sections = split_sections(read_text(view.repo, version_id) or "")
    same_heading = [section for section in sections if section.heading == hit.heading]
    matcher = SequenceMatcher(b=hit.text.split(), autojunk=False)

    def compute_similarity(text: str) -> float:
        matcher.set_seq1(text.split())
        return matcher.quick_ratio()

    best = max((section.text for section in same_heading or sections), key=compute_similarity, default=None)
    return best if best and (same_heading or compute_similarity(best) >= MIN_SIMILARITY) else None
