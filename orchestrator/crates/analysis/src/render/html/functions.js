// The table of a view's functions, and what makes up the rest of its total.

import { kindColour } from "./colours.js";
import { report } from "./data.js";
import { bar, byId, element, figure, fill, functionName, swatch } from "./dom.js";
import { amount, percent, plural } from "./format.js";
import { matcher, shortener } from "./names.js";
import { showTable } from "./table.js";

/** @import { FunctionRow, NameId, View } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @import { Column } from "./table.js" */

/** @type {(view: View, key: string, value: number) => HTMLElement} */
export const shareOf = ({ total, unit }, key, value) =>
  figure(
    key,
    value,
    element("span", { class: "percent" }, percent(value, total)),
    " ",
    element("span", { class: "amount" }, amount(value, unit)),
  );

/** @type {(view: View, onSelect: (name: NameId) => void) => Column<FunctionRow>[]} */
function functionColumns(view, onSelect) {
  const shorten = shortener(view.namespace);
  /** @type {(key: string, at: 1 | 2 | 3, hint: string) => Column<FunctionRow>} */
  function share(key, at, hint) {
    // Self is a part of charged, so their bars share a scale.
    const largest = Math.max(...view.functions.map((row) => row[at < 3 ? 2 : 3]));
    /** @type {(row: FunctionRow) => Child[]} */
    const cell = (row) => [shareOf(view, key, row[at]), bar(row[at], largest)];
    return { key, title: key, hint, order: (row) => row[at], cell };
  }
  /** @type {Column<FunctionRow>} */
  const names = {
    key: "name",
    title: "function",
    isText: true,
    order: ([name]) => shorten(report.names[name]).toLowerCase(),
    cell: ([name, , , , where]) => [
      functionName(report.names[name], shorten(report.names[name]), () => onSelect(name)),
      where !== "" &&
        element("span", { class: "where", title: "Where it goes, in percent" }, where),
    ],
  };
  const hasCharges = view.libraryOnly || view.functions.some(([, own, charged]) => own !== charged);
  return [
    names,
    ...(hasCharges
      ? [share("charged", 2, "self, plus the code outside the library that it calls")]
      : []),
    share("self", 1, "its own code alone"),
    share("cumulative", 3, "with all that it calls, which is the most that fixing it can save"),
  ];
}

/** @type {(view: View, query: string, selected: () => NameId | null, onSelect: (name: NameId) => void) => void} */
export function showFunctions(view, query, selected, onSelect) {
  const isMatch = matcher(query, shortener(view.namespace));
  const rows = view.functions.filter(([name]) => isMatch(report.names[name]));
  const columns = functionColumns(view, onSelect);
  showTable(byId("functions"), {
    label: "Functions",
    columns,
    rows,
    attributes: ([name]) => ({ "data-id": name, "aria-current": name === selected() }),
    sort: { key: columns[1].key, isDescending: true },
    empty: query ? `No function in this table matches “${query}”.` : "This view has no functions.",
  });
  fill(byId("total"), [
    query !== "" && `${rows.length} of ${plural(view.functions.length, "function")} match · `,
    view.libraryOnly && `${view.namespace.join(", ")}, `,
    "in percent of ",
    figure("total", view.total, amount(view.total, view.unit)),
    ` (${view.metric})`,
  ]);
  fill(
    byId("functions-note"),
    columns.slice(1).flatMap(({ title, hint }) => [element("b", {}, title), `: ${hint}. `]),
  );
  showRemainder(view);
}

/** @type {(selected: NameId | null) => void} */
export function markSelected(selected) {
  for (const row of byId("functions").querySelectorAll("tbody tr")) {
    row.setAttribute("aria-current", String(row.getAttribute("data-id") === String(selected)));
  }
}

/** @type {(view: View) => void} */
function showRemainder(view) {
  const { leftOut, outside, libraryOnly, buckets } = view;
  /** @type {(term: string, ...parts: Child[]) => HTMLElement} */
  const entry = (term, ...parts) =>
    element("div", {}, element("dt", {}, term), element("dd", {}, ...parts));
  const shares = buckets.map(([name, value]) =>
    element("span", {}, swatch(kindColour(name)), `${name} `, shareOf(view, "bucket", value)),
  );
  fill(byId("remainder"), [
    leftOut.functions > 0 &&
      entry(
        `${plural(leftOut.functions, "smaller function")} left out`,
        shareOf(view, "left-out", leftOut.value),
      ),
    outside !== 0 &&
      entry(
        libraryOnly ? "Outside the library" : "Without a function",
        shareOf(view, "outside", outside),
      ),
    shares.length > 0 &&
      entry(
        libraryOnly ? "Other code, charged to its library callers" : "By kind of cost",
        ...shares,
      ),
  ]);
}
