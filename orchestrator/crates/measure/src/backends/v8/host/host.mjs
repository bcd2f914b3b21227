// What Node runs: `node host.mjs PLAN.json`. It runs the workload, and leaves a report.

import { Console } from "node:console";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";

import { Counter } from "./counting.mjs";
import { Diagnosis } from "./diagnosis.mjs";
import { Stop, describe } from "./failure.mjs";
import { loadModule } from "./module.mjs";
import { loadPackage } from "./package.mjs";
import { Kind, NOTHING, writeRecord } from "./records.mjs";

/** @import { Send } from "./records.mjs" */
/** @import { Failure, Plan } from "./wire.mjs" */

/** @typedef {(send: Send, outputFile: string) => void | Promise<void>} Workload One run. */

/**
 * @typedef {object} Environment
 * @property {WebAssembly.Module} module
 * @property {(imports: WebAssembly.Imports) => {exports: WebAssembly.Exports}} instantiate
 * @property {Counter | undefined} counter
 * @property {Set<string>} stubbedImports
 * @property {number} sizeFactor
 */

/** @type {Plan} */
const plan = JSON.parse(readFileSync(process.argv[2], "utf8"));
const launcher = Number(process.env.TWINPROF_CHANNEL_V1?.split(":")[0]);
const counter = plan.counting ? new Counter(plan.counting) : undefined;
const diagnosis = plan.diagnosis ? new Diagnosis(plan.diagnosis) : undefined;
/** @type {Set<string>} */
const stubbedImports = new Set();
const clockMarksUs = markClock();
/** @type {string | null} */
let message = null;
let reported = false;

Error.stackTraceLimit = 200;
process.on("uncaughtException", fail);
process.on("unhandledRejection", fail);
process.on("beforeExit", () => fail(new Stop({ kind: "never-settled" })));
process.on("exit", (status) => fail(new Stop({ kind: "exited", status })));
divertStdout();
runAll().then(() => finish(null), fail);

async function runAll() {
  const module = new WebAssembly.Module(readFileSync(plan.program.file));
  const watcher = counter ?? diagnosis;
  /** @type {Environment} */
  const environment = {
    module,
    instantiate: (imports) =>
      watcher?.instantiate(module, imports) ?? new WebAssembly.Instance(module, imports),
    counter,
    stubbedImports,
    sizeFactor: plan.sizeFactor,
  };
  counter?.makeGlobalsRepeatable();
  const workload =
    plan.program.kind === "module"
      ? loadModule(plan.program, environment)
      : await loadPackage(plan.program, environment);

  for (let run = 1 - plan.warmUps; run <= plan.runs; run++) {
    const records = recordsOf(run);
    await workload(sender(records), join(plan.folder, `output-${run}`));
    // Finalizers and finished compilations get their turn here, between the runs.
    await setImmediate();
  }
}

/**
 * The launcher listens to one run. The runs of a sampled process each get a file.
 * @param {number} run
 */
function recordsOf(run) {
  if (run < 1) return openSync(devNull, "w");
  return plan.sampled ? openSync(join(plan.folder, `records-${run}`), "w") : launcher;
}

/**
 * @param {number} descriptor
 * @returns {Send}
 */
function sender(descriptor) {
  return (kind, payload = NOTHING) => {
    if (kind === Kind.PANIC) message = Buffer.from(payload).toString();
    if (kind === Kind.ERROR) message = `Error: ${Buffer.from(payload)}`;
    if (kind !== Kind.SIZE) counter?.record(kind, payload);
    writeRecord(descriptor, kind, payload);
  };
}

/** V8 prints its code to stdout, and what a script prints must not be mixed in. */
function divertStdout() {
  Object.defineProperty(process, "stdout", { value: process.stderr });
  Object.assign(console, new Console(process.stderr));
  if (plan.sampled) {
    // A new file takes the lowest descriptor that is free.
    closeSync(1);
    openSync(join(plan.folder, "code"), "w");
  }
}

/**
 * V8's log has a clock of its own, and says when by that clock each of these was compiled. There
 * are several, since the thread may lose its core between the two readings.
 */
function markClock() {
  const now = process.hrtime.bigint;
  const marks = [
    function twinprofClockMark() {
      return now();
    },
    function twinprofClockMark() {
      return now();
    },
    function twinprofClockMark() {
      return now();
    },
  ];
  return marks.map((mark) => Number(mark() / 1000n));
}

/** @param {unknown} thrown */
function fail(thrown) {
  if (reported) return;
  const failure = describe(thrown, message ?? diagnosis?.panicMessage() ?? null);
  // Without this the launcher would report an early exit, in place of the cause.
  writeRecord(launcher, Kind.DONE, NOTHING);
  finish(failure);
}

/** @param {Failure | null} failure */
function finish(failure) {
  reported = true;
  const report = {
    failure,
    missingGlobal: diagnosis?.missingGlobal ?? null,
    stubbedImports: [...stubbedImports],
    clockMarksUs,
  };
  writeFileSync(join(plan.folder, "report.json"), JSON.stringify(report));
  // A timer that the script left must not keep the process alive.
  process.exit(0);
}
