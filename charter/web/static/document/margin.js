const CARD_GAP_PX = 10;

/**
 * Align each card with its passage as closely as possible without overlaps. The active card has priority. `cards` are
 * `{element, range, isActive}`, from top to bottom. A card without a range is aligned to the top.
 */
export function layOutMargin(margin, cards) {
  const origin = margin.getBoundingClientRect().top;
  const heights = cards.map(({ element }) => element.offsetHeight + CARD_GAP_PX);
  const tops = cards.map(({ range }) => (range ? range.getBoundingClientRect().top - origin - CARD_GAP_PX : 0));
  const activeIndex = cards.findIndex(({ isActive }) => isActive);
  for (let index = activeIndex - 1; index >= 0; index--)
    tops[index] = Math.min(tops[index], tops[index + 1] - heights[index]);
  let nextTop = 0;
  cards.forEach(({ element }, index) => {
    const top = Math.max(tops[index], nextTop);
    element.style.setProperty("--top", `${top}px`);
    nextTop = top + heights[index];
  });
  margin.style.setProperty("--height", `${nextTop}px`);
}
