import { h, render } from "../core/dom.js";
import { createMatcher } from "../core/format.js";
import { buildUrl } from "../core/routes.js";
import { openDialog } from "../ui/dialog.js";
import { overview } from "./overview.js";
import { SECTIONS } from "./sections.js";

const MAX_RESULTS = 12;

export function openSwitcher() {
  const dialog = openDialog("Go to", "switcher");
  dialog.onclick = ({ target }) => target === dialog && dialog.close();
  let results = searchDestinations("");
  let selectedIndex = 0;

  function openResult({ href }) {
    dialog.close();
    location.hash = href;
  }

  function handleInput({ target }) {
    [results, selectedIndex] = [searchDestinations(target.value), 0];
    updateDialog();
  }

  function handleKeyDown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || !results.length) return;
    event.preventDefault();
    selectedIndex = (selectedIndex + step + results.length) % results.length;
    if (step) updateDialog();
    else openResult(results[selectedIndex]);
  }

  function renderOption(result, index) {
    const props = { id: `choice-${index}`, role: "option", "aria-selected": index === selectedIndex };
    const onclick = () => openResult(result);
    return h("li", { ...props, onclick }, h("span", result.title), h("small.muted", result.id));
  }

  function updateDialog() {
    const combobox = {
      role: "combobox",
      "aria-expanded": true,
      "aria-controls": "choices",
      "aria-activedescendant": `choice-${selectedIndex}`,
      placeholder: "Go to a spec or a section",
    };
    render(
      dialog,
      h("input", { ...combobox, oninput: handleInput, onkeydown: handleKeyDown }),
      h("ul", { id: "choices", role: "listbox" }, results.map(renderOption)),
      !results.length && h("p.muted", "Nothing matches."),
    );
  }

  updateDialog();
  dialog.querySelector("input").focus();
}

/** Return the sections and documents that match `text`: exact matches first, then prefix and suffix matches. */
function searchDestinations(text) {
  const [matchesSearch, query] = [createMatcher(text), text.trim().toLowerCase()];
  const scoreName = (name) => (name === query ? 2 : Number(name.startsWith(query) || name.endsWith(query)));
  const scoreResult = ({ id, title }) => Math.max(scoreName(id.toLowerCase()), scoreName(title.toLowerCase()));
  return [
    ...SECTIONS.map(({ title, views }) => ({ id: "", title, href: buildUrl(views[0]) })),
    ...overview.documents.map(({ id, title }) => ({ id, title, href: buildUrl("doc", id) })),
  ]
    .filter(({ id, title }) => matchesSearch(id, title))
    .sort((left, right) => (query ? scoreResult(right) - scoreResult(left) : 0))
    .slice(0, MAX_RESULTS);
}
