// Repository state shared by all views. Each refresh dispatches an `overview` event.

import { get } from "../core/api.js";
import { setDraftScope } from "../core/drafts.js";
import { compareNaturally } from "../core/format.js";
import { coalesceCalls } from "../core/timing.js";
import { runWithErrorToast } from "../ui/toasts.js";

export const overview = { name: "", roots: [], documents: [], threads: [], consumers: [] };

export const listConsumerIds = () =>
  overview.consumers.filter(({ status }) => status !== "archived").map(({ id }) => id);

export const findDocumentByPath = (path) => overview.documents.find(({ repoPath }) => repoPath === path);

export const refreshOverview = coalesceCalls(() =>
  runWithErrorToast(async () => {
    const [latest, consumers] = await Promise.all([get("/workspace/overview"), get("/consumers")]);
    latest.documents.sort((left, right) => compareNaturally(left.repoPath, right.repoPath));
    Object.assign(overview, latest, { consumers });
    setDraftScope(overview.name);
    dispatchEvent(new Event("overview"));
  }),
);
