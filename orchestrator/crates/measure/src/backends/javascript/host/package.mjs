// Runs a script against a wasm-bindgen package.

import { Stop } from "./failure.mjs";
import { Kind, NOTHING, scaledSize, utf8 } from "./records.mjs";

/** @import { Environment, Workload } from "./run.mjs" */
/** @import { Send } from "./records.mjs" */
/** @import { PackagePlan } from "./wire.mjs" */

/** How many runs, phases and setups have begun and not ended. */
let open = 0;

/**
 * All runs share one instance, as the calls of a page do: a new one would need new, cold glue.
 * @param {PackagePlan} plan
 * @param {Environment} environment
 * @returns {Promise<Workload>}
 */
export async function loadPackage(plan, environment) {
  const { host, timed } = environment;
  const glue = await timed("glue", () => host.importFile(plan.glue));
  const memory = await timed("instantiate", () => initialize(glue.default, environment));
  const pkg = Object.freeze({ memory, ...(glue.commonJs ?? glue) });
  const { default: script } = await host.importFile(plan.script);
  if (typeof script !== "function") throw new Stop({ kind: "no-default-export" });

  /** @type {Send} */
  let send;
  // The same for every run, or V8 would optimize the script again for each.
  const helpers = {
    /** @type {(prepare: () => unknown) => unknown} */
    setup: (prepare) => between(send, Kind.SETUP_BEGIN, Kind.SETUP_END, NOTHING, prepare),
    /** @type {(name: string, work: () => unknown) => unknown} */
    phase: (name, work) =>
      between(send, Kind.PHASE_BEGIN, Kind.PHASE_END, utf8(String(name)), work),
    /** @type {(usual: number) => number} */
    size: (usual) => scaledSize(send, usual, environment.sizeFactor),
  };
  return async (sendOfRun, run) => {
    send = sendOfRun;
    const begin = environment.hasBegun ? undefined : Kind.BEGIN;
    const output = await between(send, begin, Kind.END, NOTHING, () => script(pkg, helpers));
    if (output !== undefined) host.addOutput(run, bytesOf(output));
    send(Kind.DONE);
  };
}

/**
 * Every version's glue hands what it is given to `WebAssembly.instantiate`, with its imports.
 * Returns the instance's memory.
 * @param {(source: object) => Promise<unknown>} init
 * @param {Environment} environment
 */
async function initialize(init, { module, instantiate }) {
  const original = WebAssembly.instantiate;
  let memory;
  const noting = (/** @type {WebAssembly.Imports} */ imports) => {
    const instance = instantiate(imports);
    memory = instance.exports.memory;
    return instance;
  };
  /** @type {(source: unknown, imports: WebAssembly.Imports) => Promise<object>} */
  const ours = async (_source, imports) => ({ module, instance: noting(imports) });
  Object.assign(WebAssembly, { instantiate: ours });
  await init({ module_or_path: module, instantiate: noting });
  WebAssembly.instantiate = original;
  return memory;
}

/**
 * Work that returns a promise ends when that settles.
 * @param {Send} send
 * @param {number | undefined} begin
 * @param {number} end
 * @param {Uint8Array} payload
 * @param {() => unknown} work
 */
function between(send, begin, end, payload, work) {
  if (typeof work !== "function") {
    throw new TypeError('setup and phase take a function: setup(() => …), phase("name", () => …)');
  }
  const depth = ++open;
  const close = () => {
    if (open-- !== depth) {
      throw new Error("phases and setups may nest, but not overlap: await each before the next");
    }
    send(end, payload);
  };
  if (begin !== undefined) send(begin, payload);
  let result;
  try {
    result = work();
  } finally {
    if (!(result instanceof Promise)) close();
  }
  return result instanceof Promise ? result.finally(close) : result;
}

/** @param {unknown} output */
function bytesOf(output) {
  if (typeof output === "string") return utf8(output);
  if (output instanceof ArrayBuffer) return new Uint8Array(output);
  if (ArrayBuffer.isView(output)) {
    return new Uint8Array(output.buffer, output.byteOffset, output.byteLength);
  }
  const json = JSON.stringify(output, (key, value) => {
    if (key === "__wbg_ptr") throw new Stop({ kind: "returned-a-handle" });
    if (value instanceof Map || value instanceof Set) return [...value];
    return typeof value === "bigint" ? String(value) : value;
  });
  return utf8(json ?? "");
}
