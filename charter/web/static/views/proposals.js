import { buildUrl } from "../core/routes.js";
import { renderBadge, renderItemLink, renderLink, renderTime } from "../ui/components.js";
import { renderSelectFilter } from "../ui/controls.js";
import { createListView } from "../ui/list-view.js";

export default function createProposalsView(page) {
  return createListView(page, {
    title: "Proposals",
    detail: "What runs wrote beyond their authority, for you to accept or reject.",
    path: "/proposals",
    emptyHint: "One appears when a run edits a spec, or a file outside its `writes`. See `charter consumer show NAME`.",
    renderFilters: () => renderSelectFilter(page, "status", "All statuses", ["open", "applied", "rejected"]),
    columns: {
      Files: (proposal) => renderItemLink(buildUrl("proposals", proposal.id), proposal.paths.join(", ")),
      Status: (proposal) => renderBadge(proposal.status),
      Consumer: (proposal) => proposal.consumerId,
      Run: (proposal) => renderLink("runs", proposal.requestId),
      Proposed: (proposal) => renderTime(proposal.createdAt),
    },
  });
}
