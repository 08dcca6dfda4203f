// Dead letters, a page at a time, with replay and purge.

import { get, post, topologyPath } from "./api.js";
import { h, show } from "./dom.js";
import { clip, count, counted, moment } from "./format.js";
import { ask, button, card, code, empty, report } from "./widgets.js";

const PAGE = 25;
const LONGEST_TEXT = 20_000;

export function lettersTab(topology) {
  const element = card();
  const path = topologyPath(topology, "/dead-letters");
  // While null, the page follows the newest letters.
  let pinnedEnd = null;
  let total = 0;

  const replay = () => report(post(`${path}/replay`), (it) => `${counted(it.count, "dead letter")} will be replayed.`);

  async function purge() {
    if (await ask("Delete all dead letters?", "Delete", "danger", h("p", { class: "muted" }, "This cannot be undone."))) {
      await report(post(`${path}/purge`), (it) => `Deleted ${counted(it.count, "dead letter")}.`);
    }
  }

  function turnTo(end) {
    pinnedEnd = end < total ? end : null;
    return draw();
  }

  async function draw() {
    const end = Math.min(pinnedEnd ?? total, total);
    const start = Math.max(end - PAGE, 0);
    const letters = await get(path, { skip: start, limit: end - start });
    const buttons = [
      button("Newer", end < total && (() => turnTo(end + PAGE))),
      button("Older", start > 0 && (() => turnTo(start))),
      button("Purge", purge, "danger"),
      button("Replay all", replay, "primary"),
    ];
    const extent = h("span", { class: "muted" }, `${count(start + 1)} to ${count(end)} of ${count(total)}`);
    const heading = h("div", { class: "heading padded" }, extent, h("div", { class: "buttons" }, buttons));
    // Opening a letter holds the page still, or a new one would push it away.
    const hold = () => void (pinnedEnd = end);
    show(element, total ? [heading, letters.reverse().map((it) => letterRow(it, hold))] : empty("No dead letters."));
  }

  function refresh({ status }) {
    if (status.dead_letters === null) return show(element, empty("The state store cannot be reached."));
    if (status.dead_letters < total) pinnedEnd = null;
    total = status.dead_letters;
    return draw();
  }

  return { element, refresh };
}

function letterRow(letter, onclick) {
  const origin = [`From ${letter.source}`, letter.position && `at ${letter.position}`].filter(Boolean).join(" ");
  return h(
    "details",
    { class: "letter" },
    h("summary", { onclick }, h("span", { class: "muted" }, moment(letter.time)), h("b", {}, letter.component), letter.reason),
    h(
      "div",
      { class: "stack" },
      h("p", { class: "muted" }, `${origin}, after ${counted(letter.attempts, "attempt")}.`),
      code(clip(JSON.stringify(letter.values, null, 2), LONGEST_TEXT)),
      code(letter.traceback ?? letter.reason),
    ),
  );
}
