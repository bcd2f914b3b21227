// The host's part in a counted run. It counts crossings, and asks twinprof about all else.

/** @import { Channel } from "./run.mjs" */
/** @import { CountingPlan } from "./wire.mjs" */

const Request = Object.freeze({ FIND: 1, RECORD: 2, HEAP_EVENTS: 3 });
const CLOCK_STEP_MS = 1;
const WALL_START_MS = 1_700_000_000_000;
/** The shim's calls are twinprof's own, and no crossings of the workload's. */
const SHIM_IMPORTS = ["twinprof_v1.record", "wasi_snapshot_preview1.sock_send"];

export class Counter {
  #plan;
  #channel;
  #reply = new Uint32Array(2);
  /** Where the nodes end in the counters' memory. */
  #end = 0;
  /** @type {WebAssembly.Memory | undefined} */
  #memory;
  /** @type {WebAssembly.Global | undefined} */
  #slot;
  /** The slot of the innermost call of JavaScript that has not returned. */
  #caller;
  /** @type {Map<number, number>[]} Since the last record: by function, then by slot. */
  #crossings = [];
  #randomBytesUsed = 0;

  /**
   * @param {CountingPlan} plan
   * @param {Channel} channel
   */
  constructor(plan, channel) {
    this.#plan = plan;
    this.#channel = channel;
    this.#caller = plan.rootSlot;
  }

  /**
   * @param {WebAssembly.Module} module
   * @param {WebAssembly.Imports} given
   * @returns {{exports: WebAssembly.Exports}}
   */
  instantiate(module, given) {
    const [findModule, findName] = this.#plan.findImport;
    /** @type {WebAssembly.Imports} */
    const imports = Object.create(null);
    let index = 0;
    for (const { module: from, name, kind } of WebAssembly.Module.imports(module)) {
      let value = from === findModule && name === findName ? this.#finder() : given[from]?.[name];
      const isOurs = from === findModule || SHIM_IMPORTS.includes(`${from}.${name}`);
      if (value instanceof Function && !isOurs) value = this.#leaving(value, index);
      (imports[from] ??= Object.create(null))[name] = value;
      index += Number(kind === "function");
    }

    const exports = { ...new WebAssembly.Instance(module, imports).exports };
    this.#memory = /** @type {WebAssembly.Memory} */ (exports[this.#plan.memoryExport]);
    this.#slot = /** @type {WebAssembly.Global} */ (exports[this.#plan.slotExport]);
    for (const [name, value] of Object.entries(exports)) {
      if (value instanceof Function) exports[name] = this.#entering(value);
      if (value instanceof WebAssembly.Table) this.#watchTable(value);
    }
    return { exports };
  }

