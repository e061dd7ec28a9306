import { h, render } from "../core/dom.js";
import { renderMessage } from "./components.js";

const DISPLAY_DURATION_MS = 5000;
const MAX_TOASTS = 3;
let toasts = [];

/** Show a toast for `DISPLAY_DURATION_MS` or, with `isFailure`, until it is dismissed. */
export function showToast(message, { hint = null, isFailure = false } = {}) {
  const newToast = { message, hint, isFailure };
  setToasts([...toasts.filter((toast) => toast.message !== message), newToast].slice(-MAX_TOASTS));
  if (!isFailure) setTimeout(() => dismissToast(newToast), DISPLAY_DURATION_MS);
}

export async function runWithErrorToast(action) {
  try {
    await action();
  } catch (error) {
    showToast(error.message, { hint: error.hint, isFailure: true });
    if (!("hint" in error)) reportError(error);
  }
}

export const dismissToasts = () => setToasts([]);

const dismissToast = (dismissed) => setToasts(toasts.filter((toast) => toast !== dismissed));

function setToasts(nextToasts) {
  toasts = nextToasts;
  const renderToast = (toast) =>
    h(
      ".toast",
      { key: toast.message, "data-tone": toast.isFailure ? "bad" : "good" },
      h("div", h("strong", renderMessage(toast.message)), toast.hint && h("p", renderMessage(toast.hint))),
      h("button.quiet", { "aria-label": "Dismiss", onclick: () => dismissToast(toast) }, "×"),
    );
  render(document.getElementById("toasts"), toasts.map(renderToast));
}
