/** The top-level sections. `key` follows `g` as a shortcut, and `countField` names a counter in the overview. */
export const SECTIONS = [
  { title: "Specs", key: "s", views: ["", "doc", "history", "edit"] },
  { title: "Work", key: "w", views: ["work"] },
  { title: "Grid", key: "i", views: ["grid"] },
  { title: "Graph", key: "d", views: ["graph"] },
  { title: "Runs", key: "r", views: ["runs"], countField: "liveRuns" },
  { title: "Packets", key: "p", views: ["packets"] },
  { title: "Proposals", key: "o", views: ["proposals"], countField: "openProposals" },
  { title: "Knowledge", key: "k", views: ["knowledge"] },
  { title: "Audit", key: "a", views: ["audit"] },
];

export const findSection = (view) => SECTIONS.find(({ views }) => views.includes(view));
