// The table of components, and all that is known of the chosen one.

import { historyCharts } from "./charts.js";
import { h, show } from "./dom.js";
import { markOf } from "./findings.js";
import { count, counted, duration, rate } from "./format.js";
import { samplesPanel } from "./samples.js";
import { card, code, pill, shareBar, table } from "./widgets.js";

const CAPACITY = "The share of its time for which the busiest task works. Near 100% it has no more to give.";
const PRESSURE = "The share of its time for which a task waits for those after it.";
const LATENCY = "A bolt's call. For a spout, from the emit until the whole tree is finished.";

const nameCell = (it, mark = markOf(it)) => [h("a", { href: it.href }, it.name), mark && pill(mark.text, mark.tone)];
const faultCell = (total, perSecond) => h("span", { class: perSecond > 0 ? "bad" : !total && "muted" }, count(total));
const latency = (name) => ({ title: name, hint: LATENCY, number: true, cell: (it) => duration(it.rates?.[name]) });

const COMPONENTS = [
  { title: "Component", cell: (it) => nameCell(it) },
  { title: "Tasks", number: true, cell: (it) => count(it.parallelism) },
  { title: "Throughput", number: true, cell: (it) => rate(it.rates?.throughput) },
  ...["p50", "p95", "p99"].map(latency),
  { title: "Capacity", hint: CAPACITY, cell: (it) => shareBar(it.rates?.capacity) },
  { title: "Back-pressure", hint: PRESSURE, cell: (it) => shareBar(it.rates?.back_pressure, "") },
  { title: "Queued", number: true, cell: (it) => count(it.kind === "bolt" ? it.totals?.queued : null) },
  { title: "Failed", number: true, cell: (it) => faultCell(it.totals?.counters.failed, it.rates?.failed) },
  { title: "Timed out", number: true, cell: (it) => faultCell(it.totals?.counters.timed_out, it.rates?.timed_out) },
  { title: "Lag", hint: "Messages at the source that are not finished.", number: true, cell: (it) => count(it.rates?.lag) },
];

export function componentsTab(topology) {
  const [list, troubles, facts] = [card(), h("div", { class: "stack" }), h("div", { class: "columns" })];
  const [charts, samples] = [historyCharts(topology), samplesPanel(topology)];
  const detail = h("section", { class: "card padded stack detail" }, troubles, charts.element, facts, samples.element);

  async function refresh({ status, components, chosen }) {
    show(list, table(COMPONENTS, components, (it) => it === chosen));
    const kind = h("span", { class: "muted" }, `${chosen.class} · ${chosen.kind} · ${counted(chosen.parallelism, "task")}`);
    show(troubles, h("div", { class: "heading" }, h("h2", {}, chosen.name), kind), chosen.totals && troublesOf(chosen));
    show(facts, chosen.rates && chosen.totals && [tasksOf(chosen, status.workers), countersOf(chosen)]);
    await Promise.all([charts.refresh(chosen), samples.refresh(chosen)]);
  }

  return { element: h("div", { class: "stack" }, list, detail), refresh, close: charts.close };
}

const titled = (title, ...body) => h("div", {}, h("h3", {}, title), body);

function troublesOf({ name, totals, rates }) {
  const taskName = (id) => `${name}[${rates?.tasks.findIndex((it) => it.task === Number(id))}]`;
  const error = h("p", { class: "bad wraps" }, totals.last_error);
  return [
    Object.entries(totals.stuck).map(([id, stack]) => titled(`Where ${taskName(id)} is stuck`, code(stack))),
    totals.outage && titled("Outage", h("p", { class: "bad wraps" }, totals.outage)),
    totals.last_error && titled("Last error", error, totals.last_traceback && code(totals.last_traceback)),
  ];
}

function tasksOf({ name, rates }, workers) {
  const workerOf = (index) => workers.find((it) => it.tasks.includes(`${name}[${index}]`))?.index;
  const columns = [
    { title: "Task", cell: (_, index) => `${name}[${index}]` },
    { title: "Worker", number: true, cell: (_, index) => count(workerOf(index)) },
    { title: "Throughput", number: true, cell: (it) => rate(it.throughput) },
    { title: "Busy", cell: (it) => shareBar(it.busy) },
    { title: "Queued or held", number: true, cell: (it) => count(it.queued + it.held) },
  ];
  return titled("Tasks", table(columns, rates.tasks));
}

function countersOf({ totals, rates }) {
  const own = Object.entries(rates.counted_totals).map(([name, total]) => [name, total, rates.counted[name]]);
  const engine = Object.entries({ ...totals.counters, pending: totals.pending }).filter(([, total]) => total);
  const rows = [...own, ...Object.entries(totals.gauges), ...engine.map(([name, total]) => [name.replace("_", " "), total])];
  const columns = [
    { title: "Name", cell: ([name]) => name },
    { title: "Value", number: true, cell: ([, total]) => count(total) },
    { title: "Rate", number: true, cell: ([, , perSecond]) => perSecond !== undefined && rate(perSecond) },
  ];
  return titled("Counters and gauges", table(columns, rows));
}
