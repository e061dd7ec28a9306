import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { readDraft } from "../core/drafts.js";
import { listConsumerIds } from "../shell/overview.js";
import { renderBadge, renderLink, renderMessage, renderMuted, renderTime } from "../ui/components.js";
import { renderButton } from "../ui/controls.js";
import { openFormDialog } from "../ui/dialog.js";
import { renderRunButton } from "../ui/run-button.js";
import { renderComposer } from "./composer.js";

/** Group `comments` into threads, each with its span and the span's DOM range. */
export function groupIntoThreads(comments, spans, sourceMap) {
  const spansById = new Map(spans.map((span) => [span.id, span]));
  return [...Map.groupBy(comments, ({ threadId }) => threadId)].map(([id, threadComments]) => {
    const span = spansById.get(threadComments[0].spanId);
    const range = span?.current ? sourceMap.getRange(span.current) : null;
    const start = range ? span.current.start : -1;
    return { id, comments: threadComments, span, range, start, isOpen: threadComments[0].status === "open" };
  });
}

export const getReplyDraftName = (thread) => `reply ${thread.id}`;

export function renderThreadCard(page, thread, { isActive, onActivate }) {
  const { id, comments, span, range, isOpen } = thread;
  const updateThread = (action, body) => post(`/comments/${id}/${action}`, body).then(page.reload);
  const openAssignDialog = () =>
    openFormDialog({
      title: "Assign this thread",
      submitLabel: "Assign",
      fields: [{ name: "consumerId", label: "Consumer", options: listConsumerIds() }],
      onSubmit: (body) => {
        const actionRequest = comments.findLast(({ kind }) => kind === "action-request") ?? comments[0];
        return post(`/comments/${actionRequest.id}/assign`, body).then(page.reload);
      },
    });
  const toggleResolved = () => updateThread("resolve", { status: isOpen ? "resolved" : "open" });
  const isStale = span && !span.current;
  const quoteClass = [range && "highlighted", isStale && "stale"].filter(Boolean).join(" ");
  return h(
    "section.card.thread",
    {
      key: id,
      "data-card": id,
      tabindex: 0,
      "aria-label": "Thread",
      "aria-current": isActive,
      onclick: onActivate,
      onfocus: ({ target }) => target.matches(":focus-visible") && onActivate(),
    },
    (!isOpen || isStale || !span) &&
      h(
        ".tools",
        !isOpen && renderBadge(comments[0].status),
        isStale && [renderBadge("stale"), renderMuted("Its passage is gone")],
        !span && renderMuted("On the whole document"),
      ),
    span && h("blockquote", { class: quoteClass }, span.currentText ?? span.quotedText),
    comments.map(renderComment),
    (isActive || readDraft(getReplyDraftName(thread))?.body) && [
      renderComposer({
        draftName: getReplyDraftName(thread),
        label: "Reply",
        isCollapsed: true,
        rerender: page.rerender,
        onSubmit: (body) => updateThread("replies", body),
      }),
      h(
        ".tools",
        renderButton(isOpen ? "Resolve" : "Reopen", toggleResolved, { key: "status" }),
        isOpen && listConsumerIds().length > 0 && renderButton("Assign…", openAssignDialog),
      ),
    ],
  );
}

function renderComment({ id, kind, body, createdBy, createdAt, causedBy, workItemId, workStatus, assignedConsumerId }) {
  return h(
    ".comment",
    { key: id, "data-kind": kind },
    h("header", h("strong", createdBy), renderTime(createdAt), causedBy && renderLink("runs", causedBy, "See the run")),
    h("p.text", renderMessage(body)),
    kind === "action-request" &&
      h(
        ".request",
        renderLink("work", workItemId, `Action for ${assignedConsumerId ?? "any consumer"}`),
        workStatus && renderBadge(workStatus),
        workStatus === "queued" && renderRunButton(workItemId, assignedConsumerId, { class: "primary" }),
      ),
  );
}
