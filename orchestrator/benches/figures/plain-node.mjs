// `node plain-node.mjs MODULE RUNS` prints the CPU time of warm runs, with no twinprof around them.

import { readFileSync } from "node:fs";

/** The shim's records that start and stop the clock. */
const [STARTS, STOPS] = [
  [1, 4],
  [2, 3],
];
const module = new WebAssembly.Module(readFileSync(process.argv[2]));

function run() {
  let nanoseconds = 0;
  const record = (/** @type {number} */ kind) => {
    // This brings the thread's time up to date.
    process.cpuUsage();
    const { user, system } = Reflect.get(process, "threadCpuUsage")();
    nanoseconds += 1000 * (user + system) * (+STOPS.includes(kind) - +STARTS.includes(kind));
  };
  const { exports } = new WebAssembly.Instance(module, { twinprof_v1: { record } });
  /** @type {Function} */ (exports.main)(0, 0);
  return nanoseconds;
}

run();
run();
console.log(JSON.stringify(Array.from({ length: Number(process.argv[3]) }, run)));
