import { getToken } from "./token.js";

export class ApiError extends Error {
  constructor({ code, message, hint }) {
    super(message);
    Object.assign(this, { code, hint });
  }
}

const OFFLINE_ERROR = {
  code: "offline",
  message: "The server is not responding.",
  hint: "Is `charter serve` running?",
};

export const get = async (path, query) => (await sendRequest("GET", path + buildQueryString(query))).json();
export const post = async (path, body = {}) => (await sendRequest("POST", path, { body })).json();
export const put = async (path, body) => (await sendRequest("PUT", path, { body })).json();

/** Return one page of a list, and whether another page follows. */
export async function getPage(path, query) {
  const response = await sendRequest("GET", path + buildQueryString(query));
  return { items: await response.json(), hasMore: response.headers.has("link") };
}

export function buildQueryString(query = {}) {
  const parameters = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return parameters.length ? `?${new URLSearchParams(parameters)}` : "";
}

/** Percent-encode `id`, except for the slashes that a document id may contain. */
export const encodeId = (id) => id.split("/").map(encodeURIComponent).join("/");

export async function sendRequest(method, path, { body = null, headers = {}, signal = null } = {}) {
  const response = await fetch(`/api${path}`, {
    method,
    signal,
    body: body && JSON.stringify(body),
    headers: { authorization: `Bearer ${getToken()}`, ...(body && { "content-type": "application/json" }), ...headers },
  }).catch(() => {
    throw new ApiError(OFFLINE_ERROR);
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const fallback = { message: `The server failed (${response.status}).`, hint: "See the output of `charter serve`." };
  throw new ApiError((await response.json().catch(() => null))?.error ?? fallback);
}
