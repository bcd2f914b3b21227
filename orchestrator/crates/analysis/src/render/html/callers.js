// Who calls the selected function, and what it calls.

import { report } from "./data.js";
import { bar, byId, command, element, fill, functionName } from "./dom.js";
import { plural, shellWord } from "./format.js";
import { shareOf } from "./functions.js";
import { shortener } from "./names.js";

/** @import { NameId, View } from "./data.js" */

/** @type {(view: View, name: NameId) => boolean} */
export const isInView = (view, name) =>
  view.functions.some((row) => row[0] === name) ||
  view.flame.nodes.some((node) => node[1] === name);

/** @type {(view: View, selected: NameId | null, onSelect: (name: NameId) => void) => void} */
export function showCalls(view, selected, onSelect) {
  if (selected === null) {
    fill(byId("selected"), []);
    return void fill(byId("calls"), [element("p", { class: "empty" }, "No function is selected.")]);
  }
  const shorten = shortener(view.namespace);

  /** @type {(id: string, edges: [NameId, number][]) => HTMLElement} */
  function edgeList(id, edges) {
    if (edges.length === 0) {
      return element(
        "p",
        { id, class: "note" },
        view.callsLeftOut > 0 ? "None among the calls kept." : "None.",
      );
    }
    const items = edges.map(([other, value]) => {
      const name = report.names[other];
      const link = functionName(name, shorten(name), () => onSelect(other));
      const share = element(
        "span",
        { class: "number" },
        shareOf(view, "call", value),
        bar(value, edges[0][1]),
      );
      return element("li", {}, link, share);
    });
    return fill(element("ul", { id, class: "edges" }), items);
  }

  const callers = view.calls.filter(([, callee]) => callee === selected);
  const callees = view.calls.filter(([caller]) => caller === selected);
  const row = view.functions.find(([name]) => name === selected);
  fill(byId("selected"), [
    functionName(report.names[selected], report.names[selected]),
    row !== undefined &&
      element(
        "p",
        {},
        "cumulative ",
        shareOf(view, "cumulative", row[3]),
        " · self ",
        shareOf(view, "self", row[1]),
      ),
  ]);
  if (view.metric === "size" && !report.isForeign) {
    const advice = "Sizes have no call data. To see what keeps this in the build, run ";
    const why = command(`twinprof size --why ${shellWord(report.names[selected])}`);
    return void fill(byId("calls"), [element("p", { class: "note" }, advice, why)]);
  }
  const leftOut = `${plural(view.callsLeftOut, "lighter call")} left out of this view.`;
  fill(byId("calls"), [
    element("h3", {}, "Called by"),
    edgeList(
      "called-by",
      callers.map(([caller, , value]) => [caller, value]),
    ),
    element("h3", {}, "Calls"),
    edgeList(
      "callees",
      callees.map(([, callee, value]) => [callee, value]),
    ),
    view.callsLeftOut > 0 && element("p", { class: "note" }, leftOut),
  ]);
}
