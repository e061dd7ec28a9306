// Renders the view that the URL selects, and refreshes it.
//
// A view factory takes a Page and returns `{loadData, renderView}`, and optionally `getTitle`, `afterRender` and
// `shortcuts`. `renderView(data)` returns virtual nodes for the result of `loadData()`.

import { h, render } from "../core/dom.js";
import { buildUrl, getCurrentRoute } from "../core/routes.js";
import { coalesceCalls } from "../core/timing.js";
import { renderError } from "../ui/components.js";
import { getViewFactory } from "../views/index.js";
import { overview } from "./overview.js";
import { findSection } from "./sections.js";
import { updateTopBar } from "./top-bar.js";
import { updateTree } from "./tree.js";

const main = document.getElementById("main");
let currentPage;

class Page {
  #view;
  #data;
  #error;
  #pendingQuery;
  #abortController = new AbortController();

  /** Aborted when the user navigates to another page. */
  signal = this.#abortController.signal;

  reload = coalesceCalls(async () => {
    if (this.signal.aborted) return;
    try {
      [this.#data, this.#error] = [await this.#view.loadData(), null];
    } catch (error) {
      this.#error = error;
      if (!("hint" in error)) reportError(error);
    }
    this.rerender();
  });

  constructor({ view, id, query }) {
    this.name = view;
    this.id = id;
    this.query = query;
  }

  get shortcuts() {
    return (this.#data && this.#view.shortcuts) ?? {};
  }

  async open() {
    this.#view = getViewFactory(this.name, this.id)(this);
    const scrollTop = history.state?.scrollTop;
    await this.loadQuery();
    if (this.signal.aborted) return;
    if (scrollTop) main.scrollTop = scrollTop;
    if (document.activeElement === document.body || !document.activeElement.closest("main, #tree, dialog"))
      main.focus();
  }

  /** Reload for the current query. Unlike a background refresh, this sets `aria-busy` until it completes. */
  async loadQuery() {
    const { query } = this;
    this.#pendingQuery = query;
    main.ariaBusy = "true";
    await this.reload();
    if (!this.signal.aborted && this.#pendingQuery === query) main.ariaBusy = null;
  }

  close() {
    this.#abortController.abort();
  }

  /** Render the latest data. After a failed reload, render the error above the previous data. */
  rerender = () => {
    if (this.signal.aborted || !(this.#data || this.#error)) return;
    const key = buildUrl(this.name, this.id);
    const isNew = main.dataset.address !== key;
    main.dataset.address = key;
    const content = [this.#error && renderError(this.#error), this.#data && this.#view.renderView(this.#data)];
    render(main, h(".page", { key }, content));
    if (isNew) main.scrollTop = 0;
    const title = (this.#data && this.#view.getTitle?.(this.#data)) ?? findSection(this.name)?.title;
    document.title = [title, overview.name, "Charter"].filter(Boolean).join(" · ");
    if (this.#data) this.#view.afterRender?.(this.#data);
  };

  /** Apply `changes` to the query and reset the offset, without adding a history entry. */
  filter(changes) {
    this.query = { ...this.query, offset: null, ...changes };
    history.replaceState(null, "", buildUrl(this.name, this.id, this.query));
    this.rerender();
    return this.loadQuery();
  }

  goToPage(changes) {
    location.hash = buildUrl(this.name, this.id, { ...this.query, ...changes });
    main.scrollTop = 0;
  }
}

export function showRoute() {
  const route = getCurrentRoute();
  if (currentPage?.name === route.view && currentPage.id === route.id) {
    currentPage.query = route.query;
    return currentPage.loadQuery();
  }
  currentPage?.close();
  currentPage = new Page(route);
  updateTopBar();
  updateTree();
  return currentPage.open();
}

export const refreshPage = () => currentPage?.reload();
export const getPageShortcuts = () => currentPage?.shortcuts ?? {};

export function closePage() {
  currentPage?.close();
  removeEventListener("hashchange", showRoute);
}

main.addEventListener("scrollend", () => history.replaceState({ scrollTop: main.scrollTop }, ""));
addEventListener("overview", () => currentPage?.rerender());
