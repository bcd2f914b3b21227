// What JavaScriptCore's shell runs: `jsc -m host.mjs -- PLAN.json DESCRIPTOR`.

import { shell } from "./globals.mjs";
import { Buffers, utf8 } from "../javascript/host/records.mjs";
import { Session } from "../javascript/host/run.mjs";
import { framesOf } from "../javascript/host/stack.mjs";
import { wasiOf } from "../javascript/host/wasi.mjs";

/** @import { Host } from "../javascript/host/run.mjs" */
/** @import { Plan } from "../javascript/host/wire.mjs" */

const MARK_MS = 30;

/** @type {Plan} */
const plan = JSON.parse(shell.readFile(shell.arguments[0]));
const toLauncher = (/** @type {Uint8Array} */ bytes) =>
  shell.writeFile(`/dev/fd/${shell.arguments[1]}`, bytes);
const buffers = new Buffers();
const wallNs = () => BigInt(Math.round(performance.now() * 1e6));
const cpuTime = shell.$vm?.currentCPUTime;
/** @type {Host["addOutput"]} */
const addOutput = (run, bytes) => void (run > 0 && buffers.append(`output-${run}`, bytes));
const clockMarksUs = plan.sampled ? [twinprofClockMark()] : [];

const session = new Session(plan, {
  wallNs,
  cpuNs: cpuTime ? () => BigInt(Math.round(cpuTime() * 1e9)) : wallNs,
  inspect: String,
  importFile: (path) => import(path),
  frames: (stack) => framesOf(stack, ""),
  pause: () => new Promise((resolve) => setTimeout(resolve, 0)),
  collectGarbage: shell.gc,
  records(run) {
    if (run < 1) return () => {};
    return plan.sampled ? (bytes) => buffers.append(`records-${run}`, bytes) : toLauncher;
  },
  addOutput,
  openWasi: wasiOf({ wallNs, addOutput, printError: shell.printErr, readFile }),
  finish(report) {
    if (plan.sampled) {
      const samples = JSON.stringify(shell.samplingProfilerStackTraces());
      shell.writeFile(`${plan.folder}/samples.json`, samples);
    }
    const whole = { ...report, clockMarksUs, hasOnlyWallTime: !cpuTime };
    buffers.append("report.json", utf8(JSON.stringify(whole)));
    for (const [name, bytes] of buffers.entries()) shell.writeFile(`${plan.folder}/${name}`, bytes);
    shell.quit();
  },
});
const fail = (/** @type {unknown} */ thrown) => session.fail(thrown, toLauncher);

Object.assign(Error, { stackTraceLimit: 200 });
shell.setUnhandledRejectionCallback((_, reason) => fail(reason));
session.runAll(shell.readFile(plan.program.file, "binary")).catch(fail);

/** @param {string} path */
function readFile(path) {
  try {
    return shell.readFile(path, "binary");
  } catch {
    return undefined;
  }
}

/** The sampler has a clock of its own, so this shows in its samples. Returns its middle moment. */
function twinprofClockMark() {
  const start = performance.now();
  let now = start;
  while (now < start + MARK_MS) now = performance.now();
  return Math.round(500 * (start + now));
}
