// One topology: what is wrong, its graph, and a tab with the details.

import { actionButtons } from "./actions.js";
import { get, topologyPath } from "./api.js";
import { componentsTab } from "./components.js";
import { h, show } from "./dom.js";
import { findings } from "./findings.js";
import { compact, counted } from "./format.js";
import { drawGraph } from "./graph.js";
import { lettersTab } from "./letters.js";
import { card, empty, link, pill, statePill, tab } from "./widgets.js";
import { workersTab } from "./workers.js";

// A bolt that fails now and then keeps its mark in between, so that the page holds still.
const FAILING_MS = 30_000;

export function topologyPage(name, isLocal) {
  const top = h("div", { class: "stack" });
  const body = h("div", {});
  const tabs = new Map([["", componentsTab(name)], ["workers", workersTab(name)], ["letters", lettersTab(name)]]);
  const failedAt = new Map();
  let suspect;

  async function refresh(place) {
    const status = await get(topologyPath(name));
    if (status.state === "killed") {
      body.replaceChildren();
      return show(top, h("div", { class: "heading" }, h("h1", {}, name), statePill(status)), card(empty("It has stopped.")));
    }
    const live = await get(topologyPath(name, "/live"));
    const components = componentsOf(name, status, live, failedAt);
    // The first suspect stays chosen, so that the details do not change under the reader.
    suspect ??= components.find((it) => it.bottleneck || it.isFailing)?.name;
    const chosen = components.find((it) => it.name === (place.component ?? suspect)) ?? components[0];
    const current = tabs.get(place.tab) ?? tabs.get("");
    const entry = (text, key) => tab(text, { ...place, tab: key }, tabs.get(key) === current);
    const letters = ["Dead letters", status.dead_letters > 0 && pill(compact(status.dead_letters), "bad")];
    show(
      top,
      heading(status, components, isLocal),
      findings(status, components),
      card(drawGraph(components, chosen)),
      h("nav", { class: "tabs" }, entry("Components", ""), entry("Workers and logs", "workers"), entry(letters, "letters")),
    );
    if (body.firstChild !== current.element) body.replaceChildren(current.element);
    await current.refresh({ status, components, chosen });
  }

  return { element: h("div", { class: "stack" }, top, body), refresh, close: tabs.get("").close };
}

/** Puts together what the graph, the status and the rates say of each component. */
function componentsOf(topology, status, live, failedAt) {
  const own = (byName, name) => (Object.hasOwn(byName, name) ? byName[name] : undefined);
  return live.graph.components.map((described) => {
    const totals = own(status.components, described.name);
    const rates = own(live.components, described.name);
    if (described.kind === "bolt" && rates?.failed + rates?.timed_out > 0) failedAt.set(described.name, Date.now());
    return {
      ...described,
      href: link({ topology, component: described.name }),
      parallelism: totals?.tasks ?? described.parallelism,
      totals,
      rates,
      bottleneck: live.bottleneck?.component === described.name ? live.bottleneck : null,
      isFailing: Date.now() - failedAt.get(described.name) < FAILING_MS,
    };
  });
}

function heading(status, components, isLocal) {
  const facts = [isLocal ? "local run" : counted(status.workers.length, "worker"), status.guarantee.replaceAll("_", " ")];
  return h(
    "div",
    { class: "heading" },
    h("h1", {}, status.name),
    statePill(status),
    h("span", { class: "muted" }, facts.join(" · ")),
    h("div", { class: "buttons" }, actionButtons(status, components, isLocal)),
  );
}
