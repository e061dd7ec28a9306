// The rendered document. It uses the CSS Custom Highlight API, which leaves DOM nodes and the selection intact.

import { SourceMap } from "./offsets.js";

export class Article {
  element = Object.assign(document.createElement("article"), { className: "markdown" });
  map = new SourceMap(this.element);
  #html;

  setHtml(html) {
    if (html === this.#html) return;
    // The only use of innerHTML. `html` comes from the server, which escapes all HTML in a spec.
    this.element.innerHTML = this.#html = html;
    this.map = new SourceMap(this.element);
  }

  get selectedRange() {
    const selection = getSelection();
    return selection.rangeCount && !selection.isCollapsed ? selection.getRangeAt(0) : null;
  }

  get selectedPassage() {
    return this.selectedRange && this.map.getPassage(this.selectedRange);
  }

  /** Replace all highlights. Keys are `::highlight()` names, and later keys are painted on top. */
  setHighlights(rangesByName) {
    CSS.highlights.clear();
    for (const [name, ranges] of Object.entries(rangesByName))
      CSS.highlights.set(name, new Highlight(...ranges.filter(Boolean)));
  }

  scrollToSection(slug) {
    this.element.querySelector(`[data-slug="${CSS.escape(slug.toLowerCase())}"]`)?.scrollIntoView();
  }
}

export const containsPoint = (range, { clientX: x, clientY: y }) =>
  [...range.getClientRects()].some((box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom);
