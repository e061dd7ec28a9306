import { h } from "../core/dom.js";
import { buildUrl } from "../core/routes.js";
import { joinWithCommas, renderDocumentLinks, renderProperties } from "../ui/components.js";

const DEDICATED_FIELDS = /^(title|status|tags|governs|depends[-_ ]?on)$/i;
const MIN_CONTENTS_SECTIONS = 4;

/** Render a document's links, frontmatter and table of contents. */
export function renderMetadata({ id, dependsOn, governs, frontmatter, sections }) {
  const fields = Object.entries(frontmatter)
    .filter(([name]) => !DEDICATED_FIELDS.test(name))
    .map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  const renderSectionLink = ({ level, title, slug }) =>
    level <= 3 && h("a", { href: buildUrl("doc", id, { section: slug }), "--level": level }, title);
  return h(
    ".metadata",
    renderProperties({
      "Depends on": renderDocumentLinks(dependsOn),
      Governs: joinWithCommas(governs.map((glob) => h("code", glob))),
    }),
    h(
      ".links",
      sections.length >= MIN_CONTENTS_SECTIONS &&
        h("details", h("summary", "Contents"), h("nav.contents", sections.map(renderSectionLink))),
      fields.length > 0 &&
        h("details", { key: "fields" }, h("summary", "Frontmatter"), renderProperties(Object.fromEntries(fields))),
      h("a", { href: buildUrl("graph", id) }, "Graph"),
      h("a", { href: buildUrl("audit", null, { document: id }) }, "Audit trail"),
    ),
  );
}
