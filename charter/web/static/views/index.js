import { renderEmptyState } from "../ui/components.js";
import createAuditView from "./audit.js";
import createBoardView from "./board.js";
import createDocumentView from "./document.js";
import createEditorView from "./editor.js";
import createEntryView from "./entry.js";
import createGraphView from "./graph.js";
import createGridView from "./grid.js";
import createHistoryView from "./history.js";
import createHomeView from "./home.js";
import createKnowledgeView from "./knowledge.js";
import createPacketView from "./packet.js";
import createPacketsView from "./packets.js";
import createProposalView from "./proposal.js";
import createProposalsView from "./proposals.js";
import createRunView from "./run.js";
import createRunsView from "./runs.js";
import createWorkItemView from "./work-item.js";

/** Maps the view name in the URL to `[factory without an id, factory with an id]`. */
const VIEW_FACTORIES = new Map([
  ["", [createHomeView, createHomeView]],
  ["doc", [createHomeView, createDocumentView]],
  ["history", [createHomeView, createHistoryView]],
  ["edit", [createHomeView, createEditorView]],
  ["work", [createBoardView, createWorkItemView]],
  ["grid", [createGridView, createGridView]],
  ["graph", [createGraphView, createGraphView]],
  ["runs", [createRunsView, createRunView]],
  ["packets", [createPacketsView, createPacketView]],
  ["proposals", [createProposalsView, createProposalView]],
  ["knowledge", [createKnowledgeView, createEntryView]],
  ["audit", [createAuditView, createAuditView]],
]);

const createNotFoundView = () => ({
  loadData: () => ({}),
  renderView: () => renderEmptyState("There is no such page", "Press `?` to see where you can go."),
});

export const getViewFactory = (name, id) => VIEW_FACTORIES.get(name)?.[id ? 1 : 0] ?? createNotFoundView;
