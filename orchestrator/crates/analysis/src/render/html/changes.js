// Each function's verdict in a view. The graph takes it from the table's own rows, so they agree.

import { report } from "./data.js";

/** @import { Change, Comparison, NameId, View } from "./data.js" */
/** @typedef {(name: NameId | null) => Change | undefined} Changes */

/** @type {(change: Change | undefined) => boolean} */
export const hasChanged = (change) => change?.verdict === "better" || change?.verdict === "worse";

/**
 * 0 unless it is beyond noise.
 * @type {(change: Change | undefined) => number}
 */
export const provedDifference = (change) =>
  change && hasChanged(change) ? change.after - change.before : 0;

/** More of these is not worse in itself. */
export const NEUTRAL_METRICS = ["calls", "copied_bytes"];

/**
 * Finds what was compared for a view. Only the report's own phase is compared.
 * @type {(view: View) => Comparison | undefined}
 */
export const comparisonOf = ({ backend, metric, phase }) =>
  report.diff?.comparisons.find(
    (each) =>
      each.metric === metric &&
      (each.backend ?? backend) === backend &&
      phase === report.views[0].phase,
  );

/** @type {(comparison: Comparison) => View | undefined} */
export const viewOf = (comparison) =>
  report.views.find((view) => comparisonOf(view) === comparison);

/**
 * Finds the function that moved furthest in the total's direction, or else in either.
 * @type {(comparison: Comparison) => Comparison["functions"][number] | undefined}
 */
export function functionBehind({ total, functions }) {
  const changed = functions.filter(hasChanged);
  changed.sort((a, b) => Math.abs(provedDifference(b)) - Math.abs(provedDifference(a)));
  return changed.find(({ verdict }) => verdict === total.verdict) ?? changed[0];
}

/**
 * A comparison opens on the change that its headline names first, where a loss precedes a win.
 * @type {() => View}
 */
export function openingView() {
  const costs = (report.diff?.comparisons ?? []).filter(
    ({ metric }) => ![...NEUTRAL_METRICS, "inuse_space", "peak_space"].includes(metric),
  );
  const telling =
    costs.find(({ total }) => total.verdict === "worse") ??
    costs.find(({ total }) => total.verdict === "better") ??
    costs.find(({ functions }) => functions.some(hasChanged));
  return (telling && viewOf(telling)) ?? report.views[0];
}

/**
 * Null where nothing was compared. No name stands for the total.
 * @type {(view: View) => Changes | null}
 */
export function changesIn(view) {
  const comparison = comparisonOf(view);
  if (!comparison) return null;
  const byName = new Map(comparison.functions.map((row) => [row.name, row]));
  return (name) => (name === null ? comparison.total : byName.get(report.names[name]));
}
