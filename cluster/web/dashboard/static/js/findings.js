// The answer to "what is slow or failing, and why?", in a few lines.

import { h } from "./dom.js";
import { clip, compact, counted } from "./format.js";
import { code, link } from "./widgets.js";

const HALTS = { stuck: "Stuck", outage: "Outage", silent: "Silent" };
const LONGEST_ERROR = 300;

/** What to call a component that is the bottleneck or is failing, and how grave that is. */
export function markOf({ bottleneck, isFailing }) {
  if (HALTS[bottleneck?.cause]) return { text: HALTS[bottleneck.cause], tone: "bad" };
  if (bottleneck) return { text: "Bottleneck", tone: "warn" };
  return isFailing ? { text: "Failing", tone: "bad" } : null;
}

export function findings(status, components) {
  const slowest = components.find((it) => it.bottleneck);
  // The bottleneck's own line says it better.
  const isTold = (problem) => slowest && problem.startsWith(`${slowest.bottleneck.cause}:`) && problem.includes(`'${slowest.name}'`);
  const problems = status.problems.filter((it) => !isTold(it) && it !== status.fault?.message);
  const found = [
    status.fault && faultFinding(status),
    slowest && bottleneckFinding(slowest),
    ...components.filter((it) => it.isFailing).map(failingFinding),
    ...problems.map((text) => finding(status.healthy ? "warn" : "bad", "Problem", text)),
  ].filter(Boolean);
  return h("div", { class: "findings" }, found.length ? found : quietFinding(status, components));
}

const finding = (tone, label, ...body) => h("div", { class: `finding ${tone}` }, h("b", {}, label), h("div", {}, body));
const named = (component) => h("a", { href: component.href }, component.name);

function faultFinding({ state, fault }) {
  const traceback = fault.traceback && h("details", {}, h("summary", {}, "Traceback"), code(fault.traceback));
  return finding("bad", state === "failed" ? "Failed" : "Undone", fault.message, traceback);
}

function bottleneckFinding(component) {
  const { tone, text } = markOf(component);
  const { evidence, advice } = component.bottleneck;
  return finding(tone, text, named(component), " ", evidence, " ", h("span", { class: "muted" }, advice));
}

function failingFinding(component) {
  const { failed, timed_out: timedOut } = component.rates ?? {};
  const rates = [failed > 0 && `${compact(failed)} failures a second`, timedOut > 0 && `${compact(timedOut)} timeouts a second`].filter(Boolean);
  const error = h("code", {}, clip(component.totals?.last_error ?? "", LONGEST_ERROR));
  return finding("bad", "Failing", named(component), ` has ${rates.join(" and ") || "failed a moment ago"}. The last error: `, error);
}

function quietFinding({ name, state, dead_letters: letters }, components) {
  const waiting = letters > 0 && h("a", { href: link({ topology: name, tab: "letters" }) }, counted(letters, "dead letter"));
  const rest = waiting && [" Earlier failures left ", waiting, "."];
  if (state !== "active") return finding("", state, "Its spouts are not being read.", rest);
  if (components.some((it) => it.rates?.tasks.some((task) => task.is_silent) ?? true)) {
    return finding("", "No news", "Waiting for a worker to report.", rest);
  }
  return finding("good", "Keeping up", "No component holds the flow back, and none is failing.", rest);
}
