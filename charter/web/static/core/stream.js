// EventSource cannot send the token, so the event stream is read with fetch.

import { sendRequest } from "./api.js";
import { coalesceCalls, sleep } from "./timing.js";

const RETRY_DELAY_MS = 1000;
const MIN_REFRESH_INTERVAL_MS = 250;

export async function subscribeToChanges({ onChange, onConnectionChange }) {
  const scheduleRefresh = coalesceCalls(onChange, MIN_REFRESH_INTERVAL_MS);
  let cursor, connection;
  // Browsers allow six connections per server, so a hidden tab closes its connection.
  document.addEventListener("visibilitychange", () => document.hidden && connection?.abort());
  for (;;) {
    await waitUntilVisible();
    connection = new AbortController();
    try {
      const headers = cursor ? { "last-event-id": cursor } : {};
      const response = await sendRequest("GET", "/events/stream", { headers, signal: connection.signal });
      onConnectionChange(true);
      for await (const message of readMessages(response.body)) {
        cursor = message.id ?? cursor;
        if (message.event === "state") scheduleRefresh();
      }
    } catch (error) {
      if (error.code === "unauthorized") return;
      if (error.code === "cursor") cursor = undefined;
    }
    if (connection.signal.aborted) continue;
    onConnectionChange(false);
    await sleep(RETRY_DELAY_MS);
  }
}

async function waitUntilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

async function* readMessages(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (buffer + chunk.value).split("\n\n");
    buffer = blocks.pop();
    for (const block of blocks) yield Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
  }
}
