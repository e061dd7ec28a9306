import { h } from "../core/dom.js";
import { formatNumber } from "../core/format.js";
import { runWithErrorToast } from "./toasts.js";

export const PAGE_SIZE = 50;

/** Render a button that is `aria-busy` while `action` runs and shows errors as toasts. `disabled` would drop focus. */
export function renderButton(label, action, props = {}) {
  const handleClick = ({ currentTarget }) => runWithBusyState(currentTarget, action);
  return h("button", { type: "button", key: label, ...props, onclick: handleClick }, label);
}

export async function runWithBusyState(element, action) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  await runWithErrorToast(action);
  element.ariaBusy = null;
}

/** Render a dropdown. Each of `options` is a value or a `[value, label]` pair. */
export function renderSelect(label, value, options, onChange) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    { key: label, "aria-label": label, value: value ?? "", onchange: ({ target }) => onChange(target.value) },
    pairs.map(([value, text]) => h("option", { key: value, value }, text)),
  );
}

export const renderSearchBox = (label, value, onInput, props) =>
  h("input", {
    type: "search",
    "aria-label": label,
    placeholder: label,
    value: value ?? "",
    oninput: ({ target }) => onInput(target.value),
    ...props,
  });

/** Render a search box whose value is stored in the URL's query. */
export const renderSearchFilter = (page, label) =>
  renderSearchBox(label, page.query.search, (search) => page.filter({ search }));

export const renderSelectFilter = (page, name, anyLabel, options) =>
  renderSelect(name, page.query[name], [["", anyLabel], ...options], (value) => page.filter({ [name]: value }));

export const getPagination = (page) => ({
  limit: PAGE_SIZE,
  offset: Math.max(0, parseInt(page.query.offset, 10) || 0),
});

export function renderPager(page, itemCount, hasMore, total) {
  const { offset } = getPagination(page);
  if (!offset && !hasMore) return null;
  const createPageHandler = (targetOffset) => () => page.goToPage({ offset: Math.max(0, targetOffset) || null });
  const range = itemCount ? `${formatNumber(offset + 1)}–${formatNumber(offset + itemCount)}` : "Nothing more";
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span.muted", range, total && ` of ${formatNumber(total)}`),
    renderButton("Previous", createPageHandler(offset - PAGE_SIZE), { disabled: !offset, "data-key": "[" }),
    renderButton("Next", createPageHandler(offset + PAGE_SIZE), { disabled: !hasMore, "data-key": "]" }),
  );
}

const renderTab = ({ title, href, isCurrent, key }) =>
  h("a", { key: title, href, "aria-current": isCurrent ? "page" : null, "data-key": key }, title);

export const renderTabs = (label, links) => h("nav.tabs", { "aria-label": label }, links.map(renderTab));

/** Submit the form on Ctrl-Enter or Cmd-Enter in any of its fields. */
export function submitOnControlEnter(event) {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.currentTarget.requestSubmit();
}
