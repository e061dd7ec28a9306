import { h, render } from "../core/dom.js";
import { openDialog } from "../ui/dialog.js";
import { SECTIONS } from "./sections.js";

/** @type {Record<string, [keys: string, description: string][]>} */
const SHORTCUT_GROUPS = {
  Anywhere: [
    ["Ctrl K", "Go to a spec or a section"],
    ["/", "Filter or search"],
    ["j k", "Next or previous item"],
    ["Enter", "Open it"],
    ["[ ]", "Previous or next page"],
    ["n", "New document"],
    ["t", "Light or dark"],
    ["Esc", "Leave a field, or close"],
    ["?", "These keys"],
  ],
  "In a document": [
    ["j k", "Select the next or previous passage"],
    ["l h", "Narrow it to a sentence"],
    ["c", "Comment on the selection"],
    ["a", "Request action on it"],
    [". ,", "Next or previous thread"],
    ["r", "Reply to that thread"],
    ["v y e", "Read, history, edit"],
    ["Ctrl Enter", "Send, or save"],
  ],
  "Go to": SECTIONS.map(({ key, title }) => [`g ${key}`, title]),
  "In the graph": [
    ["← ↑ ↓ →", "Pan"],
    ["+ -", "Zoom"],
    ["0", "Fit"],
  ],
};

export function showHelp() {
  const dialog = openDialog("Keys", "help");
  dialog.onclick = ({ target }) => target === dialog && dialog.close();
  const renderKeys = (keys) => keys.split(" ").map((key) => h("kbd", key));
  const renderShortcut = ([keys, description]) => h("div", h("dt", renderKeys(keys)), h("dd", description));
  const renderGroup = ([title, shortcuts]) => h("section", h("h3", title), h("dl", shortcuts.map(renderShortcut)));
  const groups = Object.entries(SHORTCUT_GROUPS).map(renderGroup);
  const closeButton = h("button.quiet", { "aria-label": "Close", onclick: () => dialog.close() }, "×");
  render(dialog, h("header.tools", h("h2", "Keys"), closeButton), h(".groups", groups));
}
