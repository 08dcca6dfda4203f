// The pool's rules, streams and tables.

import { get } from "./api.js";
import { h, show } from "./dom.js";
import { count, counted } from "./format.js";
import { card, code, empty, link, pill, statePill, table } from "./widgets.js";

const RULE_TONES = { running: "good", "stopped by error": "bad" };
const STEP = /^(.+)_records_in_total$/;

const RULES = [
  { title: "Rule", cell: (it) => h("a", { href: link({ page: "rules", rule: it.id }) }, it.id) },
  { title: "Name", cell: (it) => it.name },
  { title: "State", cell: (it) => pill(it.status, RULE_TONES[it.status]) },
];
const STREAMS = [
  { title: "Stream", cell: (it) => it.Name },
  { title: "Definition", cell: (it) => h("code", { class: "wraps" }, it.Statement) },
];

export function rulesPage() {
  const element = h("div", { class: "stack" });
  async function refresh(place) {
    const [rules, names] = await Promise.all([get("/rules"), get("/streams")]);
    const streams = await Promise.all(names.map((name) => get(`/streams/${encodeURIComponent(name)}`)));
    const chosen = rules.find((it) => it.id === place.rule) ?? rules[0];
    show(
      element,
      h("h1", {}, "Rules"),
      card(chosen ? table(RULES, rules, (it) => it === chosen) : empty("No rules.")),
      chosen && (await ruleCard(chosen.id)),
      h("h2", {}, "Streams"),
      card(streams.length ? table(STREAMS, streams) : empty("No streams.")),
    );
  }
  return { element, refresh };
}

async function ruleCard(id) {
  const path = `/rules/${encodeURIComponent(id)}`;
  const [rule, status] = await Promise.all([get(path), get(`${path}/status`)]);
  const figure = (title, name) => ({ title, number: true, cell: (step) => count(status[`${step}_${name}`]) });
  const columns = [
    { title: "Step", cell: (step) => step },
    figure("In", "records_in_total"),
    figure("Out", "records_out_total"),
    figure("Errors", "exceptions_total"),
    figure("Backlog", "buffer_length"),
    { title: "Last error", cell: (step) => h("span", { class: "wraps bad" }, status[`${step}_last_exception`]) },
  ];
  const steps = Object.keys(status).flatMap((key) => key.match(STEP)?.[1] ?? []);
  const head = h("div", { class: "padded stack" }, h("h2", {}, id), code(rule.sql), status.message);
  return card(head, table(columns, steps));
}

export function tablesPage() {
  const element = h("div", { class: "stack" });
  async function refresh() {
    const [specs, { streaming }] = await Promise.all([get("/api/tables"), get("/status")]);
    const figures = `${counted(streaming.rowsWritten, "row")} written · lag ${count(streaming.lag)}`;
    const state = streaming.source ? statePill(streaming) : pill(streaming.state);
    show(
      element,
      h("div", { class: "heading" }, h("h1", {}, "Tables"), state, h("span", { class: "muted" }, figures)),
      streaming.problems.map((text) => h("p", { class: "finding bad" }, text)),
      specs.length ? specs.map(specCard) : card(empty("No tables.")),
    );
  }
  return { element, refresh };
}

function specCard(spec) {
  const summary = h("summary", {}, h("b", {}, `${spec.keyspace}.${spec.table}`), ` · ${counted(spec.columns.length, "column")}`);
  return card(h("details", { class: "padded" }, summary, code(JSON.stringify(spec, null, 2))));
}
