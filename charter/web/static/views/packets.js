import { formatSize } from "../core/format.js";
import { buildUrl } from "../core/routes.js";
import { listConsumerIds } from "../shell/overview.js";
import { renderBadge, renderDocumentLinks, renderItemLink, renderShortId, renderTime } from "../ui/components.js";
import { renderSelectFilter } from "../ui/controls.js";
import { createListView } from "../ui/list-view.js";

export default function createPacketsView(page) {
  return createListView(page, {
    title: "Packets",
    detail: "What each consumer was shown, byte for byte.",
    path: "/packets",
    query: { prompts: false },
    emptyHint: "A packet is built for each run. Start one with `charter run`.",
    renderFilters: () => renderSelectFilter(page, "consumer", "All consumers", listConsumerIds()),
    columns: {
      Packet: (packet) => renderItemLink(buildUrl("packets", packet.id), renderShortId(packet.id)),
      Status: (packet) => renderBadge(packet.outdated ? "outdated" : packet.status),
      Consumer: (packet) => packet.consumerId,
      Documents: (packet) => renderDocumentLinks(packet.affectedDocumentIds),
      Parts: (packet) => packet.parts.length,
      Size: (packet) => formatSize(packet.sizeBytes),
      Built: (packet) => renderTime(packet.createdAt),
    },
  });
}
