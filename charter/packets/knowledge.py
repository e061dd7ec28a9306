"""Selects the entries that a packet includes."""

from collections.abc import Sequence

from charter.context import Context
from charter.knowledge.selection import EntrySelector
from charter.knowledge.views import EntryView
from charter.packets import entry_parts
from charter.packets.budget import Budget
from charter.records.consumers import Consumer
from charter.records.documents import Document
from charter.records.runs import Part
from charter.records.work import WorkItem
from charter.specs.content import read_text
from charter.work.queue import build_match_subject

MAX_RECALLED_BYTES = 12_000
RECALLED_BUDGET_FRACTION = 0.15  # Facts and memories together may use this fraction, up to `MAX_RECALLED_BYTES`.
MAX_FACTS = 15
MAX_MEMORIES = 8
MAX_QUERY_LENGTH = 20_000


class PacketKnowledge:
    def __init__(self, context: Context, consumer: Consumer, budget: Budget) -> None:
        self._context = context
        self._consumer = consumer
        self._budget = budget
        self._selector = EntrySelector(context)
        self.version_ids: dict[str, str] = {}  # The version of each included entry, by entry id.

    def add_rules_and_answers(
        self, items: Sequence[WorkItem], extra: Sequence[Part] = (), *, required: bool = False
    ) -> bool:
        """Add `extra` and the rules and answers for `items`, all or none. Return whether they fit."""
        rules = self._filter_new(self._selector.list_applicable_rules(self._consumer.id, self._list_documents(items)))
        answers = self._filter_new(self._selector.list_answered_questions(items))
        blocks = ((entry_parts.RULES, rules), (entry_parts.ANSWERS, answers))
        new_parts = [*extra, *(block.build_part(entries) for block, entries in blocks if entries)]
        if required:
            for part in new_parts:
                self._budget.add_required(part)
        elif not self._budget.try_add_all(new_parts):
            return False
        self._mark_included([*rules, *answers])
        return True

    def add_origin_entries(self, item: WorkItem) -> None:
        for entry in self._filter_new(self._selector.list_linked_entries(item)):
            if self._budget.add_optional(entry_parts.build_origin_block(entry).build_part([entry])):
                self._mark_included([entry])

    def add_recalled_entries(self, items: Sequence[WorkItem]) -> None:
        budget, documents, query = self._budget, self._list_documents(items), self._build_query()
        max_used_bytes = budget.used_bytes + min(MAX_RECALLED_BYTES, int(budget.limit * RECALLED_BUDGET_FRACTION))
        for block, kinds, limit in (
            (entry_parts.FACTS, ("fact", "decision"), MAX_FACTS),
            (entry_parts.MEMORIES, ("memory",), MAX_MEMORIES),
        ):
            entries = self._filter_new(self._selector.find_relevant(kinds, query, documents, limit))
            self._mark_included(block.add_entries(budget, entries, max_used_bytes - budget.used_bytes))

    def _list_documents(self, items: Sequence[WorkItem]) -> list[Document]:
        """Return the items' documents with their old versions, so that removing a tag or spec bypasses no rule."""
        attached = (self._context.documents.get(name) for item in items for name in item.attached_document_ids)
        changed = (spec for item in items for spec in build_match_subject(self._context, item).documents)
        return [*changed, *filter(None, attached)]

    def _build_query(self) -> str:
        """Build the search query from the packet's task and passages, and the ids and changed lines of its specs."""
        repo, texts = self._context.repo, []
        for part in self._budget.parts:
            if part.role == "change":
                blobs = (part.base_version_id, part.version_id)
                old, new = ((read_text(repo, blob) or "").split("\n") for blob in blobs)
                changed = set(old) ^ set(new)
                texts += [part.document_id or "", *(line for line in (*new, *old) if line in changed)]
            elif part.role in ("task", "passage"):
                texts.append(part.text or "")
        return "\n".join(texts)[:MAX_QUERY_LENGTH]

    def _filter_new(self, entries: Sequence[EntryView]) -> list[EntryView]:
        return [entry for entry in entries if entry.id not in self.version_ids]

    def _mark_included(self, entries: Sequence[EntryView]) -> None:
        self.version_ids |= {entry.id: entry.version_id for entry in entries}
