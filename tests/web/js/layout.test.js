import assert from "node:assert/strict";
import { test } from "node:test";
import { computeLayout, NODE_SIZE } from "../../../charter/web/static/graph/layout.js";

const createNodes = (graph) => Object.entries(graph).map(([id, dependsOn]) => ({ id, dependsOn }));
const createGraph = (nodeCount, dependsOn) =>
  Object.fromEntries(Array.from({ length: nodeCount }, (_, index) => [`node${index}`, dependsOn]));

const ACYCLIC_GRAPHS = {
  chain: { a: [], b: ["a"], c: ["b"] },
  diamond: { a: [], b: ["a"], c: ["a"], d: ["b", "c"] },
  "two components and an isolated node": { a: [], b: ["a"], c: [], d: ["c"], e: [] },
  "wrapped layer": { root: [], ...createGraph(60, ["root"]) },
};
const OTHER_GRAPHS = {
  empty: {},
  isolated: createGraph(30, []),
  cycle: { a: ["c"], b: ["a"], c: ["b"] },
  "self-reference and unknown dependency": { a: ["a", "unknown"] },
};

for (const [name, graph] of Object.entries({ ...ACYCLIC_GRAPHS, ...OTHER_GRAPHS })) {
  test(`${name}: all nodes are within bounds and do not overlap`, () => {
    const { positions, width, height } = computeLayout(createNodes(graph));
    assert.deepEqual(new Set(positions.keys()), new Set(Object.keys(graph)));
    for (const [id, { x, y }] of positions) {
      assert.ok(x >= 0 && y >= 0 && x + NODE_SIZE.width <= width && y + NODE_SIZE.height <= height, id);
      const overlapping = [...positions.values()].filter(
        (position) => Math.abs(position.x - x) < NODE_SIZE.width && Math.abs(position.y - y) < NODE_SIZE.height,
      );
      assert.deepEqual(overlapping, [{ x, y }]);
    }
  });
}

for (const [name, graph] of Object.entries(ACYCLIC_GRAPHS)) {
  test(`${name}: each node is to the right of its dependencies`, () => {
    const { positions } = computeLayout(createNodes(graph));
    for (const [id, dependsOn] of Object.entries(graph)) {
      for (const dependency of dependsOn) assert.ok(positions.get(id).x > positions.get(dependency).x, id);
    }
  });
}
