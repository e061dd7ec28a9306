// Knowledge entries filtered by kind and status, or the recall results for a search.

import { getPage, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { capitalizeText } from "../core/format.js";
import { buildUrl } from "../core/routes.js";
import { renderEntryCard, renderStatusBadge } from "../knowledge/card.js";
import { openNewEntryDialog } from "../knowledge/forms.js";
import { listStatuses, loadKinds, pluralizeNoun } from "../knowledge/kinds.js";
import { findDocumentByPath } from "../shell/overview.js";
import {
  renderCard,
  renderEmptyState,
  renderHeading,
  renderItemLink,
  renderMessage,
  renderMuted,
  renderTag,
} from "../ui/components.js";
import { getPagination, renderButton, renderPager, renderSearchFilter, renderSelectFilter } from "../ui/controls.js";

const MAX_HITS = 30;

export default function createKnowledgeView(page) {
  async function loadData() {
    const { kind, status, cites, search } = page.query;
    const kinds = await loadKinds();
    if (search?.trim()) {
      const recallRequest = { query: search, kinds: kind ? [kind] : [], document: cites, limit: MAX_HITS };
      return { kinds, hits: (await post("/recall", recallRequest)).hits };
    }
    return { kinds, ...(await getPage("/entries", { kind, status, cites, ...getPagination(page) })) };
  }

  function renderView({ kinds, hits, items, hasMore }) {
    const { status, cites, search } = page.query;
    const kind = kinds.get(page.query.kind);
    const statuses = new Set((kind ? [kind] : [...kinds.values()]).flatMap(listStatuses));
    const renderKindLink = (name, title) => {
      const href = buildUrl("knowledge", null, { kind: name, cites, search });
      return h("a", { href, "aria-current": kind?.name === name ? "page" : null }, title);
    };
    const cards =
      hits?.map(renderHitCard) ?? items.toReversed().map((entry) => renderEntryCard(entry, kinds.get(entry.kind)));
    const renderNoEntries = () => {
      if (hits) return renderEmptyState("Nothing recalled", "Try other words.");
      if (status || cites) return renderEmptyState("Nothing matches", "Try fewer filters.");
      const { name, example } = kind ?? kinds.get("fact");
      const title = `No ${pluralizeNoun(kind?.name ?? "entry")} yet`;
      return renderEmptyState(title, `Add one with \`charter ${name} add ${example}\`.`);
    };
    return [
      renderHeading(
        "Knowledge",
        kind?.help ?? "What agents and people know and plan.",
        renderSearchFilter(page, "Recall"),
        cites && renderButton(`Depends on ${cites} ×`, () => page.filter({ cites: null })),
        !hits && renderSelectFilter(page, "status", "Current", [...statuses, "all"]),
        kind && renderButton(`New ${kind.name}`, () => openNewEntryDialog(kind), { class: "primary" }),
      ),
      h(
        ".split.narrow",
        h(
          "nav.menu",
          { "aria-label": "Kinds" },
          renderKindLink(undefined, "Everything"),
          [...kinds.keys()].map((name) => renderKindLink(name, capitalizeText(pluralizeNoun(name)))),
        ),
        h(
          "div",
          cards.length ? h("ol.stack.tight", cards) : renderNoEntries(),
          items && renderPager(page, items.length, hasMore),
        ),
      ),
    ];
  }

  return { loadData, renderView };
}

function renderHitCard(hit) {
  if (hit.kind !== "spec") {
    const text = h("span.clamped", renderMessage(hit.text));
    return renderCard({}, buildUrl("knowledge", hit.id), text, renderTag(hit.kind), renderStatusBadge(hit));
  }
  const href = buildUrl("doc", findDocumentByPath(hit.repoPath)?.id ?? hit.repoPath, { line: hit.line });
  const metadata = h(".meta", renderTag(hit.kind), renderMuted(`${hit.repoPath}:${hit.line}`));
  return h("li.card", renderItemLink(href, hit.heading), h("p.clamped", hit.text.replace(/^#+ .*\n/, "")), metadata);
}
