import { encodeId, get } from "../core/api.js";
import { h } from "../core/dom.js";
import { formatSize, shortenId } from "../core/format.js";
import {
  renderBadge,
  renderDocumentLink,
  renderHeading,
  renderIdAndTime,
  renderLink,
  renderLinks,
  renderMessage,
  renderMuted,
  renderNotice,
  renderProperties,
  renderSection,
  renderShortId,
  renderTable,
  renderTag,
} from "../ui/components.js";
import { renderButton } from "../ui/controls.js";

const encoder = new TextEncoder();

export default function createPacketView(page) {
  const id = encodeId(page.id);
  let texts, verification;

  async function loadData() {
    const packet = await get(`/packets/${id}`);
    if (texts?.length !== packet.parts.length) ({ texts } = await get(`/workspace/packets/${id}`));
    return packet;
  }

  async function verifyPacket() {
    verification = await get(`/packets/${id}/verify`);
    page.rerender();
  }

  function renderView(packet) {
    const parts = packet.parts.map((part, index) => renderPart(part, texts[index]));
    return [
      renderHeading(
        `Packet for ${packet.consumerId}`,
        [renderBadge(packet.outdated ? "outdated" : packet.status), renderIdAndTime(packet)],
        renderButton("Verify", verifyPacket, { class: "primary", title: "Rebuild the prompt from its pinned parts" }),
      ),
      verification && renderVerification(verification),
      packet.withheld && renderNotice("waiting", "Its text is only in the clone that built it."),
      renderProperties({
        Run: renderLink("runs", packet.requestId),
        Work: renderLinks("work", packet.workItemIds),
        Budget: [
          h("meter", { value: packet.sizeBytes / packet.budget }),
          ` ${formatSize(packet.sizeBytes)} of ${formatSize(packet.budget)}`,
        ],
        Commit: packet.commit && renderShortId(packet.commit),
        "SHA-256": h("code", { title: packet.promptSha256 }, packet.promptSha256.slice(0, 16)),
      }),
      renderSection("What is in it, and why", h(".stack.tight", parts)),
      packet.omitted.length > 0 &&
        renderSection(
          "What the budget left out",
          renderTable(packet.omitted, OMITTED_COLUMNS, ({ title }) => title),
        ),
      packet.prompt && renderSection("As it was sent", renderPrompt(packet.prompt)),
    ];
  }

  return { loadData, renderView, getTitle: (packet) => `Packet ${shortenId(packet.id)}` };
}

const OMITTED_COLUMNS = {
  Role: ({ role }) => renderTag(role),
  Part: ({ title }) => renderMessage(title),
  Document: ({ documentId }) => renderDocumentLink(documentId),
  Size: ({ sizeBytes }) => formatSize(sizeBytes),
};

function renderVerification({ ok, problems }) {
  const details = ok ? ["The prompt rebuilt from its pinned parts equals the stored prompt."] : problems;
  const lines = details.map((detail) => h("span", detail));
  return renderNotice(ok ? "good" : "bad", h("strong", ok ? "Verified." : "Verification failed."), lines);
}

const renderPrompt = (prompt) =>
  h("details.card.part", h("summary", { "data-item": true }, h("strong", "The whole prompt")), h("pre", prompt));

const renderPart = ({ role, title, reason, documentId, versionId }, text) =>
  h(
    "details.card.part",
    h(
      "summary",
      { "data-item": true },
      h("span.role", renderTag(role)),
      h("span.grow", h("strong", renderMessage(title)), h("span.muted", renderMessage(reason))),
      text && renderMuted(formatSize(encoder.encode(text).length)),
    ),
    documentId &&
      h("p", renderDocumentLink(documentId), versionId && [", pinned at version ", renderShortId(versionId)]),
    text ? h("pre", text.trim()) : h("p.muted", "This clone does not have its text."),
  );
