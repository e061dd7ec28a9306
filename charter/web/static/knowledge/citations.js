// The knowledge entries that cite a document.

import { getPage } from "../core/api.js";
import { h } from "../core/dom.js";
import { buildUrl } from "../core/routes.js";
import { renderBadge } from "../ui/components.js";
import { renderEntryCard } from "./card.js";

const MAX_ENTRIES = 20;

export const loadCitingEntries = (documentId) => getPage("/entries", { cites: documentId, limit: MAX_ENTRIES });

export function renderCitingEntries(documentId, { items, hasMore }) {
  if (!items.length) return null;
  const suspectCount = items.filter(({ suspicions }) => suspicions.length).length;
  const summary = items.length === 1 ? "1 entry depends" : `${items.length}${hasMore ? "+" : ""} entries depend`;
  const cards = items.toReversed().map((entry) => renderEntryCard(entry));
  return h(
    "details.citing",
    h("summary", `${summary} on this document `, suspectCount > 0 && renderBadge("suspect", `${suspectCount} suspect`)),
    h("ul.stack.tight", cards),
    hasMore && h("a", { href: buildUrl("knowledge", null, { cites: documentId }) }, "All of them"),
  );
}
