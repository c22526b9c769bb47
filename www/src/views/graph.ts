// Lays out a control-flow graph. It is loaded when the CFG tab is first opened.
import { Graph, layout } from "@dagrejs/dagre";
import type { Cfg } from "wavemir";

export interface Size {
  width: number;
  height: number;
}

export interface Drawing extends Size {
  boxes: (Size & { x: number; y: number })[];
  edges: { path: string; goesUp: boolean }[];
}

export function draw(cfg: Cfg, sizes: Size[]): Drawing {
  const graph = new Graph();
  graph.setGraph({ nodesep: 24, ranksep: 34, marginx: 16, marginy: 16 });
  for (const [index, size] of sizes.entries()) graph.setNode(`${index}`, { ...size });
  for (const [index, block] of cfg.blocks.entries()) {
    for (const successor of block.successors) graph.setEdge(`${index}`, `${successor}`, {});
  }
  layout(graph);
  const boxes = sizes.map(({ width, height }, index) => {
    const { x, y } = graph.node(`${index}`);
    return { x: x - width / 2, y: y - height / 2, width, height };
  });
  const edges = graph.edges().map((edge) => {
    const [from, to] = [boxes[Number(edge.v)], boxes[Number(edge.w)]];
    if (from && from === to) {
      const start = `${from.x + from.width} ${from.y + from.height / 2 + 10}`;
      return { path: `M${start}c26 8 26 -28 0 -20`, goesUp: true };
    }
    const points: { x: number; y: number }[] = graph.edge(edge).points;
    const path = points.map(({ x, y }, index) => `${index ? "L" : "M"}${x} ${y}`).join("");
    return { path, goesUp: (to?.y ?? 0) < (from?.y ?? 0) };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, boxes, edges };
}
