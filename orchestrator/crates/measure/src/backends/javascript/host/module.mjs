// Runs a module that needs no JavaScript: with the shim's import, WASI and nothing else.

import { Stop } from "./failure.mjs";
import { Kind, scaledSize, textOf, utf8 } from "./records.mjs";

/** @import { Environment, Wasi, Workload } from "./run.mjs" */
/** @import { Send } from "./records.mjs" */
/** @import { ModulePlan, Shape, ValueType } from "./wire.mjs" */

const WASI_MODULE = "wasi_snapshot_preview1";
/** Under WASI the shim sends its records to this socket. */
const SHIM_SOCKET = 0x7477696e;
const BAD_DESCRIPTOR = 8;

/**
 * Each run has a new instance, as it has in a new process. The compiled code is shared.
 * @param {ModulePlan} plan
 * @param {Environment} environment
 * @returns {Workload}
 */
export function loadModule(plan, environment) {
  const { host } = environment;
  const variables = {
    ...Object.fromEntries(plan.environment),
    TWINPROF_CHANNEL_V1: String(SHIM_SOCKET),
  };
  return (send, run) => {
    // This frees the memory of the instance before.
    host.collectGarbage();
    const wasi = host.openWasi(plan, variables, run);
    /** @type {number[]} */
    const printed = [];
    const results = runOnce(plan, environment, send, wasi, printed);
    wasi.close();
    if (plan.canPrint) {
      host.addOutput(run, utf8(printed.map((code) => String.fromCodePoint(code)).join("")));
    } else {
      results.forEach((result, at) => host.addOutput(run, bytesOf(result, plan.results[at])));
    }
  };
}

/**
 * @param {ModulePlan} plan
 * @param {Environment} environment
 * @param {Send} send
 * @param {Wasi} wasi
 * @param {number[]} printed Receives the characters of `spectest.print_char`.
 * @returns {unknown[]} The entry's results.
 */
function runOnce(plan, environment, send, wasi, printed) {
  /** @type {WebAssembly.Memory | undefined} */
  let memory;
  const buffer = () => memory?.buffer ?? new ArrayBuffer(0);
  let shimBegan = false;
  /** @type {(kind: number, address: number, length: number) => void} */
  const record = (kind, address, length) => {
    shimBegan ||= kind === Kind.BEGIN;
    if (kind === Kind.SIZE) {
      const number = new DataView(buffer(), address >>> 0, length >>> 0);
      const size = scaledSize(send, Number(number.getBigUint64(0, true)), environment.sizeFactor);
      number.setBigUint64(0, BigInt(size), true);
    } else {
      send(kind, new Uint8Array(buffer(), address >>> 0, length >>> 0));
    }
  };
  /** @type {(name: number, length: number, to: number, room: number) => number} */
  const variable = (name, length, to, room) => {
    const wanted = textOf(new Uint8Array(buffer(), name >>> 0, length));
    const value = new Map(plan.environment).get(wanted);
    if (value === undefined) return -1;
    const bytes = utf8(value);
    if (bytes.length <= room) new Uint8Array(buffer()).set(bytes, to >>> 0);
    return bytes.length;
  };
  /** @type {Record<string, Record<string, Function>>} */
  const provided = {
    twinprof_v1: {
      record,
      variable,
      clock: environment.counter ? () => 0n : environment.host.wallNs,
    },
    spectest: { print_char: (/** @type {number} */ code) => void printed.push(code) },
    [WASI_MODULE]: {
      ...wasi.imports,
      ...environment.counter?.repeatableWasi(buffer),
      proc_exit(/** @type {number} */ status) {
        throw new Stop({ kind: "exited", status });
      },
      /** @type {(socket: number, parts: number, count: number, kind: number) => number} */
      sock_send(socket, parts, _count, kind) {
        if (socket !== SHIM_SOCKET) return BAD_DESCRIPTOR;
        const part = new DataView(buffer(), parts >>> 0);
        record(kind, part.getUint32(0, true), part.getUint32(4, true));
        return 0;
      },
    },
  };

  /** @type {WebAssembly.Imports} */
  const imports = Object.create(null);
  for (const { module, name, shape } of plan.imports) {
    const known = Object.hasOwn(provided, module) && Object.hasOwn(provided[module], name);
    const given = known ? provided[module][name] : undefined;
    // Called straight from wasm, Node's WASI takes a fast path that crashes some versions.
    const value = given
      ? (/** @type {unknown[]} */ ...values) => given(...values)
      : standIn(`${module}.${name}`, shape, plan.stubImports);
    if (!given && shape.kind === "function" && plan.stubImports) {
      environment.stubbedImports.add(`${module}.${name}`);
    }
    if (value instanceof WebAssembly.Memory) memory ??= value;
    (imports[module] ??= Object.create(null))[name] = value;
  }

  const { exports } = environment.instantiate(imports);
  if (exports.memory instanceof WebAssembly.Memory) memory = exports.memory;
  if (memory) wasi.start(memory);
  if (plan.entry !== "_initialize" && exports._initialize instanceof Function) {
    exports._initialize();
  }

  const entry = /** @type {Function} */ (exports[plan.entry]);
  const parameters = plan.parameters.map(({ type, text }) => parse(type, text));
  let results = [];
  send(Kind.BEGIN);
  try {
    results = [entry(...parameters) ?? []].flat();
  } catch (thrown) {
    const succeeded = thrown instanceof Stop && thrown.why.kind === "exited" && !thrown.why.status;
    if (!succeeded) throw thrown;
  }
  if (plan.returnsStatus && results[0]) throw new Stop({ kind: "exited", status: results[0] });
  if (!shimBegan) {
    send(Kind.END);
    send(Kind.DONE);
  }
  return plan.returnsStatus ? [] : results;
}

/**
 * Dependencies bring imports that are never called, and those must not block.
 * @param {string} name
 * @param {Shape} shape
 * @param {boolean} returnsZeros
 * @returns {WebAssembly.ImportValue}
 */
function standIn(name, shape, returnsZeros) {
  switch (shape.kind) {
    case "function": {
      const zeros = shape.results.map((type) => parse(type, "0"));
      return () => {
        if (!returnsZeros) throw new Stop({ kind: "missing-import", name });
        return zeros.length > 1 ? zeros : zeros[0];
      };
    }
    case "memory":
      return new WebAssembly.Memory({ ...shape, maximum: shape.maximum ?? undefined });
    case "table":
      return new WebAssembly.Table({ ...shape, maximum: shape.maximum ?? undefined });
    case "global":
      return new WebAssembly.Global(shape);
    case "tag":
      return new (Reflect.get(WebAssembly, "Tag"))(shape);
  }
}

/**
 * @param {ValueType} type
 * @param {string} text
 */
function parse(type, text) {
  if (type === "anyfunc" || type === "externref") return null;
  return type === "i64" ? BigInt(text) : Number(text.replace("inf", "Infinity"));
}

/**
 * A reference is an address, which says nothing about the output.
 * @param {unknown} value
 * @param {ValueType} type
 */
function bytesOf(value, type) {
  const arrays = {
    i32: () => Int32Array.of(Number(value)),
    i64: () => BigInt64Array.of(/** @type {bigint} */ (value)),
    f32: () => Float32Array.of(Number(value)),
    f64: () => Float64Array.of(Number(value)),
    anyfunc: () => new Uint8Array(),
    externref: () => new Uint8Array(),
  };
  return new Uint8Array(arrays[type]().buffer);
}
