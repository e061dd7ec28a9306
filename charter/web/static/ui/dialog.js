import { findElement, h, render } from "../core/dom.js";
import { capitalizeText } from "../core/format.js";
import { renderError } from "./components.js";
import { submitOnControlEnter } from "./controls.js";

/** Open a modal dialog that is removed from the DOM when it closes. */
export function openDialog(label, className) {
  const dialog = Object.assign(document.createElement("dialog"), { className, ariaLabel: label });
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Open a form and pass its values to `onSubmit`. If that throws, the form stays open with its input and the error. Each
 * field has a `name`, and optionally `label`, `value`, `help`, `options`, `isMultiline` and `isRequired`.
 */
export function openFormDialog({ title, fields, submitLabel, onSubmit }) {
  const dialog = openDialog(title, "form-dialog");
  let isBusy = false;

  async function handleSubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    try {
      await onSubmit(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      updateDialog(error);
    }
    isBusy = false;
  }

  function updateDialog(error) {
    const cancelButton = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
    const buttons = h(".tools.end", cancelButton, h("button.primary", submitLabel));
    const content = [h("h2", title), fields.map(renderField), error && renderError(error), buttons];
    render(dialog, h("form.stack", { onsubmit: handleSubmit, onkeydown: submitOnControlEnter }, content));
  }

  updateDialog();
  const form = dialog.querySelector("form");
  for (const { name, value } of fields) {
    if (value) /** @type {HTMLInputElement} */ (form.elements.namedItem(name)).value = value;
  }
  findElement("input, select, textarea", form).focus();
}

function renderField({ name, label = capitalizeText(name), help, options, isMultiline, isRequired }) {
  const props = { name, required: isRequired, autocomplete: "off" };
  const optionNodes = options?.map((option) => h("option", option));
  const input = options ? h("select", props, optionNodes) : h(isMultiline ? "textarea" : "input", props);
  return h("label.field", { key: name }, h("span", label), input, help && h("small.muted", help));
}
