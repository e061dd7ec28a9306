// Keyboard text selection, by block or by sentence.

const BLOCK_SELECTOR = "h1, h2, h3, h4, h5, h6, p, pre, tr";
const sentenceSegmenter = new Intl.Segmenter("en", { granularity: "sentence" });

export function selectBlock(article, step) {
  const blocks = [...article.element.querySelectorAll(BLOCK_SELECTOR)].filter((block) => block.textContent.trim());
  const currentIndex = blocks.indexOf(getSelectedBlock(article));
  const viewTop = article.element.closest("main").getBoundingClientRect().top;
  const block =
    currentIndex < 0
      ? blocks.find((candidate) => candidate.getBoundingClientRect().top >= viewTop)
      : blocks[currentIndex + step];
  if (!block) return;
  getSelection().selectAllChildren(block);
  block.scrollIntoView({ block: "nearest" });
}

/** Select the next (`step` 1) or previous (-1) sentence of the selected block. In a code block, select a line. */
export function selectSentence(article, step) {
  const block = getSelectedBlock(article);
  if (!block) return selectBlock(article, step);
  const text = block.matches("pre") ? block.textContent : block.textContent.replaceAll("\n", " ");
  const sentences = [...sentenceSegmenter.segment(text)].filter(({ segment }) => segment.trim());
  const range = article.selectedRange;
  const prefixRange = new Range();
  prefixRange.setStart(block, 0);
  prefixRange.setEnd(range.startContainer, range.startOffset);
  const isWholeBlock = range.startContainer === block;
  const currentIndex = sentences.findLastIndex(({ index }) => index <= prefixRange.toString().length);
  const next = isWholeBlock ? sentences.at(step > 0 ? 0 : -1) : sentences[currentIndex + step];
  if (!next) return;
  const end = next.index + next.segment.trimEnd().length;
  getSelection().setBaseAndExtent(...findBoundaryPoint(block, next.index), ...findBoundaryPoint(block, end));
}

function getSelectedBlock(article) {
  const node = article.selectedRange?.startContainer;
  const block = (node instanceof Text ? node.parentElement : node)?.closest(BLOCK_SELECTOR);
  return block && article.element.contains(block) ? block : null;
}

/** @returns {[Node, number]} The text node and the offset in it that are `offset` code units into `block`. */
function findBoundaryPoint(block, offset) {
  const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  while (walker.nextNode() && offset > walker.currentNode.nodeValue.length)
    offset -= walker.currentNode.nodeValue.length;
  return [walker.currentNode, offset];
}
