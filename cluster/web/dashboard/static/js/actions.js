// Activate, deactivate, rebalance and kill.

import { post, topologyPath } from "./api.js";
import { h } from "./dom.js";
import { ask, button, report } from "./widgets.js";

const DRAIN_SECONDS = 30;

export function actionButtons(status, components, isLocal) {
  const isRunning = ["active", "inactive"].includes(status.state);
  const toggle = status.state === "inactive" ? "Activate" : "Deactivate";
  return [
    button(toggle, isRunning && (() => order(status, toggle.toLowerCase()))),
    !isLocal && button("Rebalance", isRunning && (() => rebalance(status, components))),
    button("Kill", () => kill(status), "danger"),
  ];
}

function order({ name }, verb, query, body) {
  return report(post(topologyPath(name, `/${verb}`), query, body), ({ state }) => `${name} is ${state}.`);
}

const numberInput = (value, min) => h("input", { type: "number", required: "required", min, value });
const field = (text, input) => h("label", { class: "field" }, h("span", {}, text), input);

async function rebalance(status, components) {
  const workers = numberInput(status.workers.length, 1);
  const inputs = components.map((it) => [it.name, numberInput(it.parallelism, 1)]);
  const fields = [field("Workers", workers), h("h3", {}, "Tasks"), inputs.map(([name, input]) => field(name, input))];
  const note = h("p", { class: "muted" }, "It drains, and starts again with these sizes.");
  if (await ask(`Rebalance ${status.name}`, "Rebalance", "primary", note, fields)) {
    const parallelism = Object.fromEntries(inputs.map(([name, input]) => [name, input.valueAsNumber]));
    await order(status, "rebalance", {}, { workers: workers.valueAsNumber, parallelism });
  }
}

async function kill(status) {
  const wait = numberInput(DRAIN_SECONDS, 0);
  const note = h("p", { class: "muted" }, "It drains first. Positions, state and dead letters are kept.");
  if (await ask(`Kill ${status.name}?`, "Kill", "danger", note, field("Seconds to drain", wait))) {
    await order(status, "kill", { wait: wait.valueAsNumber });
  }
}
