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

/**
 * @typedef {object} Change
 * @property {number} before
 * @property {number} after
 * @property {"better" | "worse" | "same" | "unclear"} verdict
 * @property {number} [margin] How far noise alone may move the difference.
 */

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

/** @typedef {{backend: string | null, metric: string, unit: string, value: number}} LineColumn */
/** @typedef {{line: number | null, text: string | null, values: number[], inferred?: number[]}} SourceLine */
/** @typedef {{path: string, lines: SourceLine[]}} SourceFile */

/**
 * @typedef {object} Instruction
 * @property {number} address
 * @property {string} text
 * @property {number | null} line
 * @property {boolean} inferred
 * @property {string | null} inlined The function that it was inlined from.
 * @property {boolean} vector
 * @property {number} cpu_ns
 * @property {number | null} runs
 */

/**
 * @typedef {object} MachineCode
 * @property {string} backend
 * @property {string} within The physical function that holds the instructions.
 * @property {Instruction[]} instructions
 * @property {{head: number, addresses: number[], turns: number | null}[]} loops
 */

/**
 * @typedef {object} Finding
 * @property {string} title
 * @property {string} file
 * @property {number} line
 * @property {string} backend The back end that the evidence is from.
 * @property {Record<string, number | null>} shares The fraction of the time, by back end.
 * @property {string} evidence
 * @property {string} change
 */

/**
 * @typedef {object} Details What `twinprof lines --asm` says of one function.
 * @property {string} name
 * @property {LineColumn[]} columns Each line has one value for each of these.
 * @property {SourceFile[]} files
 * @property {MachineCode[]} [machine_code]
 * @property {Finding[]} findings
 * @property {Caveat[]} caveats
 */

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {string[]} verdict
 * @property {boolean} isForeign Another tool made the profile.
 * @property {string[]} names
 * @property {string[]} kinds
 * @property {View[]} views The first has the phase and the frames that the report was asked for.
 * @property {Details[]} details Only the costliest functions have them.
 * @property {Diff | null} diff
 * @property {Backends | null} backends
 */

/** @type {Report} */
export const report = JSON.parse(document.getElementById("data")?.textContent ?? "");

/**
 * Leaves out the caveats that only repeat the view's own after the name of a back end.
 * @type {(caveats: Caveat[], view: View) => Caveat[]}
 */
export const beyondView = (caveats, view) =>
  caveats.filter(({ message }) => !view.caveats.some((said) => message.endsWith(said.message)));
