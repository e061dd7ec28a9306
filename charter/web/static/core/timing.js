export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Wrap `action` so that its calls never overlap and are at least `intervalMs` apart. All calls made in the meantime
 * share one further call and its promise.
 */
export function coalesceCalls(action, intervalMs = 0) {
  let previousCall = Promise.resolve();
  let pendingCall;
  return () => {
    if (!pendingCall) {
      pendingCall = previousCall.then(() => {
        pendingCall = null;
        return action();
      });
      const waitForInterval = () => intervalMs && sleep(intervalMs);
      previousCall = pendingCall.then(waitForInterval, waitForInterval);
    }
    return pendingCall;
  };
}
