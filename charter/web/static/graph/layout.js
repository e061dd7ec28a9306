// A layered graph layout: each document is to the right of all its dependencies.

export const NODE_SIZE = { width: 196, height: 42 };
const GAP = { layer: 84, column: 16, row: 10, group: 44 };
const COLUMN_WIDTH = NODE_SIZE.width + GAP.column;
const ROW_HEIGHT = NODE_SIZE.height + GAP.row;
const SWEEP_COUNT = 4;
const MIN_ROW_LIMIT = 14;

/** Return `{positions, width, height}`. Connected components come first, largest on top, then isolated nodes. */
export function computeLayout(nodes) {
  const adjacency = buildAdjacency(nodes);
  const components = findComponents(nodes, adjacency);
  const maxRows = Math.max(MIN_ROW_LIMIT, Math.ceil(2 * Math.sqrt(nodes.length)));
  const blocks = components.filter((ids) => ids.length > 1).map((ids) => layOutComponent(ids, adjacency, maxRows));
  const isolatedIds = components.filter((ids) => ids.length === 1).flat();
  const isolatedWidth = Math.ceil(Math.sqrt(isolatedIds.length / 2.5)) * COLUMN_WIDTH;
  const maxWidth = Math.max(isolatedWidth, ...blocks.map(({ width }) => width));
  const columnCount = Math.max(1, Math.floor((maxWidth + GAP.column) / COLUMN_WIDTH));
  if (isolatedIds.length) blocks.push(layOutLayers([isolatedIds], Math.ceil(isolatedIds.length / columnCount)));
  return packBlocks(blocks, maxWidth);
}

export function getNodeCenter({ positions }, id) {
  const position = positions.get(id);
  return position && { x: position.x + NODE_SIZE.width / 2, y: position.y + NODE_SIZE.height / 2 };
}

/** Return each id's `dependencies` and `dependents`, ignoring self-references and ids that are not in `nodes`. */
export function buildAdjacency(nodes) {
  const adjacency = new Map(nodes.map(({ id }) => [id, { dependencies: [], dependents: [] }]));
  for (const { id, dependsOn } of nodes) {
    for (const target of dependsOn.filter((name) => name !== id && adjacency.has(name))) {
      adjacency.get(id).dependencies.push(target);
      adjacency.get(target).dependents.push(id);
    }
  }
  return adjacency;
}

/** Return the set of ids reachable from `start`, including `start`. */
export function findReachable(start, getNeighbors) {
  const visited = new Set([start]);
  for (const id of visited) for (const next of getNeighbors(id)) visited.add(next);
  return visited;
}

function findComponents(nodes, adjacency) {
  const [components, visited] = [[], new Set()];
  for (const { id } of nodes) {
    if (visited.has(id)) continue;
    components.push([...findReachable(id, (member) => Object.values(adjacency.get(member)).flat())]);
    for (const member of components.at(-1)) visited.add(member);
  }
  return components.sort((left, right) => right.length - left.length);
}

function layOutComponent(ids, adjacency, maxRows) {
  const depths = new Map();
  const getDepth = (id) => {
    if (!depths.has(id)) {
      // The provisional depth ends the recursion if a cycle leads back to `id`.
      depths.set(id, -1);
      depths.set(id, 1 + Math.max(-1, ...adjacency.get(id).dependencies.map(getDepth)));
    }
    return depths.get(id);
  };
  const layers = Object.values(Object.groupBy(ids, getDepth));
  reduceCrossings(layers, adjacency);
  return layOutLayers(layers, maxRows);
}

/** Sort each layer in place by the mean height of its nodes' neighbors (barycenter), in alternating directions. */
function reduceCrossings(layers, adjacency) {
  const heights = new Map();
  const recordHeights = (layer) => {
    for (const [row, id] of layer.entries()) heights.set(id, (row + 0.5) / layer.length);
  };
  const getMeanHeight = (ids) => ids.reduce((sum, id) => sum + heights.get(id), 0) / ids.length;
  layers.forEach(recordHeights);
  for (let sweep = 0; sweep < SWEEP_COUNT; sweep++) {
    const [direction, order] = sweep % 2 ? ["dependencies", layers] : ["dependents", layers.toReversed()];
    const getBarycenter = (id) => {
      const neighbors = adjacency.get(id)[direction];
      return neighbors.length ? getMeanHeight(neighbors) : heights.get(id);
    };
    for (const layer of order) {
      const barycenters = new Map(layer.map((id) => [id, getBarycenter(id)]));
      recordHeights(layer.sort((left, right) => barycenters.get(left) - barycenters.get(right)));
    }
  }
}

/** Position `layers` left to right. A layer of over `maxRows` nodes wraps into columns and keeps its vertical order. */
function layOutLayers(layers, maxRows) {
  const countColumns = (layer) => Math.ceil(layer.length / maxRows);
  const getHeight = (layer) => Math.ceil(layer.length / countColumns(layer)) * ROW_HEIGHT - GAP.row;
  const [positions, height] = [new Map(), Math.max(...layers.map(getHeight))];
  let left = 0;
  for (const layer of layers) {
    const [columnCount, top] = [countColumns(layer), (height - getHeight(layer)) / 2];
    layer.forEach((id, index) => {
      const [column, row] = [index % columnCount, Math.floor(index / columnCount)];
      positions.set(id, { x: left + column * COLUMN_WIDTH, y: top + row * ROW_HEIGHT });
    });
    left += columnCount * COLUMN_WIDTH - GAP.column + GAP.layer;
  }
  return { positions, width: left - GAP.layer, height };
}

function packBlocks(blocks, maxWidth) {
  const layout = { positions: new Map(), width: 0, height: 0 };
  let [left, top] = [0, 0];
  for (const { positions, width, height } of blocks) {
    if (left && left + width > maxWidth) [left, top] = [0, layout.height + GAP.group];
    for (const [id, { x, y }] of positions) layout.positions.set(id, { x: left + x, y: top + y });
    layout.width = Math.max(layout.width, left + width);
    layout.height = Math.max(layout.height, top + height);
    left += width + GAP.layer;
  }
  return layout;
}
