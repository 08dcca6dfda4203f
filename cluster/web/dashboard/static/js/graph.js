// The live graph: rates on its edges, capacity in its nodes, and the bottleneck marked.

import { Graph, layout } from "../vendor/dagre.esm.js";
import { h, svg } from "./dom.js";
import { markOf } from "./findings.js";
import { clip, percent, rate } from "./format.js";
import { HIGH_SHARE } from "./widgets.js";

const NODE = { width: 164, height: 78 };
const LABEL = { width: 44, height: 34, labelpos: "c" };
const INSET = 12;
const HELD_UP_SHARE = 0.2;
// Beyond this the graph scrolls, since it would be too small to read if it shrank to fit.
const WIDEST_TO_SHRINK = 1900;

let laidOut = { shape: null, graph: null };

export function drawGraph(components, chosen) {
  const graph = layoutOf(components);
  const { width, height } = graph.graph();
  const edges = graph.edges().map((it) => drawEdge(graph.edge(it), routeOf(graph, it), components[it.v], components[it.w]));
  const nodes = components.map((it, at) => drawNode(graph.node(at), it, it === chosen));
  const attributes = { width, height, viewBox: `0 0 ${width} ${height}`, class: width < WIDEST_TO_SHRINK && "fits" };
  return h("div", { class: "graph scroll" }, svg("svg", attributes, edges, nodes));
}

/** Nodes go by their index, since a component may have any name. */
function layoutOf(components) {
  const sources = components.map((it) => it.inputs.map(({ source }) => components.findIndex(({ name }) => name === source)));
  const shape = JSON.stringify(sources);
  if (shape !== laidOut.shape) {
    const graph = new Graph().setGraph({ rankdir: "LR", ranksep: 52, nodesep: 26, marginx: 18, marginy: 22 });
    sources.forEach((_, at) => graph.setNode(String(at), { ...NODE }));
    sources.forEach((own, at) => own.forEach((source) => graph.setEdge(String(source), String(at), { ...LABEL })));
    layout(graph);
    laidOut = { shape, graph };
  }
  return laidOut.graph;
}

function drawNode({ x, y, width, height }, component, isChosen) {
  const mark = markOf(component);
  const capacity = Math.min(component.rates?.capacity ?? 0, 1);
  const right = width - INSET;
  const bar = { x: INSET, y: height - 14, height: 4, rx: 2 };
  return svg(
    "a",
    { href: component.href, class: `node ${mark?.tone ?? ""} ${isChosen ? "chosen" : ""}`, "data-name": component.name },
    svg(
      "g",
      { transform: `translate(${x - width / 2} ${y - height / 2})` },
      svg("title", {}, `${component.name} (${component.class})`),
      svg("rect", { class: "box", width, height, rx: component.kind === "spout" ? 16 : 7 }),
      svg("text", { class: "name", x: INSET, y: 23 }, clip(component.name, 17)),
      svg("text", { class: "small", x: INSET, y: 38 }, `${clip(component.class, 18)} × ${component.parallelism}`),
      svg("text", { x: INSET, y: 57 }, rate(component.rates?.throughput)),
      svg("text", { class: "small end", x: right, y: 57 }, `${percent(capacity)} busy`),
      svg("rect", { ...bar, class: "track", width: right - INSET }),
      svg("rect", { ...bar, class: capacity >= HIGH_SHARE ? "load high" : "load", width: Math.round((right - INSET) * capacity) }),
      mark && [
        svg("rect", { class: "badge", x: width - 92, y: -9, width: 84, height: 18, rx: 9 }),
        svg("text", { class: "mark", x: width - 50, y: 4 }, mark.text),
      ],
    ),
  );
}

function drawEdge({ x, y }, route, source, target) {
  const [sent, heldUp] = [source.rates?.sent[target.name], source.rates?.held_up[target.name]];
  const isHeldUp = heldUp >= HELD_UP_SHARE;
  const inputs = target.inputs.filter((it) => it.source === source.name);
  const details = inputs.map((it) => `stream ${it.stream}, ${it.grouping} grouping ${it.keys.join(", ")}`);
  const end = route.at(-1);
  return svg(
    "g",
    { class: `edge ${isHeldUp ? "held-up" : ""} ${sent ? "" : "idle"}` },
    svg("title", {}, [...details, `No room for ${percent(heldUp)} of the time`].join("\n")),
    svg("path", { class: "line", d: curve(route) }),
    svg("path", { class: "head", d: `M${end.x} ${end.y}l-7 -4v8z` }),
    svg("text", { x, y: y - 7 }, rate(sent)),
    svg("text", { class: "small", x, y: y + 15 }, isHeldUp ? "held up" : clip(inputs[0].grouping.replaceAll("_", " "), 12)),
  );
}

/** The layout ends an edge wherever it meets a box. The flow reads better from side to side. */
function routeOf(graph, edge) {
  const [from, to] = [graph.node(edge.v), graph.node(edge.w)];
  const { points, x } = graph.edge(edge);
  // It runs level between the two lines of its label.
  const level = (point) => [-1, 1].map((side) => ({ x: x + (side * LABEL.width) / 2, y: point.y }));
  const bends = points.slice(1, -1).flatMap((point) => (point.x === x ? level(point) : point));
  return [{ x: from.x + NODE.width / 2, y: from.y }, ...bends, { x: to.x - NODE.width / 2, y: to.y }];
}

function curve([first, ...rest]) {
  const bend = (to, at) => {
    const from = rest[at - 1] ?? first;
    const middle = (from.x + to.x) / 2;
    return `C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`;
  };
  return `M${first.x} ${first.y}${rest.map(bend).join("")}`;
}
