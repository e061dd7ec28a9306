import { h, render } from "../core/dom.js";
import { buildUrl, getCurrentRoute } from "../core/routes.js";
import { ICON_URL } from "../ui/components.js";
import { showHelp } from "./help.js";
import { overview } from "./overview.js";
import { findSection, SECTIONS } from "./sections.js";
import { openSwitcher } from "./switcher.js";
import { toggleTheme } from "./theme.js";

let isLive = null;

export function setConnectionStatus(isConnected) {
  isLive = isConnected;
  updateTopBar();
}

export function updateTopBar() {
  const currentSection = findSection(getCurrentRoute().view);
  const renderSectionLink = (section) => {
    const { title, views, countField } = section;
    const props = { key: title, href: buildUrl(views[0]), "aria-current": section === currentSection ? "page" : null };
    return h("a", props, title, overview[countField] > 0 && h("span.count", overview[countField]));
  };
  render(
    document.getElementById("bar"),
    h("a.brand", { href: "#/" }, h("img", { src: ICON_URL, alt: "Charter" }), overview.name),
    overview.branch && h("code.branch", { title: "The branch that is checked out" }, overview.branch),
    h("nav.sections", { "aria-label": "Sections" }, SECTIONS.map(renderSectionLink)),
    isLive !== null && h("span.connection", { "data-tone": isLive ? "good" : "bad" }, isLive ? "Live" : "Reconnecting"),
    h("button.switcher-button", { onclick: openSwitcher }, "Go to…", h("kbd", "Ctrl K")),
    h("button.quiet", { onclick: toggleTheme, "aria-label": "Light or dark", title: "Light or dark" }, "◐"),
    h("button.quiet", { onclick: showHelp, "aria-label": "Keys", title: "Keys" }, "?"),
  );
}

addEventListener("overview", updateTopBar);
