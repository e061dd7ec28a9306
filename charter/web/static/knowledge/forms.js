// Forms that create entries and change their status. The fields come from the kind definitions.

import { post } from "../core/api.js";
import { capitalizeText } from "../core/format.js";
import { navigateTo } from "../core/routes.js";
import { openFormDialog } from "../ui/dialog.js";
import { getFieldLabel, getPropertyName, pluralizeNoun } from "./kinds.js";

const LIST_FIELD = { help: "One per line.", isMultiline: true, isList: true };
/** Transitions that apply to every kind and are not listed in `kind.moves`. */
const COMMON_TRANSITIONS = [
  { verb: "withdraw", help: "Withdraw the entry. Entries that depend on it become suspect.", note: "reason" },
  { verb: "reaffirm", help: "Confirm that the entry is still valid after its dependencies changed." },
];

export const splitLines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

export function openNewEntryDialog(kind) {
  const fields = [
    { name: "text", label: capitalizeText(kind.name), isMultiline: true, isRequired: true },
    ...kind.fields.map(toFormField),
    kind.row && { name: "rows", label: capitalizeText(pluralizeNoun(kind.row)), ...LIST_FIELD },
    kind.name === "plan" && { name: "steps", ...LIST_FIELD },
    kind.name === "fact" && { name: "evidence", isList: true },
    kind.name === "answer" && { name: "keep", label: "Keep for", value: "7d" },
    { name: "cite", label: "Depends on", help: "The id of a document, an entry or a work item.", isList: true },
  ].filter(Boolean);

  async function createEntry(values) {
    const filledFields = fields
      .filter(({ name }) => values[name])
      .map(({ name, isList }) => [name, isList ? splitLines(values[name]) : values[name]]);
    navigateTo("knowledge", (await post("/entries", { kind: kind.name, ...Object.fromEntries(filledFields) })).id);
  }

  openFormDialog({ title: `New ${kind.name}`, submitLabel: "Add", fields, onSubmit: createEntry });
}

const toFormField = (field) => ({
  name: getPropertyName(field),
  label: capitalizeText(getFieldLabel(field)),
  help: field.help.replaceAll("`", ""),
  options: field.choices.length ? field.choices : null,
  value: field.default,
  isRequired: field.required,
  isList: field.isList,
});

export const listTransitions = (entry, kind) =>
  entry.moves.map(
    (verb) => [...kind.moves, ...COMMON_TRANSITIONS].find((transition) => transition.verb === verb) ?? { verb },
  );

/** Apply a status transition. `expect` makes the server reject it if the entry changed after it was displayed. */
export function applyTransition(entry, { verb, help, note }, onDone) {
  const postTransition = (values) =>
    post(`/entries/${entry.id}/moves`, { move: verb, expect: entry.versionId, ...values }).then(onDone);
  if (!note) return postTransition({});
  const fields = [{ name: "note", label: capitalizeText(note), help, isMultiline: true, isRequired: true }];
  const submitLabel = capitalizeText(verb);
  openFormDialog({ title: `${submitLabel} this ${entry.kind}`, submitLabel, fields, onSubmit: postTransition });
}
