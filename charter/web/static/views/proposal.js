import { encodeId, get, post } from "../core/api.js";
import { shortenId } from "../core/format.js";
import {
  renderBadge,
  renderHeading,
  renderIdAndTime,
  renderLink,
  renderNotice,
  renderProperties,
  renderTime,
} from "../ui/components.js";
import { renderButton } from "../ui/controls.js";
import { openFormDialog } from "../ui/dialog.js";
import { renderPatch } from "../ui/diff.js";
import { showToast } from "../ui/toasts.js";

const REJECT_HELP = "Its changes are taken out of the working tree. Your other edits stay.";

export default function createProposalView(page) {
  const path = `/proposals/${encodeId(page.id)}`;

  async function acceptProposal() {
    await post(`${path}/apply`);
    showToast("The changes are in the working tree.", { hint: "Commit them when you are ready." });
    await page.reload();
  }

  const openRejectDialog = () =>
    openFormDialog({
      title: "Reject this proposal",
      submitLabel: "Reject",
      fields: [{ name: "reason", isMultiline: true, help: REJECT_HELP }],
      async onSubmit({ reason }) {
        const { modifiedPaths, committedPaths } = await post(`${path}/reject`, { reason: reason || null });
        const committedHint = committedPaths.length ? " HEAD still has them until you commit." : "";
        const hint = `“Accept” brings them back.${committedHint}`;
        if (modifiedPaths.length) showToast(`Removed its changes from ${modifiedPaths.join(", ")}.`, { hint });
        await page.reload();
      },
    });

  const renderView = (proposal) => [
    renderHeading(
      `Proposal by ${proposal.consumerId}`,
      [renderBadge(proposal.status), renderIdAndTime(proposal)],
      proposal.status === "open" && renderButton("Reject…", openRejectDialog, { class: "danger" }),
      proposal.status !== "applied" && renderButton("Accept", acceptProposal, { class: "primary" }),
    ),
    proposal.status === "open" &&
      proposal.inTree &&
      renderNotice("waiting", "These changes are in the working tree. Rejecting takes out what the run wrote there."),
    renderProperties({
      Run: renderLink("runs", proposal.requestId),
      Entry: renderLink("knowledge", proposal.entryId),
      Files: proposal.paths.join(", "),
      Decided: renderTime(proposal.decidedAt),
      Reason: proposal.reason,
    }),
    renderPatch(proposal.patch),
  ];

  return { loadData: () => get(path), renderView, getTitle: ({ id }) => `Proposal ${shortenId(id)}` };
}
