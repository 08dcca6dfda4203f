// All of a pool's topologies, the unhealthy first, and its hosts.

import { get } from "./api.js";
import { h, show } from "./dom.js";
import { count, rate } from "./format.js";
import { card, empty, link, pill, statePill, table } from "./widgets.js";

const TOPOLOGIES = [
  { title: "Topology", cell: (it) => h("a", { href: link({ topology: it.name }) }, it.name) },
  { title: "State", cell: statePill },
  { title: "Workers", number: true, cell: (it) => count(it.workers) },
  { title: "Messages", number: true, cell: (it) => rate(it.throughput) },
  { title: "Failures", number: true, cell: (it) => h("span", { class: it.failed > 0 && "bad" }, rate(it.failed)) },
  { title: "Bottleneck", cell: (it) => it.bottleneck && pill(it.bottleneck.component, "warn") },
  { title: "Problems", cell: (it) => it.problems.map((text) => h("div", { class: "wraps" }, text)) },
];
const HOSTS = [
  { title: "Host", cell: (it) => it.name },
  { title: "Slots in use", number: true, cell: (it) => `${it.workers} of ${it.slots}` },
];

export function overviewPage() {
  const element = h("div", { class: "stack" });
  async function refresh() {
    const [{ topologies }, hosts] = await Promise.all([get("/api/overview"), get("/api/hosts")]);
    topologies.sort((a, b) => a.healthy - b.healthy || a.name.localeCompare(b.name));
    const none = empty("Nothing runs here. Start a topology with ", h("code", {}, "topology submit FILE"));
    show(
      element,
      h("h1", {}, "Topologies"),
      card(topologies.length ? table(TOPOLOGIES, topologies) : none),
      h("h2", {}, "Hosts"),
      card(hosts.length ? table(HOSTS, hosts) : empty("No host offers slots.")),
    );
  }
  return { element, refresh };
}
