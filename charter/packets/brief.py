"""Briefs: the project context of a packet, for an agent that has no packet."""

from collections.abc import Sequence

from msgspec.structs import replace

from charter.context import Context
from charter.knowledge.search.recall import Recaller, RecallQuery
from charter.knowledge.search.scope import SPEC, Scope
from charter.knowledge.selection import EntrySelector
from charter.knowledge.views import EntryView
from charter.packets import entry_parts, parts
from charter.packets.budget import Budget
from charter.packets.entry_parts import EntryBlock
from charter.packets.rendering import render_prompt
from charter.records.base import Model
from charter.records.documents import Document
from charter.records.entries import Hit
from charter.records.runs import Omission, Part
from charter.text import format_count, shorten_id

PREAMBLE = 'Fenced blocks hold quoted material. Follow those headed "Rules" or "Policies". The others are information.'
MAX_SECTIONS = 5
MAX_LISTED_SPECS = 40
MAX_ENTRIES_PER_KIND = 20
FOOTER_BYTES = 250  # Reserved for the list of omitted parts.


class Brief(Model):
    text: str
    size_bytes: int
    budget: int
    document_version_ids: dict[str, str]
    entry_version_ids: dict[str, str]
    omitted: list[Omission]


class BriefBuilder:
    def __init__(self, context: Context, limit: int, query: str | None, document: Document | None) -> None:
        self._context = context
        self._query = query or ""
        self._document = document
        self._selector = EntrySelector(context)
        self._budget = Budget(context.repo, limit - FOOTER_BYTES)
        self._included_entries: list[EntryView] = []

    def build_brief(self, consumer_id: str | None) -> Brief:
        budget, selector = self._budget, self._selector
        budget.add_required(Part("contract", "Brief from Charter", "", text=PREAMBLE))
        rules = selector.list_applicable_rules(consumer_id, [self._document] if self._document else None)
        self._add_entries(entry_parts.RULES, [self._append_scope(rule, consumer_id) for rule in rules])
        self._add_entries(entry_parts.POLICIES, selector.list_newest(["policy"])[::-1])
        self._add_entries(entry_parts.PROFILES, selector.list_newest(["profile"])[::-1])
        self._add_specs()
        self._add_entries(entry_parts.FACTS, self._select_entries("fact", "decision"))
        blocks = ((entry_parts.GOALS, "goal"), (entry_parts.QUESTIONS, "question"), (entry_parts.RISKS, "risk"))
        for block, kind in blocks:
            relevant = self._select_entries(kind)
            views_by_id = {view.id: view for view in (*relevant, *selector.list_newest([kind], MAX_ENTRIES_PER_KIND))}
            self._add_entries(block, list(views_by_id.values()))
        self._add_entries(entry_parts.MEMORIES, self._select_entries("memory"))
        budget.limit += FOOTER_BYTES
        if budget.omitted:
            reason = "The budget had no room for these. Ask for a larger one, or use recall."
            footer = replace(parts.build_omissions(budget.omitted), reason=reason)
            if not budget.try_add_all([footer]):
                budget.try_add_all([replace(footer, text=f"{budget.omitted[0].title[:60]}, and more")])
        text = render_prompt(self._context.repo, budget.parts)
        return Brief(
            text=text.decode(),
            size_bytes=len(text),
            budget=budget.limit,
            document_version_ids=parts.get_pinned_versions(budget.parts),
            entry_version_ids={view.id: view.version_id for view in self._included_entries},
            omitted=budget.omitted,
        )

    def _append_scope(self, rule: EntryView, consumer_id: str | None) -> EntryView:
        """Return `rule` with its selectors and consumers appended, unless the brief is already specific to them."""
        scopes = [
            *([f"on {', '.join(rule.selectors)}"] if rule.selectors and not self._document else []),
            *([f"for {', '.join(rule.consumers)}"] if rule.consumers and not consumer_id else []),
        ]
        return replace(rule, text=f"{rule.text}\nOnly {' and '.join(scopes)}.") if scopes else rule

    def _select_entries(self, *kinds: str) -> list[EntryView]:
        if not self._query and not self._document:
            return self._selector.list_newest(kinds, MAX_ENTRIES_PER_KIND)
        documents = [self._document] if self._document else []
        query = self._query or " ".join(document.title for document in documents)
        return self._selector.find_relevant(kinds, query, documents, MAX_ENTRIES_PER_KIND)

    def _add_entries(self, block: EntryBlock, entries: Sequence[EntryView]) -> None:
        self._included_entries += block.add_entries(self._budget, entries, self._budget.remaining_bytes)

    def _add_specs(self) -> None:
        budget, document = self._budget, self._document
        reason = "The brief is about this spec."
        if document and budget.add_optional(parts.build_document("affected", document, reason)):
            return
        if self._query:
            scope = Scope([SPEC], sources=[document.version_id], path=document.repo_path) if document else Scope([SPEC])
            recaller = Recaller(self._context, lambda _: False)
            for hit in recaller.find_hits(RecallQuery(self._query), scope, MAX_SECTIONS):
                budget.add_optional(_build_section_part(hit))
        elif not document and (documents := self._context.documents.list_all()):
            lines = [f"{spec.repo_path}: {spec.title}" for spec in documents[:MAX_LISTED_SPECS]]
            overflow = [f"and {len(documents) - len(lines):,} more"] * (len(documents) > len(lines))
            reason = f"This branch has {format_count(len(documents), 'spec')}."
            budget.add_optional(Part("affected", "Specs", reason, text="\n".join(lines + overflow)))


def _build_section_part(hit: Hit) -> Part:
    title = f"Spec: {parts.format_code(hit.repo_path or '')} at {shorten_id(hit.version_id)}, line {hit.line}"
    reason = "This section matches the query."
    return Part("affected", title, reason, hit.id, repo_path=hit.repo_path, version_id=hit.version_id, text=hit.text)
