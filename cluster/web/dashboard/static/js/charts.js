// A component's last hour.

import uPlot from "../vendor/uPlot.esm.js";
import { get, topologyPath } from "./api.js";
import { h } from "./dom.js";
import { compact, duration, percent, rate } from "./format.js";

const HOUR = 3600;
const SHORTEST_SPAN = 60;
const HEIGHT = 140;
const FONT = "11px system-ui, sans-serif";

// Each line is a series of the history, its label and its colour. `least` is the lowest top for the axis.
const CHARTS = [
  { title: "Throughput", format: rate, least: 1, lines: [["throughput", "handled", "accent"], ["emitted", "emitted", "good"]] },
  { title: "Latency", format: duration, least: 1e-7, lines: [["p50", "p50", "accent"], ["p95", "p95", "violet"], ["p99", "p99", "warn"]] },
  { title: "Time", format: percent, least: 0.9, lines: [["capacity", "capacity", "warn"], ["back_pressure", "back-pressure", "violet"]] },
  { title: "Failures", format: rate, least: 1, lines: [["failed", "failed", "bad"], ["timed_out", "timed out", "violet"]] },
  { title: "Lag", format: compact, least: 10, lines: [["lag", "messages", "accent"]] },
];

const darkness = matchMedia("(prefers-color-scheme: dark)");
const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const clockTime = (seconds, step) => new Date(seconds * 1000).toTimeString().slice(0, step < 60 ? 8 : 5);

export function historyCharts(topology) {
  const charts = CHARTS.map(makeChart);
  let shown, series;

  async function refresh({ name }) {
    const known = name === shown ? series : {};
    const news = await get(topologyPath(topology, "/history"), { component: name, since: known.time?.at(-1) ?? 0 });
    if (name === shown && !news.time.length) return;
    const old = known.time?.filter((time) => time < news.time.at(-1) - HOUR).length;
    const joined = Object.entries(news).map(([key, values]) => [key, [...(known[key]?.slice(old) ?? []), ...values]]);
    [shown, series] = [name, Object.fromEntries(joined)];
    charts.forEach((chart) => chart.draw(series));
  }

  const element = h("div", { class: "charts" }, charts.map((chart) => chart.element));
  return { element, refresh, close: () => charts.forEach((chart) => chart.close()) };
}

function makeChart({ title, format, least, lines }) {
  const element = h("figure", {}, h("h3", {}, title));
  const axis = { stroke: colour("muted"), font: FONT, ticks: { show: false }, grid: { stroke: colour("line"), width: 1 } };
  // With no cursor on the chart, the legend gives the latest values.
  const value = (plot, at, line, index) => format(index === null ? plot.data[line].at(-1) : at);
  const options = {
    width: 0,
    height: HEIGHT,
    cursor: { y: false, drag: { x: false }, sync: { key: "history" } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - SHORTEST_SPAN), last] },
      y: { range: (_, lowest, highest) => [0, Math.max(highest, least) * 1.1] },
    },
    axes: [
      { ...axis, size: 24, space: 80, values: (_, ticks, index, space, step) => ticks.map((it) => clockTime(it, step)) },
      { ...axis, size: 54, space: 28, values: (_, ticks) => ticks.map(format) },
    ],
    series: [{}, ...lines.map(([, label, tone]) => ({ label, value, stroke: colour(tone), width: 1.5, points: { show: false } }))],
  };
  const plot = new uPlot(options, [[], ...lines.map(() => [])], element);
  const resizing = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT }));
  const repaint = () => plot.redraw();
  resizing.observe(element);
  darkness.addEventListener("change", repaint);
  return {
    element,
    draw(series) {
      element.hidden = series[lines[0][0]].every((it) => it === null);
      plot.setData([series.time, ...lines.map(([key]) => series[key])]);
    },
    close() {
      darkness.removeEventListener("change", repaint);
      resizing.disconnect();
      plot.destroy();
    },
  };
}
