// Finds compact cells, and rings around a node, in a neighbour graph.
import { type Links, MAX_LINKS } from "./links.ts";

/** Returns the symmetric adjacency list of each node. */
export function buildAdjacency({ others }: Links): number[][] {
  const adjacency = Array.from({ length: others.length / MAX_LINKS }, (): number[] => []);
  others.forEach((other, index) => {
    if (other < 0) return;
    const node = Math.floor(index / MAX_LINKS);
    adjacency[node].push(other);
    adjacency[other].push(node);
  });
  return adjacency;
}

/**
 * Partitions the graph into cells of about `size` nodes, by breadth-first search from the first nodes of `order`. Ties
 * go to the earlier cell, so the result depends only on `order` and the links.
 */
export function growLinkedCells(
  adjacency: readonly number[][],
  order: Int32Array,
  size: number,
): Record<"members" | "neighbours", number[][]> {
  const cellIndices = new Int32Array(order.length).fill(-1), members: number[][] = [];

  function assignNode(node: number, cell: number): void {
    cellIndices[node] = cell;
    (members[cell] ??= []).push(node);
  }

  function growCells(queue: number[]): void {
    for (const node of queue) {
      for (const other of adjacency[node]) {
        if (cellIndices[other] >= 0) continue;
        assignNode(other, cellIndices[node]);
        queue.push(other);
      }
    }
  }

  const seeds = Array.from(order.subarray(0, Math.ceil(order.length / size)));
  seeds.forEach(assignNode);
  growCells(seeds);
  // Nodes that no seed reached form small connected components, which are merged into shared cells.
  for (const node of order) {
    if (cellIndices[node] >= 0) continue;
    assignNode(node, members.length - Number(members.at(-1)!.length < size));
    growCells([node]);
  }
  const findAdjacentCells = (nodes: number[], cell: number): number[] =>
    [...new Set([cell, ...nodes.flatMap((node) => adjacency[node].map((other) => cellIndices[other]))])].sort((a, b) =>
      a - b
    );
  return { members, neighbours: members.map(findAdjacentCells) };
}

/**
 * Returns a function that lists up to `size` nodes in breadth-first order from a node, after the first `skipped`. Each
 * call overwrites the previous result.
 */
export function createRingFinder(
  adjacency: readonly number[][],
  skipped: number,
  size: number,
): (node: number) => Int32Array {
  const lastVisit = new Int32Array(adjacency.length).fill(-1), queue = new Int32Array(skipped + size);
  let searchId = 0;
  return (centre) => {
    let count = 0;
    lastVisit[queue[count++] = centre] = ++searchId;
    for (let next = 0; next < count && count < queue.length; next++) {
      for (const other of adjacency[queue[next]]) {
        if (lastVisit[other] !== searchId && count < queue.length) lastVisit[queue[count++] = other] = searchId;
      }
    }
    return queue.subarray(Math.min(skipped, count), count);
  };
}
