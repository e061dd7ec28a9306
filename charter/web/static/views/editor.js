// The file editor. A draft stores its base text and hash, and the server rejects a save if the file's hash differs.

import { encodeId, get, post, put } from "../core/api.js";
import { h } from "../core/dom.js";
import { deleteDraft, readDraft, saveDraft } from "../core/drafts.js";
import { navigateTo } from "../core/routes.js";
import { renderDocumentHeader } from "../document/header.js";
import { findDocumentByPath, refreshOverview } from "../shell/overview.js";
import { renderBadge, renderNotice, renderProblems } from "../ui/components.js";
import { renderButton, runWithBusyState, submitOnControlEnter } from "../ui/controls.js";
import { showToast } from "../ui/toasts.js";

export default function createEditorView(page) {
  const path = `/source/${encodeId(page.id)}`;
  let source;
  let message = "";
  let isSaving = false;
  let hasRendered = false;

  const getDraftName = () => `edit ${source.repoPath}`;
  const toMergeBase = ({ sha256, text }) => ({ sha256, base: text });
  const getDraft = () => readDraft(getDraftName()) ?? { ...toMergeBase(source), text: source.text };
  const findDocument = () => findDocumentByPath(source.repoPath);

  function updateDraft(fields) {
    const draft = { ...getDraft(), ...fields };
    if (draft.text === source.text) deleteDraft(getDraftName());
    else saveDraft(getDraftName(), draft);
    page.rerender();
  }

  async function saveFile() {
    const { text, sha256 } = getDraft();
    isSaving = true;
    try {
      const saved = await put(path, { text, sha256, message: message.trim() || null });
      if (message.trim() && saved.isCommitted && getDraft().text === text) return await finishCommit();
      showToast(`Saved ${saved.repoPath}.`, { hint: saved.isCommitted ? null : "Commit it to create work items." });
    } catch (error) {
      // The view renders a conflict, and the options to resolve it, instead of a toast.
      if (error.code !== "stale" || !readDraft(getDraftName())) throw error;
    } finally {
      await page.reload();
      isSaving = false;
      // The file may be written even if the commit failed. Rebase the draft, which may include newer input.
      if (source.text === text && readDraft(getDraftName())) updateDraft(toMergeBase(source));
      else page.rerender();
    }
  }

  async function finishCommit() {
    await refreshOverview();
    deleteDraft(getDraftName());
    showToast(`Committed ${source.repoPath}.`);
    navigateTo("doc", findDocument()?.id ?? source.repoPath);
  }

  async function mergeWithFile() {
    const [draft, file] = [getDraft(), source];
    const merged = await post("/workspace/merge", { base: draft.base, draft: draft.text, current: file.text });
    // During the request, the user may have left the editor, resolved the conflict another way, or typed more.
    if (page.signal.aborted || getDraft().sha256 !== draft.sha256) return;
    if (getDraft().text !== draft.text) return mergeWithFile();
    updateDraft({ ...toMergeBase(file), text: merged.text });
    const hint = merged.isClean ? null : "Both changed the same lines. Resolve the conflict markers, then save.";
    showToast(merged.isClean ? "Merged. Review the result, then save." : "Merged, with conflicts.", { hint });
  }

  function handleKeyDown(event) {
    if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      event.currentTarget.requestSubmit();
    }
    submitOnControlEnter(event);
  }

  function handleSubmit(event) {
    event.preventDefault();
    runWithBusyState(event.currentTarget, saveFile);
  }

  function renderView(loaded) {
    source = loaded;
    const draft = getDraft();
    const isEdited = draft.text !== source.text;
    const isInConflict = isEdited && !isSaving && draft.sha256 !== source.sha256;
    const statusBadge = isEdited
      ? renderBadge("waiting", "unsaved")
      : source.sha256 && !source.isCommitted && renderBadge("uncommitted");
    const discardDraft = () => confirm("Discard what you have typed?") && updateDraft({ text: source.text });
    return h(
      "form.editor",
      { onsubmit: handleSubmit, onkeydown: handleKeyDown },
      renderDocumentHeader(page, findDocument() ?? { title: "New document", repoPath: source.repoPath }, statusBadge),
      renderProblems(source.problems),
      isInConflict &&
        renderNotice(
          "warning",
          h("strong", "The file has changed since you began. Your text is safe here."),
          h(
            ".tools",
            renderButton("Merge the two", mergeWithFile, { class: "primary" }),
            renderButton("Keep only mine", () => updateDraft(toMergeBase(source))),
          ),
        ),
      h(
        ".panes",
        h("textarea.source", {
          "aria-label": "Markdown",
          placeholder: "# Title",
          value: draft.text,
          spellcheck: "false",
          oninput: ({ target }) => updateDraft({ text: target.value }),
        }),
        isInConflict && h("section.theirs", h("h2", "The file as it is now"), h("pre", { tabindex: 0 }, source.text)),
      ),
      h(
        ".tools",
        h("input.grow", {
          "aria-label": "Commit message",
          placeholder: "Commit message (leave it empty to save without committing)",
          value: message,
          oninput: handleMessageInput,
        }),
        isEdited && renderButton("Discard", discardDraft),
        h("button.primary", message.trim() ? "Save and commit" : "Save"),
      ),
    );
  }

  function handleMessageInput({ target }) {
    message = target.value;
    page.rerender();
  }

  function afterRender() {
    if (hasRendered) return;
    hasRendered = true;
    const textarea = /** @type {HTMLTextAreaElement} */ (document.querySelector("textarea.source"));
    textarea.setSelectionRange(0, 0);
    textarea.focus();
  }

  addEventListener("beforeunload", (event) => source && readDraft(getDraftName()) && event.preventDefault(), {
    signal: page.signal,
  });
  // A save in another editor creates no commit, and therefore no stream event.
  addEventListener("focus", page.reload, { signal: page.signal });
  return { loadData: () => get(path), renderView, afterRender, getTitle: () => `Edit ${page.id}` };
}
