// Before and after: every total, and the functions of the one that the switches choose.

import { isInView } from "./callers.js";
import { NEUTRAL_METRICS, comparisonOf, functionBehind, hasChanged, viewOf } from "./changes.js";
import { report } from "./data.js";
import { button, byId, element, figure, fill, functionName, setPressed } from "./dom.js";
import { changeInWords } from "./flame-text.js";
import { amount, plural, relativeChange, signed } from "./format.js";
import { libraryShortener } from "./names.js";
import { showTable } from "./table.js";

/** @import { Change, Comparison, Diff, NameId, View } from "./data.js" */
/** @import { Column } from "./table.js" */
/** @typedef {Change & {name: string, comparison: Comparison}} DiffRow */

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
      cell: ({ before, after, margin, comparison }) => [
        signed(after - before, comparison.unit),
        margin !== undefined &&
          element("span", { class: "where" }, `± ${amount(margin, comparison.unit)}`),
      ],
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

/**
 * A function that the later capture lacks has nothing to select, so its name is not a button.
 * @type {(name: string, view: View, onSelect: (name: NameId) => void) => HTMLElement}
 */
function comparedName(name, view, onSelect) {
  const id = report.names.indexOf(name);
  const onClick = isInView(view, id) ? () => onSelect(id) : undefined;
  return functionName(name, libraryShortener()(name), onClick);
}

/** @type {(comparison: Comparison, view: View, onSelect: (name: NameId) => void) => void} */
function showCause(comparison, view, onSelect) {
  const label = comparisonLabel(comparison);
  const cause = functionBehind(comparison);
  if (!cause)
    return void fill(byId("cause"), [`No function is shown to have changed in ${label}.`]);
  const others = comparison.functions.filter(hasChanged).length - 1;
  fill(byId("cause"), [
    `${hasChanged(comparison.total) ? "Behind the" : "The largest"} change in ${label}: `,
    comparedName(cause.name, view, onSelect),
    ` ${changeInWords(cause, comparison.unit)}.`,
    others > 0 && ` ${plural(others, "other function")} changed too.`,
  ]);
}

/** @type {(diff: Diff) => boolean} */
const wasTested = ({ caveats }) => !caveats.some(({ code }) => UNTESTED_CODES.includes(code));

/** @type {(diff: Diff, view: View, onSelect: (name: NameId) => void) => void} */
export function showComparison(diff, view, onSelect) {
  const comparison = comparisonOf(view);
  const chosen = comparison && comparisonLabel(comparison);
  for (const choice of byId("diff-totals").querySelectorAll("button")) {
    setPressed(choice, choice.dataset.comparison === chosen);
  }
  byId("diff-note").hidden = !comparison;
  if (!comparison) {
    const subject = view.phase === report.views[0].phase ? "metric" : "phase";
    const absence = `This ${subject} was not compared: the view shows the later capture alone.`;
    for (const id of ["cause", "diff-title"]) fill(byId(id), [absence]);
    return void fill(byId("diff-functions"), []);
  }
  showCause(comparison, view, onSelect);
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
    cell: (row) => [row === outside ? row.name : comparedName(row.name, view, onSelect)],
  };
  showTable(byId("diff-functions"), {
    label: `Functions before and after, ${label}`,
    columns: [names, ...changeColumns(wasTested(diff))],
    rows,
    attributes: changeAttributes,
    sort: { key: "", isDescending: true },
    empty: "This metric has no functions to compare.",
  });
  fill(byId("diff-title"), [
    `${label}: ${changed === 0 ? "no function is" : plural(changed, "function")} shown to have changed.`,
    comparison.cost_moved && " The cost moved between functions: the total is flat.",
  ]);
}

/** @type {(diff: Diff, onChoose: (view: View) => void) => void} */
export function showTotals(diff, onChoose) {
  const { comparisons, caveats } = diff;
  const isTested = wasTested(diff);
  /** @type {Column<DiffRow>} */
  const choices = {
    key: "name",
    title: "total",
    isText: true,
    cell: ({ name, comparison }) => {
      const view = viewOf(comparison);
      return [view ? button({ "data-comparison": name }, () => onChoose(view), name) : name];
    },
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
  const reason = isTested ? "is within noise" : "is within noise or could not be tested";
  fill(byId("diff-note"), [
    `A function's figures are its ${report.views[0]?.libraryOnly ? "charged" : "self"} cost. `,
    `An unclear difference ${reason}: it is neither a win nor a loss.`,
    caveats.some(({ code }) => code === "varying_counts") &&
      " Each row is judged by its own variation (±) and not the total's, so a count that never varied gets a verdict for any change.",
  ]);
  byId("diff").hidden = byId("diff-link").hidden = false;
}
