// URLs have the form `#/VIEW/ID?QUERY`. The query includes filters and pagination, so Back and bookmarks work.

import { buildQueryString, encodeId } from "./api.js";

export const buildUrl = (view, id, query) => `#/${view}${id ? `/${encodeId(id)}` : ""}${buildQueryString(query)}`;

export function navigateTo(view, id, query) {
  location.hash = buildUrl(view, id, query);
}

export function getCurrentRoute() {
  const [, view = "", id = "", query] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)/) ?? [];
  return { view, id: decodeId(id), query: Object.fromEntries(new URLSearchParams(query)) };
}

function decodeId(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
