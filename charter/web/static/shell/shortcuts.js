// Precedence: the view's `shortcuts`, then an element with a matching `data-key`, then `GLOBAL_SHORTCUTS`.

import { findElement, findElements } from "../core/dom.js";
import { navigateTo } from "../core/routes.js";
import { dismissToasts } from "../ui/toasts.js";
import { showHelp } from "./help.js";
import { getPageShortcuts } from "./router.js";
import { SECTIONS } from "./sections.js";
import { openSwitcher } from "./switcher.js";
import { toggleTheme } from "./theme.js";
import { openNewDocumentDialog } from "./tree.js";

const main = document.getElementById("main");
const GLOBAL_SHORTCUTS = {
  "?": showHelp,
  "/": () => (findElement("[type=search]", main) ?? findElement("#tree input"))?.focus(),
  j: () => focusItem(1),
  k: () => focusItem(-1),
  n: openNewDocumentDialog,
  t: toggleTheme,
  Escape: dismissToasts,
};
let hasGoPrefix = false;

export function registerShortcuts() {
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.isComposing || document.querySelector("dialog, .sign-in")) return;
    const action = findAction(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

function findAction({ key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey) return key === "k" && !altKey && openSwitcher;
  if (target.matches("input, textarea, select")) return key === "Escape" && (() => main.focus({ preventScroll: true }));
  const hadGoPrefix = hasGoPrefix;
  hasGoPrefix = key === "g" && !hadGoPrefix;
  if (hadGoPrefix) {
    const section = SECTIONS.find((candidate) => candidate.key === key);
    return section && (() => navigateTo(section.views[0]));
  }
  const control = findElement(`[data-key="${CSS.escape(key)}"]`, main);
  return getPageShortcuts()[key] ?? (control ? () => control.click() : GLOBAL_SHORTCUTS[key]);
}

function focusItem(step) {
  const items = findElements("[data-item]", main);
  const index = items.indexOf(/** @type {HTMLElement} */ (document.activeElement));
  items[index < 0 ? 0 : index + step]?.focus();
}
