import { h } from "../core/dom.js";
import { buildUrl } from "../core/routes.js";
import { renderHeading } from "../ui/components.js";
import { renderTabs } from "../ui/controls.js";

/** @type {[title: string, view: string, key: string][]} */
const TABS = [
  ["Read", "doc", "v"],
  ["History", "history", "y"],
  ["Edit", "edit", "e"],
];

/** Render the header of the Read, History and Edit views. An uncommitted document has no `id` and gets no tabs. */
export function renderDocumentHeader(page, { id, title, repoPath }, ...details) {
  const toLink = ([title, view, key]) => ({ title, key, href: buildUrl(view, id), isCurrent: view === page.name });
  return renderHeading(title, [h("code", repoPath), details], id && renderTabs("Document", TABS.map(toLink)));
}
