// Renders a unified diff with line numbers, and highlights the changed words of each edited line.

import { h } from "../core/dom.js";
import { formatNumber } from "../core/format.js";
import { renderSection } from "./components.js";

const MAX_LINES = 3000;
const LINE_KINDS = { "+": "added", "-": "removed", " ": "same" };

export function renderDiff(text) {
  const lines = text.replace(/\n$/, "").split("\n");
  const omittedCount = lines.length - MAX_LINES;
  return [
    parseDiff(lines.slice(0, MAX_LINES)).map(renderFile),
    omittedCount > 0 && h("p.muted", `${formatNumber(omittedCount)} more lines are not shown.`),
  ];
}

export const renderPatch = (patch, emptyMessage = "The patch is only in the clone where the run executed.") =>
  renderSection("Patch", patch ? renderDiff(patch) : h("p.muted", emptyMessage));

function parseDiff(lines) {
  const files = [];
  let file, oldLine, newLine;
  // Count down the hunk's lengths, so that a removed line that starts with `--` is not parsed as a file header.
  let [oldRemaining, newRemaining] = [0, 0];
  for (const line of lines) {
    const kind = (oldRemaining > 0 || newRemaining > 0) && LINE_KINDS[line[0]];
    const hunk = line.match(/^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/);
    if (kind) {
      const row = { kind, text: line.slice(1) };
      if (kind !== "added") [row.oldLine, oldRemaining] = [oldLine++, oldRemaining - 1];
      if (kind !== "removed") [row.newLine, newRemaining] = [newLine++, newRemaining - 1];
      file.rows.push(row);
    } else if (hunk) {
      [oldLine, oldRemaining, newLine, newRemaining] = hunk.slice(1).map((digits) => Number(digits ?? 1));
      if (file.rows.length) file.rows.push({ kind: "gap", text: "⋯" });
    } else if (line.startsWith("diff --git ") || !file) {
      file = { path: line.replace(/^diff --git .* "?b\/|^--- a\/|"$/g, ""), rows: [] };
      files.push(file);
    } else if (line.startsWith("+++ b/")) {
      file.path = line.slice("+++ b/".length);
    } else if (/^(GIT binary|Binary files|rename from|new mode)/.test(line)) {
      file.rows.push({ kind: "gap", text: line });
    }
  }
  return files;
}

function renderFile({ path, rows }) {
  pairEditedRows(rows);
  const countRows = (kind) => rows.filter((row) => row.kind === kind).length;
  const totals = [h("span.added", `+${countRows("added")}`), h("span.removed", `−${countRows("removed")}`)];
  return h(".diff", { key: path }, h("header", h("code", path), totals), h("table", h("tbody", rows.map(renderRow))));
}

function renderRow({ kind, oldLine, newLine, text, pairedText }) {
  const code = pairedText ? highlightChange(text, pairedText) : text;
  return h("tr", { class: kind }, h("td.line", oldLine), h("td.line", newLine), h("td.code", code));
}

/** Set `pairedText` on each row where a block of removed rows is followed by equally many added rows. */
function pairEditedRows(rows) {
  const kindInitials = rows.map((row) => row.kind[0]).join("");
  for (const { 1: removed, 2: added, index } of kindInitials.matchAll(/(r+)(a*)/g)) {
    if (removed.length !== added.length) continue;
    for (let rowIndex = index; rowIndex < index + added.length; rowIndex++) {
      const [removedRow, addedRow] = [rows[rowIndex], rows[rowIndex + added.length]];
      [removedRow.pairedText, addedRow.pairedText] = [addedRow.text, removedRow.text];
    }
  }
}

function highlightChange(text, pairedText) {
  const [words, pairedWords] = [text, pairedText].map((line) => line.match(/[\p{L}\p{N}]+|./gsu) ?? []);
  const maxCommon = Math.min(words.length, pairedWords.length);
  let [prefixLength, suffixLength] = [0, 0];
  while (prefixLength < maxCommon && words[prefixLength] === pairedWords[prefixLength]) prefixLength++;
  while (prefixLength + suffixLength < maxCommon && words.at(-1 - suffixLength) === pairedWords.at(-1 - suffixLength))
    suffixLength++;
  if (!prefixLength && !suffixLength) return text;
  const joinWords = (...range) => words.slice(...range).join("");
  const suffixStart = words.length - suffixLength;
  return [joinWords(0, prefixLength), h("mark", joinWords(prefixLength, suffixStart)), joinWords(suffixStart)];
}
