import { getPage } from "../core/api.js";
import { renderEmptyState, renderHeading, renderTable } from "./components.js";
import { getPagination, renderPager } from "./controls.js";

/** Create a paginated table view, newest first. `renderFilters` returns controls named after query parameters. */
export function createListView(page, options) {
  const { title, detail, path, query, renderFilters, columns, emptyHint, getKey, isNewestFirst } = options;

  async function loadData() {
    const { items, hasMore } = await getPage(path, { ...query, ...page.query, ...getPagination(page) });
    return { items: isNewestFirst ? items : items.reverse(), hasMore };
  }

  function renderView({ items, hasMore }) {
    const isFiltered = Object.values(page.query).some(Boolean);
    const emptyState = isFiltered
      ? renderEmptyState("Nothing matches", "Try fewer filters.")
      : renderEmptyState(`No ${title.toLowerCase()} yet`, emptyHint);
    return [
      renderHeading(title, detail, renderFilters()),
      items.length ? renderTable(items, columns, getKey) : emptyState,
      renderPager(page, items.length, hasMore),
    ];
  }

  return { loadData, renderView };
}
