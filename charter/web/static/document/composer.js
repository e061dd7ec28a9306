import { h } from "../core/dom.js";
import { deleteDraft, readDraft, saveDraft } from "../core/drafts.js";
import { listConsumerIds } from "../shell/overview.js";
import { renderButton, renderSelect, runWithBusyState, submitOnControlEnter } from "../ui/controls.js";

/** Render the form for a comment or a reply. `onSubmit` receives the fields that both endpoints accept. */
export function renderComposer({ draftName, label, onSubmit, rerender, isCollapsed = false }) {
  const draft = readDraft(draftName) ?? {};

  function updateDraft(fields) {
    // The idempotency key makes a retry safe after a lost response.
    saveDraft(draftName, { ...readDraft(draftName), ...fields, key: crypto.randomUUID() });
    rerender();
  }

  function discardDraft() {
    deleteDraft(draftName);
    rerender();
  }

  function handleSubmit(event) {
    event.preventDefault();
    if (!draft.body?.trim()) return;
    runWithBusyState(event.currentTarget, async () => {
      const consumerId = (draft.action && draft.consumerId) || null;
      await onSubmit({ body: draft.body, action: Boolean(draft.action), consumerId, idempotencyKey: draft.key });
      if (readDraft(draftName)?.key === draft.key) discardDraft();
    });
  }

  function handleKeyDown(event) {
    if (event.key === "Escape" && !draft.body) discardDraft();
    submitOnControlEnter(event);
  }

  const consumers = [["", "Any consumer that matches"], ...listConsumerIds()];
  const handleActionChange = ({ target }) => updateDraft({ action: target.checked });
  const actionCheckbox = h("input", { type: "checkbox", checked: Boolean(draft.action), onchange: handleActionChange });
  return h(
    "form.composer",
    { onsubmit: handleSubmit, onkeydown: handleKeyDown },
    h("textarea", {
      "aria-label": label,
      placeholder: draft.action ? "What should be done?" : `${label}…`,
      rows: 1,
      value: draft.body ?? "",
      oninput: ({ target }) => updateDraft({ body: target.value }),
    }),
    (!isCollapsed || draft.body) && [
      h("label.check", actionCheckbox, "Ask a consumer to act"),
      draft.action &&
        renderSelect("Consumer", draft.consumerId, consumers, (consumerId) => updateDraft({ consumerId })),
      h(
        ".tools.end",
        renderButton("Cancel", discardDraft, { class: "quiet" }),
        h("button.primary", { disabled: !draft.body?.trim() }, draft.action ? "Request action" : label),
      ),
    ],
  );
}
