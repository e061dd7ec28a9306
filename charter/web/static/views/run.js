import { encodeId, get, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { formatDuration, formatNumber, shortenId } from "../core/format.js";
import {
  getTone,
  renderBadge,
  renderDocumentLinks,
  renderHeading,
  renderIdAndTime,
  renderLink,
  renderLinks,
  renderMessage,
  renderMutedMessage,
  renderNotice,
  renderProperties,
  renderSection,
} from "../ui/components.js";
import { renderButton } from "../ui/controls.js";
import { renderPatch } from "../ui/diff.js";
import { showToast } from "../ui/toasts.js";
import { getOutcome } from "./runs.js";

const POLL_INTERVAL_MS = 500;
const MAX_LOG_CHARACTERS = 200_000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: ANSI escape sequences start with ESC.
const ANSI_ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]/g;
const LOG_FIELDS = { Output: "stdoutText", Errors: "stderrText", Verification: "verifyText" };

export default function createRunView(page) {
  const path = `/requests/${encodeId(page.id)}`;
  let run, timer;
  let scrolledUpLogs = [];

  /** Load the run. Output produces no stream event, so only the logs are polled while it executes. */
  async function loadData() {
    const logs = run?.status === "executing" && (await get(`${path}/logs`));
    run = logs?.status === "executing" ? { ...run, ...logs } : await get(path);
    return run;
  }

  async function changeWorkingTree(action, successPrefix) {
    const { changed, modifiedPaths, unsavedPaths, committedPaths } = await post(`${path}/${action}`);
    const hints = [
      unsavedPaths.length > 0 && `The patch omits ${unsavedPaths.join(", ")}, which stayed as it was.`,
      committedPaths.length > 0 && `HEAD still has the changes to ${committedPaths.join(", ")} until you commit.`,
      changed && action === "undo" && "“Apply its changes” brings them back.",
    ];
    showToast(changed ? `${successPrefix} ${modifiedPaths.join(", ")}.` : "The working tree needed no change.", {
      hint: hints.filter(Boolean).join(" "),
    });
  }

  function renderView() {
    scrolledUpLogs = [...document.querySelectorAll(".log")].filter(
      (log) => log.scrollHeight - log.scrollTop - log.clientHeight > 8,
    );
    const isFinished = !["planned", "executing"].includes(run.status);
    const { usage } = run;
    const proposalLink = renderLink("proposals", run.proposalId, "Decide on the proposal");
    return [
      renderHeading(
        `Run of ${run.consumerId}`,
        [renderBadge(getOutcome(run)), renderIdAndTime(run)],
        !isFinished &&
          renderButton("Cancel the run", () => post(`${path}/cancel`).then(page.reload), { class: "danger" }),
        isFinished &&
          run.changedPaths.length > 0 && [
            renderButton("Apply its changes", () => changeWorkingTree("apply", "Changed")),
            renderButton("Undo its changes", () => changeWorkingTree("undo", "Restored")),
          ],
      ),
      run.resultText && renderNotice(getTone(getOutcome(run)), h("p.text", renderMessage(run.resultText))),
      run.commitRefusal && renderNotice("warning", h("span", "Not committed: ", renderMessage(run.commitRefusal))),
      proposalLink && renderNotice("warning", h("span", "It wrote beyond its authority. ", proposalLink)),
      renderProperties({
        Packet: renderLink("packets", run.packetId),
        Work: renderLinks("work", run.workItemIds),
        Documents: renderDocumentLinks(run.changeIds),
        Command: h("code", run.command ?? run.runnerKind),
        Attempt: run.attempt > 1 && run.attempt,
        Took: run.durationMs != null && formatDuration(run.durationMs),
        "Exit code": run.exitCode?.toString(),
        Verification: run.verify && renderBadge(run.verify.passed ? "passed" : "failed"),
        Usage: usage && `${formatNumber(usage.inputTokens)} tokens in, ${formatNumber(usage.outputTokens)} out`,
        Cost: usage?.costUsd && `$${usage.costUsd.toFixed(4)}`,
        Commit: run.commit && h("code", shortenId(run.commit), run.branch && ` on ${run.branch}`),
      }),
      Object.entries(LOG_FIELDS).map(
        ([title, field]) =>
          (run[field] || title === "Output") && renderSection(title, renderLog(run[field], isFinished)),
      ),
      isFinished && renderPatch(run.patch, run.files.length ? undefined : "It changed no file within its authority."),
    ];
  }

  function renderLog(text, isFinished) {
    if (!text) return h("p.muted", isFinished ? "It printed nothing." : "Nothing yet.");
    const hint = `Only the end of the log is shown. \`charter request logs ${shortenId(run.id)}\` prints it all.`;
    return [
      text.length > MAX_LOG_CHARACTERS && renderMutedMessage(hint),
      h("pre.log", { tabindex: 0 }, text.slice(-MAX_LOG_CHARACTERS).replace(ANSI_ESCAPES, "")),
    ];
  }

  function afterRender() {
    for (const log of document.querySelectorAll(".log"))
      if (!scrolledUpLogs.includes(log)) log.scrollTop = log.scrollHeight;
    clearTimeout(timer);
    if (run.status === "executing") timer = setTimeout(page.reload, POLL_INTERVAL_MS);
  }

  return { loadData, renderView, afterRender, getTitle: () => `Run ${shortenId(run.id)}` };
}
