import { h } from "../core/dom.js";
import { formatNumber, shortenId } from "../core/format.js";
import { listConsumerIds } from "../shell/overview.js";
import {
  joinWithCommas,
  renderDocumentLink,
  renderLink,
  renderMessage,
  renderMuted,
  renderTag,
  renderTime,
} from "../ui/components.js";
import { renderButton, renderSelectFilter } from "../ui/controls.js";
import { createListView } from "../ui/list-view.js";

const MAX_LINKS = 3;
const MAX_DETAILS = 50;

export default function createAuditView(page) {
  const renderFilterChip = (name, label) =>
    renderButton(`${label} ×`, () => page.filter({ [name]: null }), { title: "Remove this filter" });
  return createListView(page, {
    title: "Audit trail",
    detail: h("span", renderMessage("One entry for each operation, as in `git log refs/charter`.")),
    path: "/log",
    isNewestFirst: true,
    emptyHint: "Run `charter sync`.",
    getKey: (entry) => entry.commit,
    renderFilters: () => [
      page.query.document && renderFilterChip("document", page.query.document),
      page.query.item && renderFilterChip("item", `Work ${shortenId(page.query.item)}`),
      renderSelectFilter(page, "consumer", "All consumers", listConsumerIds()),
    ],
    columns: {
      When: (entry) => renderTime(entry.createdAt),
      What: renderSummary,
      Authority: (entry) => renderTag(entry.authority),
      By: (entry) => entry.author,
      Documents: (entry) => renderLinkList(entry.documentIds, renderDocumentLink),
      Work: (entry) => renderLinkList(entry.workItemIds, (id) => renderLink("work", id)),
      Runs: (entry) => renderLinkList(entry.requestIds, (id) => renderLink("runs", id)),
    },
  });
}

function renderSummary({ subject, details }) {
  if (!details.length) return h("span", { "data-item": true, tabindex: -1 }, subject);
  const lines = details.slice(0, MAX_DETAILS).map((line) => h("li", line));
  return h("details", h("summary", { "data-item": true }, subject), h("ul.muted", lines));
}

const renderLinkList = (ids, renderId) => [
  joinWithCommas(ids.slice(0, MAX_LINKS).map(renderId)),
  ids.length > MAX_LINKS && renderMuted(` +${formatNumber(ids.length - MAX_LINKS)}`),
];
