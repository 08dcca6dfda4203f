// Sample tuples. The tap is open only while they are asked for.

import { get, topologyPath } from "./api.js";
import { h, show } from "./dom.js";
import { clip } from "./format.js";
import { button, code, empty } from "./widgets.js";

const SHOWN = 12;
const LONGEST_LINE = 2000;

export function samplesPanel(topology) {
  const element = h("div", { class: "stack samples" });
  let source, isOn, position, lines;

  function draw() {
    const toggle = button(isOn ? "Pause" : "Sample", () => {
      [isOn, position] = [!isOn, {}];
      draw();
    });
    show(
      element,
      h("div", { class: "heading" }, h("h3", {}, `Tuples that ${source} emits`), toggle),
      lines.length ? code(lines.join("\n")) : isOn && empty("Waiting for a tuple."),
    );
  }

  async function refresh({ name, streams, inputs }) {
    // A sink emits nothing, so show what it gets.
    const wanted = Object.keys(streams).length ? name : inputs[0]?.source;
    if (wanted !== source) [source, isOn, lines] = [wanted, false, []];
    if (isOn) {
      const { samples, cursor } = await get(topologyPath(topology, "/tap"), { component: source, ...position });
      position = { cursor };
      const news = samples.map(({ stream, values }) => clip(`${stream}  ${JSON.stringify(values)}`, LONGEST_LINE));
      lines = [...lines, ...news].slice(-SHOWN);
    }
    draw();
  }

  return { element, refresh };
}
