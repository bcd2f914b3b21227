// What the report holds. The figures arrive computed; the page formats and lays them out.

/** @typedef {{code: string, message: string}} Caveat */
/** @typedef {number} NameId An index into `Report.names`. */
/** @typedef {[name: NameId, self: number, charged: number, cumulative: number, where: string]} FunctionRow */
/** @typedef {[depth: number, name: NameId, kind: number, value: number]} FlameNode */
/** @typedef {[caller: NameId, callee: NameId, value: number]} Call */

/**
 * @typedef {object} Flame
 * @property {FlameNode[]} nodes In pre-order; roots have depth 0.
 * @property {number} total
 * @property {string | null} pruned
 */

/**
 * @typedef {object} View One setting of the switches.
 * @property {string | null} backend
 * @property {string} metric
 * @property {string} unit
 * @property {string | null} phase
 * @property {boolean} libraryOnly
 * @property {string[]} facts
 * @property {string[]} namespace
 * @property {number} total
 * @property {number} outside
 * @property {{functions: number, value: number}} leftOut
 * @property {FunctionRow[]} functions
 * @property {[name: string, value: number][]} buckets
 * @property {Flame} flame
 * @property {Call[]} calls Heaviest first.
 * @property {number} callsLeftOut
 * @property {Caveat[]} caveats
 */

/** @typedef {{before: number, after: number, verdict: "better" | "worse" | "same" | "unclear"}} Change */

/**
 * @typedef {object} Comparison
 * @property {string | null} backend
 * @property {string} metric
 * @property {string} unit
 * @property {boolean} cost_moved
 * @property {Change} total
 * @property {Change} outside
 * @property {(Change & {name: string})[]} functions Those that changed come first.
 */

/** @typedef {{caveats: Caveat[], comparisons: Comparison[]}} Diff */

/**
 * @typedef {object} Extra A function on one back end against the baseline, in nanoseconds.
 * @property {number} extra
 * @property {number | null} ratio
 * @property {boolean} within_noise
 * @property {string | null} why
 * @property {string | null} remedy
 * @property {{name: string, helper: string | null, extra: number}[]} where
 */

/** @typedef {Record<string, number>} Times By back end, in nanoseconds. */
/** @typedef {{name: string, against_baseline: Record<string, Extra>} & Times} BackendRow */

/**
 * @typedef {object} Backends
 * @property {string[]} backends The baseline first.
 * @property {Times} total
 * @property {BackendRow[]} functions
 * @property {Caveat[]} caveats
 */

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {string[]} verdict
 * @property {boolean} isForeign Another tool made the profile.
 * @property {string[]} names
 * @property {string[]} kinds
 * @property {View[]} views The first is the default.
 * @property {Diff | null} diff
 * @property {Backends | null} backends
 */

/** @type {Report} */
export const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
