// Converts between DOM ranges (UTF-16 code units) and file offsets (code points). A `[data-at]` segment maps character
// by character, unless it has `data-end`, which makes it atomic.

const countCodePoints = (text) => [...text].length;
const toUtf16Offset = (text, count) => [...text].slice(0, count).join("").length;

export class SourceMap {
  #segments;

  constructor(article) {
    this.#segments = [...article.querySelectorAll("[data-at]")].map(({ dataset, firstChild: node }) => ({
      node,
      start: Number(dataset.at),
      end: Number(dataset.end ?? Number(dataset.at) + countCodePoints(node.data)),
      isAtomic: "end" in dataset,
    }));
  }

  /** Return `{start, end, text}` for `range`, trimmed of whitespace, or null if it contains no document text. */
  getPassage(range) {
    const startIndex = this.#findFirstIndex(({ node }) => range.comparePoint(node, node.length) >= 0);
    const endIndex = this.#findFirstIndex(({ node }) => range.comparePoint(node, 0) > 0);
    const slices = this.#segments.slice(startIndex, endIndex).map((segment) => {
      const startOffset = segment.node === range.startContainer ? range.startOffset : 0;
      const endOffset = segment.node === range.endContainer ? range.endOffset : segment.node.length;
      return { segment, startOffset, text: segment.node.data.slice(startOffset, endOffset) };
    });
    const [head, tail] = [slices.find(({ text }) => text.trim()), slices.findLast(({ text }) => text.trim())];
    if (!head) return null;
    const toFileOffset = ({ segment, startOffset }, textOffset) =>
      segment.start + countCodePoints(segment.node.data.slice(0, startOffset + textOffset));
    return {
      start: head.segment.isAtomic
        ? head.segment.start
        : toFileOffset(head, head.text.length - head.text.trimStart().length),
      end: tail.segment.isAtomic ? tail.segment.end : toFileOffset(tail, tail.text.trimEnd().length),
      text: range.toString().trim(),
    };
  }

  /** Return the DOM range for the file offsets, or null if they cover only markup or frontmatter. */
  getRange({ start, end }) {
    const startIndex = this.#findFirstIndex((segment) => segment.end > start);
    const endIndex = this.#findFirstIndex((segment) => segment.start >= end);
    if (startIndex >= endIndex) return null;
    const [head, tail, range] = [this.#segments[startIndex], this.#segments[endIndex - 1], new Range()];
    range.setStart(head.node, head.isAtomic ? 0 : toUtf16Offset(head.node.data, Math.max(0, start - head.start)));
    range.setEnd(tail.node, tail.isAtomic ? tail.node.length : toUtf16Offset(tail.node.data, end - tail.start));
    return range;
  }

  #findFirstIndex(predicate) {
    let [low, high] = [0, this.#segments.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (predicate(this.#segments[middle])) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
