// Before and after: every total, and the functions of the chosen one.

import { followAddress, remember } from "./address.js";
import { hasChanged } from "./changes.js";
import { report } from "./data.js";
import { button, byId, element, figure, fill, functionName, setPressed } from "./dom.js";
import { amount, plural, relativeChange, signed } from "./format.js";
import { libraryShortener } from "./names.js";
import { showTable } from "./table.js";

/** @import { Change, Comparison, Diff } from "./data.js" */
/** @import { Column } from "./table.js" */
/** @typedef {Change & {name: string, comparison: Comparison}} DiffRow */

/** More of these is not worse in itself. */
const NEUTRAL_METRICS = ["calls", "copied_bytes"];
/** With one of these caveats, `unclear` may mean that no test could be made. */
const UNTESTED_CODES = [
  "untested",
  "different_backend",
  "different_sampler",
  "different_machine",
  "different_workload",
  "unplaced_cost",
];

/** @type {(comparison: Comparison) => string} */
const comparisonLabel = ({ backend, metric }) => (backend ? `${backend} ${metric}` : metric);

/** @type {(row: DiffRow, isTested: boolean) => HTMLElement} */
function verdictBadge(row, isTested) {
  const { verdict, comparison } = row;
  const isNeutral = NEUTRAL_METRICS.includes(comparison.metric);
  const words = {
    better: isNeutral ? "▼ fewer" : "▼ better",
    worse: isNeutral ? "▲ more" : "▲ worse",
    same: "same",
    unclear: isTested ? "unclear: within noise" : "unclear",
  };
  const tone = !hasChanged(row) ? "" : isNeutral ? "neutral" : verdict;
  return element("span", { class: `badge ${tone}` }, words[verdict]);
}

/** @type {(isTested: boolean) => Column<DiffRow>[]} */
function changeColumns(isTested) {
  /** @type {(key: "before" | "after") => Column<DiffRow>} */
  const side = (key) => ({
    key,
    title: key,
    order: (row) => row[key],
    cell: (row) => [figure(key, row[key], amount(row[key], row.comparison.unit))],
  });
  return [
    side("before"),
    side("after"),
    {
      key: "change",
      title: "change",
      order: ({ before, after }) => after - before,
      cell: ({ before, after, comparison }) => [signed(after - before, comparison.unit)],
    },
    {
      key: "relative",
      title: "relative",
      order: ({ before, after }) => (before === after ? 0 : (after - before) / Math.abs(before)),
      cell: ({ before, after }) => [relativeChange(before, after)],
    },
    {
      key: "verdict",
      title: "verdict",
      isText: true,
      order: ({ verdict }) => ["worse", "better", "unclear", "same"].indexOf(verdict),
      cell: (row) => [verdictBadge(row, isTested)],
    },
  ];
}

/** @type {(row: DiffRow) => Record<string, string>} */
const changeAttributes = (row) => ({
  "data-verdict": row.verdict,
  class: hasChanged(row) ? "" : "quiet",
});

/** @type {(comparison: Comparison, isTested: boolean) => void} */
function showComparison(comparison, isTested) {
  const shorten = libraryShortener();
  const label = comparisonLabel(comparison);
  const rows = comparison.functions.map((row) => ({ ...row, comparison }));
  const changed = rows.filter(hasChanged).length;
  const outside = { ...comparison.outside, name: "outside the library", comparison };
  if (outside.before !== 0 || outside.after !== 0) {
    rows.splice(hasChanged(outside) ? changed : rows.length, 0, outside);
  }
  /** @type {Column<DiffRow>} */
  const names = {
    key: "name",
    title: "function",
    isText: true,
    order: ({ name }) => shorten(name).toLowerCase(),
    cell: (row) => [row === outside ? row.name : functionName(row.name, shorten(row.name))],
  };
  showTable(byId("diff-functions"), {
    label: `Functions before and after, ${label}`,
    columns: [names, ...changeColumns(isTested)],
    rows,
    attributes: changeAttributes,
    sort: { key: "", isDescending: true },
    empty: "This metric has no functions to compare.",
  });
  fill(byId("diff-title"), [
    `${label}: ${changed === 0 ? "no function is" : plural(changed, "function")} shown to have changed.`,
    comparison.cost_moved && " The cost moved between functions: the total is flat.",
  ]);
  for (const choice of byId("diff-totals").querySelectorAll("button")) {
    setPressed(choice, choice.dataset.comparison === label);
  }
}

/** @type {(diff: Diff) => void} */
export function showDiff({ comparisons, caveats }) {
  const isTested = !caveats.some(({ code }) => UNTESTED_CODES.includes(code));
  /** @type {Column<DiffRow>} */
  const choices = {
    key: "name",
    title: "total",
    isText: true,
    cell: ({ name, comparison }) => [
      button(
        { "data-comparison": name },
        () => {
          remember({ compare: name });
          showComparison(comparison, isTested);
        },
        name,
      ),
    ],
  };
  showTable(byId("diff-totals"), {
    label: "Totals before and after",
    // Totals are in different units, so they do not sort.
    columns: [choices, ...changeColumns(isTested)].map((each) => ({ ...each, order: undefined })),
    rows: comparisons.map((each) => ({
      ...each.total,
      name: comparisonLabel(each),
      comparison: each,
    })),
    attributes: changeAttributes,
    sort: { key: "", isDescending: true },
    empty: "The two captures have no metric in common.",
  });
  const first = comparisons.find((each) => each.functions.some(hasChanged)) ?? comparisons[0];
  followAddress((address) => {
    const named = comparisons.find((each) => comparisonLabel(each) === address.get("compare"));
    if (first) showComparison(named ?? first, isTested);
  });
  const reason = isTested ? "is within noise" : "is within noise or could not be tested";
  fill(byId("diff-note"), [
    `A function's figures are its ${report.views[0]?.libraryOnly ? "charged" : "self"} cost. `,
    `An unclear difference ${reason}: it is neither a win nor a loss.`,
  ]);
  byId("diff").hidden = byId("diff-link").hidden = false;
}
