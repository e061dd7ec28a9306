import { encodeId, get, getPage } from "../core/api.js";
import { h } from "../core/dom.js";
import { buildUrl } from "../core/routes.js";
import { renderDocumentHeader } from "../document/header.js";
import { overview } from "../shell/overview.js";
import {
  renderBadge,
  renderCard,
  renderEmptyState,
  renderLink,
  renderMuted,
  renderShortId,
  renderTime,
} from "../ui/components.js";
import { getPagination, renderPager, renderSelect } from "../ui/controls.js";
import { renderDiff } from "../ui/diff.js";

export default function createHistoryView(page) {
  const id = encodeId(page.id);
  const getRevisionKey = (revision) => revision.commit ?? revision.change;

  async function loadData() {
    const { items, hasMore } = await getPage(`/history/${id}`, getPagination(page));
    const selected = items.find((revision) => getRevisionKey(revision) === page.query.at) ?? items[0];
    const versions = { from: page.query.from || selected?.previousVersionId, to: selected?.versionId };
    return { items, hasMore, selected, text: selected ? (await get(`/diff/${id}`, versions)).diff : "" };
  }

  function renderView({ items, hasMore, selected, text }) {
    const entry = overview.documents.find((candidate) => candidate.id === page.id);
    const renderRevision = (revision) => {
      const key = getRevisionKey(revision);
      const href = buildUrl("history", page.id, { at: key, offset: page.query.offset });
      const { change, author, createdAt } = revision;
      const metadata = [renderBadge(change), author && renderMuted(author), renderTime(createdAt)];
      return renderCard({ key, "aria-current": revision === selected }, href, getSubject(revision), metadata);
    };
    const emptyState = renderEmptyState("The text is the same", "Nothing differs between these two versions.");
    return [
      renderDocumentHeader(page, entry ?? { title: page.id, repoPath: selected?.repoPath }),
      h(
        ".split",
        h("div", h("ol.stack.tight", items.map(renderRevision)), renderPager(page, items.length, hasMore)),
        selected && h(".stack", renderComparison(items, selected), text ? renderDiff(text) : emptyState),
      ),
    ];
  }

  function renderComparison(revisions, selected) {
    const olderRevisions = revisions.slice(revisions.indexOf(selected) + 1).filter(({ versionId }) => versionId);
    const options = olderRevisions.slice(1).map((revision) => [revision.versionId, `Since: ${getSubject(revision)}`]);
    return h(
      ".tools",
      options.length > 0 &&
        renderSelect("Compare with", page.query.from, [["", "This change alone"], ...options], (from) =>
          page.filter({ from, offset: page.query.offset }),
        ),
      selected.commit && renderMuted("Commit ", renderShortId(selected.commit)),
      renderLink("work", selected.workItemId, "Its work item"),
    );
  }

  return { loadData, renderView, getTitle: () => `History of ${page.id}` };
}

const getSubject = ({ subject, change }) => subject ?? (change === "baseline" ? "Baseline version" : "Not synced yet");
