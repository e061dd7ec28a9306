// A rendered document, with its threads in the margin.

import { encodeId, get, post } from "../core/api.js";
import { findElement, h, render } from "../core/dom.js";
import { readDraft, saveDraft } from "../core/drafts.js";
import { buildUrl } from "../core/routes.js";
import { Article, containsPoint } from "../document/article.js";
import { renderComposer } from "../document/composer.js";
import { renderDocumentHeader } from "../document/header.js";
import { selectBlock, selectSentence } from "../document/keyboard-selection.js";
import { layOutMargin } from "../document/margin.js";
import { renderMetadata } from "../document/metadata.js";
import { getReplyDraftName, groupIntoThreads, renderThreadCard } from "../document/thread.js";
import { loadCitingEntries, renderCitingEntries } from "../knowledge/citations.js";
import { renderNotice, renderProblems, renderTag } from "../ui/components.js";
import { renderButton } from "../ui/controls.js";
import { dismissToasts } from "../ui/toasts.js";

const DRAFT_CARD_ID = "new";
const SELECTION_HINT = "Select any text to comment on it or to request action. From the keyboard: ";

export default function createDocumentView(page) {
  const article = new Article();
  const toolbar = Object.assign(document.createElement("div"), { className: "selection-tools", hidden: true });
  const draftName = `comment ${page.id}`;
  const resizeObserver = new ResizeObserver(layOutCards);
  // A thread that is resolved while displayed stays visible, so that its answer can be read.
  const visibleThreadIds = new Set();
  let rendered, activeId;
  let cards = [];
  let showsResolved = false;

  const getCardElement = (id) => findElement(`[data-card="${CSS.escape(id)}"]`);
  const isOutdated = (draft) => Boolean(draft.passage) && draft.versionId !== rendered.versionId;

  async function loadData() {
    const documentId = page.id;
    const [rendering, comments, spans, citing] = await Promise.all([
      get(`/rendered/${encodeId(documentId)}`),
      get("/comments", { documentId }),
      get("/spans", { documentId }),
      loadCitingEntries(documentId),
    ]);
    return { rendering, comments, spans, citing };
  }

  function renderView({ rendering, comments, spans, citing }) {
    rendered = rendering;
    article.setHtml(rendered.html);
    const threads = groupIntoThreads(comments, spans, article.map);
    for (const thread of threads) {
      if (thread.isOpen || thread.id === page.query.thread || readDraft(getReplyDraftName(thread))?.body)
        visibleThreadIds.add(thread.id);
    }
    const draft = readDraft(draftName);
    cards = threads.filter(({ id }) => showsResolved || visibleThreadIds.has(id));
    if (draft) cards.push(locateDraft(draft));
    cards.sort((left, right) => left.start - right.start);
    const threadlessSpans = spans.filter(
      (span) => span.status === "active" && !threads.some((thread) => thread.span === span),
    );
    article.setHighlights({
      resolved: cards.filter(({ isOpen }) => !isOpen).map(({ range }) => range),
      open: [
        ...cards.filter(({ isOpen }) => isOpen).map(({ range }) => range),
        ...threadlessSpans.map(({ current }) => article.map.getRange(current)),
      ],
      active: cards.filter(({ id }) => id === activeId || id === DRAFT_CARD_ID).map(({ range }) => range),
    });
    return [
      renderDocumentHeader(page, rendered, [rendered.status, ...rendered.tags].map(renderTag)),
      renderProblems(rendered.problems),
      h(
        ".reading",
        h(".text-column", renderMetadata(rendered), renderCitingEntries(rendered.id, citing), article.element, toolbar),
        h(
          "aside.side",
          { "aria-label": "Threads" },
          renderThreadTools(threads),
          !cards.length && h("p.muted", SELECTION_HINT, h("kbd", "j"), " then ", h("kbd", "c"), "."),
          h(".margin", cards.map(renderMarginCard)),
        ),
      ),
    ];
  }

  function renderThreadTools(threads) {
    const resolvedCount = threads.filter(({ isOpen }) => !isOpen).length;
    const hasHiddenThreads = threads.some(({ id }) => !visibleThreadIds.has(id)) && !showsResolved;
    const toggleLabel = `${hasHiddenThreads ? "Show" : "Hide"} ${resolvedCount} resolved`;
    const toggleResolved = () => setResolvedVisible(hasHiddenThreads);
    return h(
      ".tools",
      renderButton("Comment on the document", () => startComment(false, null)),
      resolvedCount > 0 && renderButton(toggleLabel, toggleResolved, { class: "quiet", key: "resolved" }),
    );
  }

  function renderMarginCard(card) {
    if (card.id === DRAFT_CARD_ID) return renderDraftCard(readDraft(draftName));
    return renderThreadCard(page, card, { isActive: card.id === activeId, onActivate: () => activateCard(card.id) });
  }

  function locateDraft(draft) {
    const range = draft.passage && !isOutdated(draft) ? article.map.getRange(draft.passage) : null;
    return { id: DRAFT_CARD_ID, range, start: range ? draft.passage.start : -1, isOpen: true };
  }

  function renderDraftCard(draft) {
    const postComment = async (fields) => {
      const { start, end } = draft.passage ?? {};
      const anchor = draft.passage && { start, end, versionId: draft.versionId };
      activeId = (await post("/comments", { documentId: rendered.id, ...anchor, ...fields })).threadId;
      await page.reload();
      getCardElement(activeId)?.focus({ preventScroll: true });
    };
    return h(
      "section.card.thread",
      { key: DRAFT_CARD_ID, "data-card": DRAFT_CARD_ID, "aria-label": "New thread", "aria-current": true },
      draft.passage && h("blockquote", draft.passage.text),
      isOutdated(draft) &&
        renderNotice("warning", "The document has changed. Select the passage again; your text is kept."),
      renderComposer({ draftName, label: "Comment", onSubmit: postComment, rerender: page.rerender }),
    );
  }

  function afterRender() {
    layOutCards();
    const { thread, line } = page.query;
    const section = page.query.section ?? rendered.sections.findLast((heading) => heading.line <= Number(line))?.slug;
    if (!section && !thread) return;
    // Clear the query, so that a refresh does not scroll again and a second click on the same link works.
    page.query = {};
    history.replaceState(history.state, "", buildUrl("doc", page.id));
    if (section) article.scrollToSection(section);
    else revealCard(thread);
  }

  function layOutCards() {
    const margin = document.querySelector(".margin");
    if (!margin || page.signal.aborted) return;
    const toMarginCard = ({ id, range }) => ({ element: getCardElement(id), range, isActive: id === activeId });
    layOutMargin(margin, cards.map(toMarginCard));
  }

  function activateCard(id) {
    if (id === activeId) return;
    activeId = id;
    page.rerender();
  }

  function revealCard(id) {
    activateCard(id);
    getCardElement(id)?.focus({ preventScroll: true });
    getCardElement(id)?.scrollIntoView({ block: "center" });
  }

  function selectAdjacentThread(step) {
    const index = cards.findIndex(({ id }) => id === activeId);
    if (cards.length) revealCard(cards.at(index < 0 ? Math.min(0, step) : (index + step) % cards.length).id);
  }

  function setResolvedVisible(isVisible) {
    showsResolved = isVisible;
    visibleThreadIds.clear();
    page.rerender();
  }

  function startComment(isActionRequest, passage = article.selectedPassage) {
    saveDraft(draftName, { ...readDraft(draftName), action: isActionRequest, passage, versionId: rendered.versionId });
    getSelection().removeAllRanges();
    activeId = DRAFT_CARD_ID;
    page.rerender();
    getCardElement(DRAFT_CARD_ID).querySelector("textarea").focus();
  }

  function positionToolbar() {
    toolbar.hidden = !(toolbar.isConnected && article.selectedPassage);
    if (toolbar.hidden) return;
    const selected = article.selectedRange.getBoundingClientRect();
    const column = toolbar.parentElement.getBoundingClientRect();
    toolbar.style.setProperty("--top", `${selected.bottom - column.top}px`);
    toolbar.style.setProperty("--left", `${selected.left + selected.width / 2 - column.left}px`);
  }

  function clearSelection() {
    getSelection().removeAllRanges();
    dismissToasts();
    activateCard(null);
  }

  render(
    toolbar,
    h("button", { onclick: () => startComment(false) }, "Comment", h("kbd", { "aria-hidden": true }, "c")),
    h("button", { onclick: () => startComment(true) }, "Request action", h("kbd", { "aria-hidden": true }, "a")),
  );
  // A mousedown on the toolbar must not clear the selection.
  toolbar.onmousedown = (event) => event.preventDefault();
  article.element.onclick = (event) => {
    if (!article.selectedRange) activateCard(cards.findLast(({ range }) => range && containsPoint(range, event))?.id);
  };
  resizeObserver.observe(article.element);
  document.addEventListener("selectionchange", positionToolbar, { signal: page.signal });
  // Toggling a `details` element moves the article without resizing it.
  document.addEventListener("toggle", layOutCards, { signal: page.signal, capture: true });
  page.signal.onabort = () => resizeObserver.disconnect();

  const shortcuts = {
    j: () => selectBlock(article, 1),
    k: () => selectBlock(article, -1),
    l: () => selectSentence(article, 1),
    h: () => selectSentence(article, -1),
    c: () => startComment(false),
    a: () => startComment(true),
    ".": () => selectAdjacentThread(1),
    ",": () => selectAdjacentThread(-1),
    r: () => activeId && getCardElement(activeId)?.querySelector("textarea").focus(),
    Escape: clearSelection,
  };
  return { loadData, renderView, afterRender, shortcuts, getTitle: ({ rendering }) => rendering.title };
}
