// Small pieces that several pages use.

import { h } from "./dom.js";
import { percent } from "./format.js";

export const HIGH_SHARE = 0.8;

/** The address of a view. All of the page's state is in it, so it can be bookmarked. */
export const link = (place) => `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
export const pill = (text, tone = "") => h("span", { class: `pill ${tone}` }, text);
/** With no `onclick` it is disabled. One that came and went would move others under the pointer. */
export const button = (text, onclick, tone = "") =>
  h("button", { type: "button", class: tone, onclick, disabled: !onclick && "disabled" }, text);
export const empty = (...text) => h("p", { class: "empty" }, text);
export const card = (...children) => h("section", { class: "card" }, children);
export const code = (text) => h("pre", {}, text);
export const tab = (text, place, isCurrent) => h("a", { href: link(place), "aria-current": isCurrent && "page" }, text);

export function statePill({ state, healthy }) {
  if (!healthy) return pill(state === "failed" ? state : `${state}, unhealthy`, "bad");
  return pill(state, state === "active" ? "good" : "");
}

export function shareBar(share = 0, tone = "warn") {
  const bar = h("progress", { max: 100, value: Math.round(share * 100), class: share >= HIGH_SHARE && tone });
  return h("span", { class: "share" }, bar, h("span", {}, percent(share)));
}

/** Each column has a `title` and a `cell(item, index)`, and may be a `number` or have a `hint`. */
export function table(columns, items, isChosen = () => false) {
  const kind = (column) => column.number && "number";
  const head = columns.map((it) => h("th", { class: kind(it), title: it.hint }, it.title));
  const row = (item, index) =>
    h("tr", { class: isChosen(item) && "chosen" }, columns.map((it) => h("td", { class: kind(it) }, it.cell(item, index))));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, items.map(row))));
}

/** Resolves to whether the user went ahead. */
export function ask(title, verb, tone, ...body) {
  const go = h("button", { value: "yes", class: tone }, verb);
  const buttons = h("div", { class: "buttons" }, button("Cancel", () => dialog.close()), go);
  const dialog = h("dialog", {}, h("form", { method: "dialog" }, h("h2", {}, title), body, buttons));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

let toastTimer;

/** Says what came of a request: what `describe` makes of the answer, or why it was refused. */
export async function report(request, describe) {
  const [text, tone] = await request.then((answer) => [describe(answer), ""], (error) => [error.message, "bad"]);
  const toast = Object.assign(document.querySelector("#toast"), { textContent: text, className: tone, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), tone ? 15_000 : 5_000);
}
