// Each function's verdict in a view. The graph takes it from the table's own rows, so they agree.

import { report } from "./data.js";

/** @import { Change, NameId, View } from "./data.js" */
/** @typedef {(name: NameId | null) => Change | undefined} Changes */

/** @type {(change: Change | undefined) => boolean} */
export const hasChanged = (change) => change?.verdict === "better" || change?.verdict === "worse";

/**
 * 0 unless it is beyond noise.
 * @type {(change: Change | undefined) => number}
 */
export const provedDifference = (change) =>
  change && hasChanged(change) ? change.after - change.before : 0;

/**
 * Null where nothing was compared: only the report's own phase is. No name stands for the total.
 * @type {(view: View) => Changes | null}
 */
export function changesIn({ backend, metric, phase }) {
  const comparison = report.diff?.comparisons.find(
    (each) => each.metric === metric && (each.backend ?? backend) === backend,
  );
  if (!comparison || phase !== report.views[0].phase) return null;
  const byName = new Map(comparison.functions.map((row) => [row.name, row]));
  return (name) => (name === null ? comparison.total : byName.get(report.names[name]));
}