  /**
   * Sends the counters as they are, and then the shim's record.
   * @param {number} kind
   * @param {Uint8Array} payload
   */
  record(kind, payload) {
    this.#sendHeapEvents();
    const crossings = this.#crossings.flatMap((bySlot, index) =>
      [...bySlot].flatMap(([slot, count]) => [index, slot, count]),
    );
    this.#crossings = [];
    const memory = new Uint8Array(this.#memory?.buffer ?? new ArrayBuffer(0));
    const parts = [
      memory.subarray(this.#plan.firstNode, this.#end),
      BigUint64Array.from(crossings, BigInt),
      payload,
    ];
    this.#write(Uint32Array.of(Request.RECORD, kind));
    for (const part of parts) {
      this.#write(Uint32Array.of(part.byteLength));
      this.#write(part);
    }
  }

  /**
   * Random hash seeds alone can move a count by a third.
   * @param {() => ArrayBufferLike} memory
   */
  repeatableWasi(memory) {
    const [wall, monotonic] = [steppingClock(WALL_START_MS), steppingClock(0)];
    /** @type {(address: number, milliseconds: number) => number} */
    const store = (address, milliseconds) => {
      new DataView(memory()).setBigUint64(address >>> 0, BigInt(milliseconds) * 1_000_000n, true);
      return 0;
    };
    return {
      /** @type {(address: number, length: number) => number} */
      random_get: (address, length) => {
        this.#fill(new Uint8Array(memory(), address >>> 0, length >>> 0));
        return 0;
      },
      /** @type {(clock: number, precision: bigint, address: number) => number} */
      clock_time_get: (clock, _precision, address) => store(address, clock ? monotonic() : wall()),
      /** @type {(clock: number, address: number) => number} */
      clock_res_get: (_clock, address) => store(address, CLOCK_STEP_MS),
    };
  }

  /** Fixes the clocks and the random bytes that a package sees. The engine seeds `Math.random`. */
  makeGlobalsRepeatable() {
    const now = steppingClock(WALL_START_MS);
    Date.now = now;
    globalThis.Date = new Proxy(Date, {
      construct: (target, values, subclass) =>
        Reflect.construct(target, values.length > 0 ? values : [now()], subclass),
    });
    performance.now = steppingClock(0);
    crypto.getRandomValues = (array) => {
      const { buffer, byteOffset, byteLength } = /** @type {ArrayBufferView} */ (array);
      this.#fill(new Uint8Array(buffer, byteOffset, byteLength));
      return array;
    };
    // When the collector would free an object's Rust side is a matter of chance.
    FinalizationRegistry.prototype.register = () => {};
  }

  #sendHeapEvents() {
    if (!this.#memory) return;
    const length = new Uint32Array(this.#memory.buffer, this.#plan.heapLog, 1);
    if (length[0] === 0) return;
    this.#write(Uint32Array.of(Request.HEAP_EVENTS, length[0]));
    this.#write(new Uint8Array(length.buffer, length.byteOffset + length.byteLength, length[0]));
    length[0] = 0;
  }

  /** @param {Uint8Array} bytes */
  #fill(bytes) {
    const { random } = this.#plan;
    for (let at = 0; at < bytes.length; at++) {
      bytes[at] = random[this.#randomBytesUsed++ % random.length];
    }
  }

  /** The module's own table of contexts forgets some, and twinprof is asked only once for each. */
  #finder() {
    /** @type {Map<number, number>[]} */
    const known = [];
    return (/** @type {number} */ tag, /** @type {number} */ slot) => {
      if (tag === this.#plan.logIsFull) return this.#sendHeapEvents();
      const nodes = (known[tag] ??= new Map());
      if (!nodes.has(slot)) {
        this.#write(Uint32Array.of(Request.FIND, tag, slot));
        if (this.#channel.read(this.#reply) !== this.#reply.byteLength) {
          throw new Error("twinprof stopped answering");
        }
        nodes.set(slot, this.#reply[0]);
        this.#end = this.#reply[1];
      }
      return nodes.get(slot);
    };
  }

  /**
   * @param {Function} imported
   * @param {number} index
   */
  #leaving(imported, index) {
    return (/** @type {unknown[]} */ ...values) => {
      const outer = this.#caller;
      this.#caller = this.#slot?.value ?? outer;
      this.#cross(index);
      try {
        return imported(...values);
      } finally {
        this.#caller = outer;
      }
    };
  }

  /**
   * Without this, a call would seem to come from the last call that the module made.
   * @param {Function} exported
   */
  #entering(exported) {
    // A wasm function's name is its index.
    const index = Number(exported.name);
    const slot = /** @type {WebAssembly.Global} */ (this.#slot);
    return (/** @type {unknown[]} */ ...values) => {
      slot.value = this.#caller;
      this.#cross(index);
      return exported(...values);
    };
  }

  /**
   * Glue calls the destructors of closures through the table.
   * @param {WebAssembly.Table} table
   */
  #watchTable(table) {
    const get = table.get.bind(table);
    table.get = (at) => {
      const value = get(at);
      return value instanceof Function && /^\d+$/.test(value.name) ? this.#entering(value) : value;
    };
  }

  /** @param {number} index */
  #cross(index) {
    const bySlot = (this.#crossings[index] ??= new Map());
    bySlot.set(this.#caller, (bySlot.get(this.#caller) ?? 0) + 1);
  }

  /** @param {ArrayBufferView} view */
  #write({ buffer, byteOffset, byteLength }) {
    this.#channel.write(new Uint8Array(buffer, byteOffset, byteLength));
  }
}

/**
 * Advances at each reading, so that a workload that waits for it does not hang.
 * @param {number} startMs
 */
function steppingClock(startMs) {
  let readings = 0;
  return () => startMs + CLOCK_STEP_MS * readings++;
}
