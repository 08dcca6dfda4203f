// Shows the page that the address names, and refreshes it once a second.
//
// A page is a function that returns its `element`, an async `refresh(place)`, and perhaps a `close()`.

import { get } from "./api.js";
import { show } from "./dom.js";
import { overviewPage } from "./overview.js";
import { rulesPage, tablesPage } from "./services.js";
import { topologyPage } from "./topology.js";
import { link, tab } from "./widgets.js";

const REFRESH_MS = 1000;
const PAGES = new Map([["rules", rulesPage], ["tables", tablesPage]]);

const trouble = document.querySelector("#trouble");
let overview, page, pageKey, wake;

async function refresh() {
  overview ??= await get("/api/overview");
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (overview.is_local && !place.topology) return location.replace(link({ topology: overview.topologies[0].name }));
  const key = link({ page: place.page, topology: place.topology });
  if (key !== pageKey) open(key, place);
  await page.refresh(place);
}

function open(key, place) {
  page?.close?.();
  pageKey = key;
  page = place.topology ? topologyPage(place.topology, overview.is_local) : (PAGES.get(place.page) ?? overviewPage)();
  document.title = place.topology ? `${place.topology} · Topology` : "Topology";
  document.querySelector("main").replaceChildren(page.element);
  const entry = (text, page) => tab(text, { page }, place.page === page);
  const entries = [entry("Topologies"), entry("Rules", "rules"), entry("Tables", "tables")];
  show(document.querySelector(".top nav"), !overview.is_local && entries);
}

addEventListener("hashchange", () => wake());
document.addEventListener("visibilitychange", () => wake());

for (;;) {
  const woken = new Promise((resolve) => (wake = resolve));
  try {
    if (!document.hidden) await refresh();
    trouble.hidden = true;
  } catch (error) {
    Object.assign(trouble, { textContent: error.message, hidden: false });
  }
  await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, REFRESH_MS))]);
}
