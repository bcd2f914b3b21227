// What Node runs: `node host.mjs PLAN.json`. It runs the workload, and leaves a report.

import { spawnSync } from "node:child_process";
import { Console } from "node:console";
import {
  appendFileSync,
  closeSync,
  openSync,
  readFileSync,
  readSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import { WASI } from "node:wasi";

import { Stop } from "../javascript/host/failure.mjs";
import { Session } from "../javascript/host/run.mjs";
import { framesOf } from "../javascript/host/stack.mjs";

/** @import { Host } from "../javascript/host/run.mjs" */
/** @import { Plan } from "../javascript/host/wire.mjs" */

/** @type {Plan} */
const plan = JSON.parse(readFileSync(process.argv[2], "utf8"));
const launcher = Number(process.env.TWINPROF_CHANNEL_V1?.split(":")[0]);
const clockMarksUs = markClock();
const discarded = openSync(devNull, "w");

/** @type {Host} */
const host = {
  wallNs: process.hrtime.bigint,
  cpuNs,
  inspect,
  importFile,
  frames: (stack) => framesOf(stack, "file://"),
  pause: setImmediate,
  collectGarbage: () => globalThis.gc?.(),
  records: (run) => writerTo(recordsOf(run)),
  addOutput: (run, bytes) => appendFileSync(outputOf(run), bytes),
  openWasi(program, variables, run) {
    const stdout = program.canPrint ? openSync(outputOf(run), "a") : undefined;
    const wasi = new WASI({
      version: "preview1",
      args: ["workload", ...program.arguments],
      env: variables,
      preopens: Object.fromEntries(program.folders.map(([folder, name]) => [name, folder])),
      stdout,
    });
    return {
      imports: wasi.wasiImport,
      start: (memory) => wasi.initialize({ exports: { memory } }),
      close: () => stdout !== undefined && closeSync(stdout),
    };
  },
  openCounting({ requests, replies }) {
    const write = writerTo(openSync(requests, "w"));
    const reader = openSync(replies, "r");
    return { write, read: (reply) => readSync(reader, reply) };
  },
  finish(report) {
    writeFileSync(join(plan.folder, "report.json"), JSON.stringify({ ...report, clockMarksUs }));
    // A timer that the script left must not keep the process alive.
    process.exit(0);
  },
};

const session = new Session(plan, host);
const fail = (/** @type {unknown} */ thrown) => session.fail(thrown, writerTo(launcher));

Error.stackTraceLimit = 200;
process.on("uncaughtException", fail);
process.on("unhandledRejection", fail);
process.on("beforeExit", () => fail(new Stop({ kind: "never-settled" })));
process.on("exit", (status) => fail(new Stop({ kind: "exited", status })));
// Node has the name and no storage, which would hide what a package lacks.
Reflect.deleteProperty(globalThis, "localStorage");
divertStdout();
session.runAll(readFileSync(plan.program.file)).catch(fail);

/**
 * The launcher listens to one run. The runs of a sampled process each get a file.
 * @param {number} run
 */
function recordsOf(run) {
  if (run < 1) return discarded;
  return plan.sampled ? openSync(join(plan.folder, `records-${run}`), "w") : launcher;
}

/** @param {number} run */
function outputOf(run) {
  return run < 1 ? devNull : join(plan.folder, `output-${run}`);
}

/** @param {number} descriptor */
function writerTo(descriptor) {
  return (/** @type {Uint8Array} */ bytes) => {
    for (let written = 0; written < bytes.length;) {
      written += writeSync(descriptor, bytes, written);
    }
  };
}

/** Reads the CPU time of the main thread, which V8 samples. Older Nodes tell only the process's. */
function cpuNs() {
  // Linux brings a running thread's time up to date only when asked for its process's.
  const whole = process.cpuUsage();
  const { user, system } = /** @type {NodeJS.CpuUsage} */ (
    Reflect.get(process, "threadCpuUsage")?.() ?? whole
  );
  return BigInt(user + system) * 1000n;
}

/** @param {string} file */
async function importFile(file) {
  try {
    return await import(pathToFileURL(file).href);
  } catch (thrown) {
    // The error does not have its place. Node prints that only for the file that it is given.
    if (thrown instanceof SyntaxError) {
      const { stderr } = spawnSync(process.execPath, ["--check", file], { encoding: "utf8" });
      console.error(stderr.split("\n\n")[0]);
    }
    throw thrown;
  }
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
