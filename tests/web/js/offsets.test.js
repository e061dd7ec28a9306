import assert from "node:assert/strict";
import { test } from "node:test";
import { SourceMap } from "../../../charter/web/static/document/offsets.js";

// The rendered segments of the file `🎉 a **bold** &amp; z`.
const ELEMENTS = [
  ["🎉 a ", { at: "0" }],
  ["bold", { at: "6" }],
  [" ", { at: "12" }],
  ["&", { at: "13", end: "18" }],
  [" z", { at: "18" }],
].map(([data, dataset], index) => ({ dataset, firstChild: { data, index, length: data.length } }));

/** The subset of the DOM's Range that SourceMap uses, for the text nodes of `ELEMENTS`. */
globalThis.Range = class {
  setStart(startContainer, startOffset) {
    Object.assign(this, { startContainer, startOffset });
  }

  setEnd(endContainer, endOffset) {
    Object.assign(this, { endContainer, endOffset });
  }

  comparePoint({ index }, offset) {
    if ((index - this.startContainer.index || offset - this.startOffset) < 0) return -1;
    return (index - this.endContainer.index || offset - this.endOffset) > 0 ? 1 : 0;
  }

  toString() {
    return ELEMENTS.slice(this.startContainer.index, this.endContainer.index + 1)
      .map(({ firstChild: node }) =>
        node.data.slice(
          node === this.startContainer ? this.startOffset : 0,
          node === this.endContainer ? this.endOffset : node.length,
        ),
      )
      .join("");
  }
};

const sourceMap = new SourceMap({ querySelectorAll: () => ELEMENTS });

for (const [name, offsets, expected] of [
  ["a surrogate pair is one code point", { start: 0, end: 1 }, { start: 0, end: 1, text: "🎉" }],
  ["text after a surrogate pair", { start: 2, end: 3 }, { start: 2, end: 3, text: "a" }],
  ["a range across markup", { start: 2, end: 8 }, { start: 2, end: 8, text: "a bo" }],
  ["whitespace and markup are trimmed", { start: 3, end: 13 }, { start: 6, end: 10, text: "bold" }],
  ["an entity is atomic", { start: 14, end: 16 }, { start: 13, end: 18, text: "&" }],
  ["whitespace alone is no passage", { start: 12, end: 13 }, null],
]) {
  test(`round trip: ${name}`, () => assert.deepEqual(sourceMap.getPassage(sourceMap.getRange(offsets)), expected));
}

test("markup alone has no range", () => assert.equal(sourceMap.getRange({ start: 4, end: 6 }), null));
