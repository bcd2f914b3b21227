// The types that pass between twinprof and the host, as JSON. ../wire.rs has the other end.

/**
 * @typedef {object} Plan
 * @property {ModulePlan | PackagePlan} program
 * @property {string} folder Receives the report, and each run's output.
 * @property {number} warmUps Runs that come first and are not reported.
 * @property {number} runs
 * @property {boolean} sampled The engine is taking samples.
 * @property {boolean} isCold Loading the package is part of the one run.
 * @property {number} sizeFactor What `size` multiplies by.
 * @property {CountingPlan | null} counting
 * @property {DiagnosisPlan | null} diagnosis
 */

/**
 * @typedef {object} ModulePlan
 * @property {"module"} kind
 * @property {string} file
 * @property {string} entry The export to call.
 * @property {Value[]} parameters
 * @property {boolean} returnsStatus
 * @property {boolean} canPrint
 * @property {string[]} arguments
 * @property {[string, string][]} environment
 * @property {[string, string][]} folders Each folder, and the name that the module knows it by.
 * @property {boolean} stubImports
 * @property {{module: string, name: string, shape: Shape}[]} imports
 * @property {ValueType[]} results
 */

/** @typedef {"i32" | "i64" | "f32" | "f64" | "anyfunc" | "externref"} ValueType */
/** @typedef {{type: ValueType, text: string}} Value */

/**
 * @typedef {{kind: "function", results: ValueType[]}
 *   | {kind: "memory", initial: number, maximum: number | null, shared: boolean}
 *   | {kind: "table", element: "anyfunc" | "externref", initial: number, maximum: number | null}
 *   | {kind: "global", value: ValueType, mutable: boolean}
 *   | {kind: "tag", parameters: ValueType[]}} Shape
 */

/**
 * @typedef {object} PackagePlan
 * @property {"package"} kind
 * @property {string} file
 * @property {string} glue
 * @property {string} script
 */

/**
 * @typedef {object} CountingPlan
 * @property {string} requests A named pipe to twinprof.
 * @property {string} replies A named pipe from it.
 * @property {[string, string]} findImport
 * @property {string} memoryExport
 * @property {string} slotExport
 * @property {number} rootSlot
 * @property {number} heapLog The address of the length of the allocator's events, which follow it.
 * @property {number} logIsFull The tag with which the module asks for them to be taken.
 * @property {number} firstNode
 * @property {number[]} random The bytes that stand for randomness, over and over.
 */

/**
 * @typedef {object} DiagnosisPlan
 * @property {number[]} payloadGetters The functions that give a panic's message.
 */

/**
 * @typedef {{kind: "trap" | "threw" | "unloadable", text: string}
 *   | {kind: "missing-import" | "missing-global", name: string}
 *   | {kind: "exited", status: number}
 *   | {kind: "no-default-export" | "never-settled" | "returned-a-handle"}} Cause
 */

/**
 * @typedef {object} Failure
 * @property {Cause} cause
 * @property {string | null} message A panic's, or the error that the workload returned.
 * @property {Frame[]} stack Leaf first.
 */

/**
 * @typedef {{kind: "wasm", function: number, offset: number}
 *   | {kind: "js", name: string, file: string, line: number}} Frame
 */

export {};
