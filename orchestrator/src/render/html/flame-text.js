// The words around the flame graph, which say all that its colours do.

import { changeColour, kindColour } from "./colours.js";
import { report } from "./data.js";
import { button, byId, element, figure, fill, swatch } from "./dom.js";
import { changeOf } from "./flame-tree.js";
import { amount, percent, relativeChange, signed } from "./format.js";

/** @import { View } from "./data.js" */
/** @import { Frame } from "./flame-tree.js" */

/** @type {(view: View, frame: Frame) => void} */
export function showFrameStatus({ flame, unit }, frame) {
  const { name, kind, value, before } = frame;
  const facts = [
    `${percent(value, flame.total)} (${amount(value, unit)})`,
    kind,
    before !== null &&
      `was ${amount(before, unit)}: ${signed(changeOf(frame), unit)} (${relativeChange(before, value)})`,
  ];
  fill(byId("flame-status"), [
    element("span", { class: "name" }, name === null ? "all" : report.names[name]),
    element("span", {}, facts.filter(Boolean).join(" · ")),
  ]);
}

/** @type {(view: View, value: number | null) => void} */
export function showMatched({ flame, unit }, value) {
  if (value === null) return void fill(byId("matched"), []);
  const share = figure("matched", value, `${percent(value, flame.total)} (${amount(value, unit)})`);
  // What was pruned may have matched too.
  fill(byId("matched"), [flame.pruned ? "Matched at least " : "Matched ", share, " of the total"]);
}

/** @type {(frames: Frame[], onPick: (kind: string) => void) => void} */
export function showKindLegend(frames, onPick) {
  const present = new Set(frames.slice(1).map((frame) => frame.kind));
  const entries = report.kinds
    .filter((kind) => present.has(kind))
    .map((kind) => {
      const attributes = { "data-kind": kind, title: `Highlight ${kind} frames` };
      return button(attributes, () => onPick(kind), swatch(kindColour(kind)), kind);
    });
  fill(byId("legend"), entries);
}

/** @type {(view: View, largest: number) => void} */
export function showChangeLegend({ unit }, largest) {
  fill(byId("legend"), [
    element("span", {}, swatch(changeColour(-1, 1)), "▼ less than before"),
    element("span", {}, swatch(changeColour(0, 1)), "unchanged"),
    element("span", {}, swatch(changeColour(1, 1)), "▲ more than before"),
    largest > 0 && element("span", {}, `full colour is ${amount(largest, unit)}`),
  ]);
}

/** @type {(view: View, isDifferential: boolean) => void} */
export function showFlameNote({ flame }, isDifferential) {
  const sentences = [
    flame.nodes.length === 0 && "This view has no stacks to draw.",
    isDifferential &&
      "These are raw differences: the table under Before and after says which are beyond noise.",
    isDifferential && "Widths are the later capture's, so a frame that is gone is not drawn.",
    flame.pruned,
  ];
  fill(byId("flame-note"), [sentences.filter(Boolean).join(" ")]);
}
