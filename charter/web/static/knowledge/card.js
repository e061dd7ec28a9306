import { h } from "../core/dom.js";
import { buildUrl } from "../core/routes.js";
import { renderBadge, renderItemLink, renderMessage, renderMuted, renderTag, renderTime } from "../ui/components.js";
import { getFieldLabel, getPropertyName } from "./kinds.js";

/** Render the entry's status unless it is the default, `active`. */
export const renderStatusBadge = ({ status }) => status !== "active" && renderBadge(status);

export const renderProgress = ({ counts }) =>
  counts?.total > 0 &&
  h("span", h("meter", { value: counts.done / counts.total }), ` ${counts.done} of ${counts.total}`);

export function renderEntryCard(entry, kind) {
  const choiceFields = kind?.fields.filter((field) => field.choices.length) ?? [];
  const renderChoice = (field) => h("span.muted", { title: getFieldLabel(field) }, entry[getPropertyName(field)], " ·");
  const renderSuspicion = ({ reason }) => h("p.suspicion", { "data-tone": "warning" }, renderMessage(reason));
  return h(
    "li.card",
    { key: entry.id },
    renderItemLink(buildUrl("knowledge", entry.id), h("span.clamped", renderMessage(entry.text))),
    h(
      ".meta",
      renderTag(entry.kind),
      renderStatusBadge(entry),
      entry.private && renderTag("private"),
      renderProgress(entry),
      choiceFields.map(renderChoice),
      renderMuted(entry.createdBy),
      renderTime(entry.createdAt),
    ),
    entry.suspicions.slice(0, 2).map(renderSuspicion),
  );
}
