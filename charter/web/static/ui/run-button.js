import { get, post } from "../core/api.js";
import { renderButton } from "./controls.js";
import { showToast } from "./toasts.js";

// Runs are serialized here: the working tree allows one at a time, and each pending request uses a connection.
let previousRun = Promise.resolve();

export const renderRunButton = (workItemId, consumerId, props) =>
  renderButton("Run", () => enqueueRun(workItemId, consumerId), props);

function enqueueRun(workItemId, consumerId) {
  const currentRun = previousRun.then(() => post("/requests", { workItemId, consumerId, exec: true }));
  previousRun = currentRun.catch(() => {});
  return currentRun.then((requests) => requests.length || showBlockingReasons(workItemId));
}

async function showBlockingReasons(workItemId) {
  const { obstacles } = await get(`/work-items/${workItemId}/why`);
  const hint =
    obstacles.join("; ") ||
    "No active consumer with a command matches the work item. See `charter consumer add --help`.";
  showToast("Nothing was run.", { hint, isFailure: true });
}
