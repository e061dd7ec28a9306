import { subscribeToChanges } from "./core/stream.js";
import { initializeToken } from "./core/token.js";
import { refreshOverview } from "./shell/overview.js";
import { refreshPage, showRoute } from "./shell/router.js";
import { registerShortcuts } from "./shell/shortcuts.js";
import { showSignIn } from "./shell/sign-in.js";
import { applyTheme } from "./shell/theme.js";
import { setConnectionStatus, updateTopBar } from "./shell/top-bar.js";

applyTheme();
addEventListener("unauthorized", () => showSignIn({ wasRejected: true }));
addEventListener("hashchange", () => location.hash.startsWith("#token=") && location.reload());

if (await initializeToken()) {
  addEventListener("hashchange", showRoute);
  registerShortcuts();
  updateTopBar();
  await refreshOverview();
  await showRoute();
  subscribeToChanges({
    onChange: () => Promise.all([refreshOverview(), refreshPage()]),
    onConnectionChange: setConnectionStatus,
  });
} else {
  showSignIn({ wasRejected: false });
}
