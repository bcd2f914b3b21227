// The words around the flame graph, which say all that its colours do.

import { hasChanged } from "./changes.js";
import { changeColour, kindColour } from "./colours.js";
import { report } from "./data.js";
import { button, byId, element, figure, fill, swatch } from "./dom.js";
import { amount, percent, plural, relativeChange, signed } from "./format.js";

/** @import { Change, View } from "./data.js" */
/** @import { Frame } from "./flame-tree.js" */

/** @type {(change: Change, unit: string) => string} */
export function changeInWords(change, unit) {
  const { before, after, verdict } = change;
  if (!hasChanged(change)) return verdict === "same" ? "unchanged" : "not shown to have changed";
  return `${after > before ? "▲" : "▼"} ${signed(after - before, unit)} (${relativeChange(before, after)})`;
}

/**
 * A frame is one call path, and a row of the table is all of them, so each figure says which it is.
 * @type {(view: View, frame: Frame, change: Change | undefined) => void}
 */
export function showFrameStatus(view, { name, kind, value }, change) {
  const { flame, unit, total, functions, libraryOnly } = view;
  const row = functions.find(([each]) => each === name);
  const here = `${percent(value, flame.total)} (${amount(value, unit)})`;
  const onAllPaths = [
    row && `${percent(row[3], total)} cumulative`,
    row && (libraryOnly ? `${percent(row[2], total)} charged` : `${percent(row[1], total)} self`),
    change &&
      (name === null ? "" : `${report.views[0].libraryOnly ? "charged" : "self"} cost `) +
        changeInWords(change, unit),
  ].filter(Boolean);
  const facts = [
    name === null ? here : `On this call path, with all that it calls: ${here}`,
    onAllPaths.length > 0 && (name === null ? "" : "on all paths: ") + onAllPaths.join(", "),
  ];
  fill(byId("flame-status"), [
    element(
      "span",
      { class: "name" },
      name === null ? "all" : report.names[name],
      !report.isForeign && kind !== "" && element("span", { class: "amount" }, ` ${kind}`),
    ),
    element("span", { id: "flame-figures" }, facts.filter(Boolean).join(" · ")),
  ]);
}

/** @type {(view: View, zoom: Frame, value: number | null) => void} */
export function showMatched({ flame, unit, metric }, zoom, value) {
  if (value === null) return void fill(byId("matched"), []);
  const share = figure("matched", value, `${percent(value, zoom.value)} (${amount(value, unit)})`);
  const whole = zoom.parent ? "the zoomed frame's" : "this view's";
  fill(byId("matched"), [
    "The highlighted frames, with all that they call, take ",
    // What was pruned may have matched too.
    flame.pruned !== null && "at least ",
    share,
    ` of ${whole} ${amount(zoom.value, unit)} (${metric}).`,
  ]);
}

/** @type {(name: string | null, frameCount: number) => void} */
export function showPicked(name, frameCount) {
  const where =
    frameCount > 0 ? `is outlined in ${plural(frameCount, "frame")}` : "has no frame on show";
  fill(byId("picked"), [name !== null && `${name} ${where}.`]);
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
  fill(byId("legend"), entries.length > 1 ? entries : []);
}

/** @type {(view: View, largest: number) => void} */
export function showChangeLegend({ unit }, largest) {
  fill(byId("legend"), [
    element("span", {}, swatch(changeColour(-1, 1)), "▼ costs less"),
    element("span", {}, swatch(changeColour(0, 1)), "no change shown"),
    element("span", {}, swatch(changeColour(1, 1)), "▲ costs more"),
    largest > 0 && element("span", {}, `full colour is ${amount(largest, unit)}`),
  ]);
}

/** @type {(view: View, isDifferential: boolean) => void} */
export function showFlameNote({ flame }, isDifferential) {
  const sentences = [
    flame.nodes.length === 0 && "This view has no stacks to draw.",
    isDifferential &&
      "A frame has its function's verdict under Before and after. Changes within noise stay grey, as do functions that it does not list.",
    isDifferential && "Widths are the later capture's, so a frame that is gone is not drawn.",
    flame.pruned,
  ];
  fill(byId("flame-note"), [sentences.filter(Boolean).join(" ")]);
}
