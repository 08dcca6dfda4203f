// The workers, and the end of their log.

import { get, topologyPath } from "./api.js";
import { h, show } from "./dom.js";
import { count } from "./format.js";
import { card, code, table } from "./widgets.js";

const KEPT_LINES = 1000;
const LEVELS = [[/ \| (ERROR|CRITICAL) /, "bad"], [/ \| WARNING /, "warn"]];

const WORKERS = [
  { title: "Worker", cell: (it) => count(it.index) },
  { title: "Host", cell: (it) => it.host ?? "waiting for a slot" },
  { title: "PID", number: true, cell: (it) => it.pid },
  { title: "Restarts", number: true, cell: (it) => h("span", { class: it.restarts > 0 && "bad" }, count(it.restarts)) },
  { title: "Tasks", cell: (it) => h("span", { class: "wraps" }, it.tasks.join(", ")) },
  { title: "Last fault", cell: ({ last_fault: fault }) => fault && faultCell(fault) },
];

function faultCell({ message, traceback }) {
  return traceback ? h("details", {}, h("summary", { class: "wraps" }, message), code(traceback)) : message;
}

export function workersTab(topology) {
  const list = card();
  const log = h("pre", { class: "log", tabindex: 0 });
  const filter = h("input", { type: "search", placeholder: "Filter lines", "aria-label": "Filter", oninput: draw });
  let [lines, position] = [[], { tail: KEPT_LINES }];

  function draw() {
    const isAtEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
    const wanted = lines.filter((line) => line.toLowerCase().includes(filter.value.toLowerCase()));
    show(log, wanted.map((line) => h("div", { class: LEVELS.find(([pattern]) => pattern.test(line))?.[1] }, line)));
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  }

  async function refresh({ status }) {
    show(list, table(WORKERS, status.workers));
    const page = await get(topologyPath(topology, "/logs"), position);
    position = { cursor: page.cursor };
    lines = [...lines, ...page.lines].slice(-KEPT_LINES);
    if (page.lines.length) draw();
  }

  const heading = h("div", { class: "heading" }, h("h2", {}, "Log"), h("div", { class: "buttons" }, filter));
  return { element: h("div", { class: "stack" }, list, card(h("div", { class: "padded stack" }, heading, log))), refresh };
}
