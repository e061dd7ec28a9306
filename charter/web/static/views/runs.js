import { h } from "../core/dom.js";
import { formatDuration } from "../core/format.js";
import { buildUrl } from "../core/routes.js";
import { listConsumerIds } from "../shell/overview.js";
import {
  renderBadge,
  renderDocumentLinks,
  renderItemLink,
  renderMessage,
  renderShortId,
  renderTime,
} from "../ui/components.js";
import { renderSelectFilter } from "../ui/controls.js";
import { createListView } from "../ui/list-view.js";

export const getOutcome = (run) => run.endedBy ?? run.reportStatus ?? run.status;

export default function createRunsView(page) {
  return createListView(page, {
    title: "Runs",
    detail: "Each time a consumer was given a packet.",
    path: "/requests",
    emptyHint: "Press Run on a work item, or run `charter run`.",
    renderFilters: () => [
      renderSelectFilter(page, "consumer", "All consumers", listConsumerIds()),
      renderSelectFilter(page, "status", "All statuses", ["planned", "executing", "executed", "failed", "blocked"]),
    ],
    columns: {
      Run: (run) => renderItemLink(buildUrl("runs", run.id), renderShortId(run.id)),
      Status: (run) => renderBadge(getOutcome(run)),
      Consumer: (run) => run.consumerId,
      Documents: (run) => renderDocumentLinks(run.changeIds),
      Result: (run) => h("span.clamped", renderMessage(run.resultText)),
      Took: (run) => run.durationMs != null && formatDuration(run.durationMs),
      Started: (run) => renderTime(run.createdAt),
    },
  });
}
