// Watches a package that has failed once as it fails again, to learn what its trap does not say.

import { missingGlobal } from "./failure.mjs";
import { textOf } from "./records.mjs";

/** @import { DiagnosisPlan } from "./wire.mjs" */

/** ../panic_probe.rs adds these: the function table, and the arguments of std's panic handler. */
const [TABLE, ...PANIC_ARGUMENTS] = ["table", "payload", "vtable", "location"].map(
  (name) => `twinprof:${name}`,
);
/** A vtable starts with its type's destructor, size and alignment. */
const METHOD_WORDS = [3, 4, 5, 6];
/** Rust keeps nothing this low, unless its stack is about to overflow. */
const SPARE_ADDRESS = 16;
const STR_BYTES = 8;

export class Diagnosis {
  #plan;
  /** @type {WebAssembly.Exports} */
  #exports = {};
  /** @type {string | null} The last global that the package looked for in vain. */
  missingGlobal = null;

  /** @param {DiagnosisPlan} plan */
  constructor(plan) {
    this.#plan = plan;
  }

  /**
   * @param {WebAssembly.Module} module
   * @param {WebAssembly.Imports} given
   */
  instantiate(module, given) {
    /** @type {WebAssembly.Imports} */
    const imports = Object.create(null);
    for (const { module: from, name } of WebAssembly.Module.imports(module)) {
      const value = given[from]?.[name];
      const watched = value instanceof Function ? this.#watched(name, value) : value;
      (imports[from] ??= Object.create(null))[name] = watched;
    }
    const instance = new WebAssembly.Instance(module, imports);
    this.#exports = instance.exports;
    return instance;
  }

  /**
   * `web_sys::window()` asks whether the global object is a `Window`, and is only told no.
   * @param {string} name
   * @param {Function} imported
   */
  #watched(name, imported) {
    const tested = /^__wbg_instanceof_([A-Za-z\d]+)_/.exec(name)?.[1];
    return (/** @type {unknown[]} */ ...values) => {
      if (tested && !(tested in globalThis)) this.missingGlobal = tested;
      try {
        return imported(...values);
      } catch (thrown) {
        this.missingGlobal = missingGlobal(thrown) ?? this.missingGlobal;
        throw thrown;
      }
    };
  }

  /** A trap unwinds nothing, so the panic's payload is still on Rust's stack. */
  panicMessage() {
    const globals = PANIC_ARGUMENTS.map((name) => this.#exports[name]);
    const [payload, vtable, location] = globals.map((global) => Number(global?.valueOf() ?? 0));
    const { memory, [TABLE]: table } = this.#exports;
    if (!location || !(memory instanceof WebAssembly.Memory)) return null;
    /** @type {(address: number, index: number) => number} */
    const word = (address, index) =>
      new DataView(memory.buffer).getUint32((address >>> 0) + 4 * index, true);
    /** @type {(address: number, length: number) => string} */
    const text = (address, length) => textOf(new Uint8Array(memory.buffer, address, length));

    try {
      const file = text(word(location, 0), word(location, 1));
      const place = `panicked at ${file}:${word(location, 2)}:${word(location, 3)}`;
      const methods = METHOD_WORDS.map((index) => word(vtable, index));
      const getter = methods
        .map((at) => (table instanceof WebAssembly.Table && at < table.length ? table.get(at) : 0))
        .find((method) => method && this.#plan.payloadGetters.includes(Number(method.name)));
      if (!getter) return place;
      getter(SPARE_ADDRESS, payload);
      const [value, valueVtable] = [word(SPARE_ADDRESS, 0), word(SPARE_ADDRESS, 1)];
      // It is a `&str`, or a `String`: its capacity, its address and its length.
      const first = word(valueVtable, 1) === STR_BYTES ? 0 : 1;
      return `${place}:\n${text(word(value, first), word(value, first + 1))}`;
    } catch {
      // These layouts are std's own affair. The stack is still worth showing.
      return null;
    }
  }
}
