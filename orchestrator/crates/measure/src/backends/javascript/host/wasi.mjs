// As much of WASI as benchmarks use, for engines that have none: arguments, variables, clocks,
// randomness, printing, and reading files.

import { textOf, utf8 } from "./records.mjs";

/** @import { Host } from "./run.mjs" */

const [BAD_DESCRIPTOR, NO_SUCH_FILE, UNSUPPORTED, READ_ONLY] = [8, 44, 52, 69];
const [CHARACTER_DEVICE, DIRECTORY, REGULAR_FILE] = [2, 3, 4];
const [STDOUT, STDERR, FIRST_FOLDER] = [1, 2, 3];
const WRITE_RIGHT = 1n << 6n;

/**
 * @typedef {object} System
 * @property {() => bigint} wallNs
 * @property {(run: number, bytes: Uint8Array) => void} addOutput
 * @property {(text: string) => void} printError
 * @property {(path: string) => Uint8Array | undefined} readFile
 */

/**
 * @param {System} system
 * @returns {Host["openWasi"]}
 */
export const wasiOf = (system) => (program, variables, run) => {
  /** @type {WebAssembly.Memory} */
  let memory;
  const view = () => new DataView(memory.buffer);
  /** @type {(address: number, length: number) => Uint8Array} */
  const bytesAt = (address, length) => new Uint8Array(memory.buffer, address >>> 0, length >>> 0);
  /** @type {(address: number, value: number) => void} */
  const put = (address, value) => view().setUint32(address >>> 0, value, true);
  /** @type {(address: number, value: number | bigint) => void} */
  const putWide = (address, value) => view().setBigUint64(address >>> 0, BigInt(value), true);
  /** @type {(list: number, count: number) => Uint8Array[]} */
  const buffers = (list, count) => {
    const words = new Uint32Array(memory.buffer, list >>> 0, 2 * count);
    return Array.from({ length: count }, (_, at) => bytesAt(words[2 * at], words[2 * at + 1]));
  };

  /** @type {Map<number, {bytes: Uint8Array, position: number}>} */
  const files = new Map();
  let nextDescriptor = FIRST_FOLDER + program.folders.length;
  const folderOf = (/** @type {number} */ descriptor) => program.folders[descriptor - FIRST_FOLDER];
  /** @type {(descriptor: number, path: number, length: number) => Uint8Array | undefined} */
  const read = (descriptor, path, length) =>
    system.readFile(`${folderOf(descriptor)?.[0]}/${textOf(bytesAt(path, length))}`);
  /** @type {(bytes: Uint8Array | undefined, to: number) => number | void} */
  const describe = (bytes, to) => {
    if (!bytes) return NO_SUCH_FILE;
    bytesAt(to, 64).fill(0)[16] = REGULAR_FILE;
    putWide(to + 32, bytes.length);
  };

  /** @type {(name: string, texts: string[]) => Record<string, Function>} */
  const listOf = (name, texts) => {
    const items = texts.map((text) => utf8(`${text}\0`));
    return {
      [`${name}_sizes_get`](/** @type {number} */ count, /** @type {number} */ size) {
        put(count, items.length);
        put(
          size,
          items.reduce((sum, item) => sum + item.length, 0),
        );
      },
      [`${name}_get`](/** @type {number} */ pointers, /** @type {number} */ to) {
        for (const [index, item] of items.entries()) {
          put(pointers + 4 * index, to);
          bytesAt(to, item.length).set(item);
          to += item.length;
        }
      },
    };
  };

  /** @type {Record<string, (...values: any[]) => number | void>} */
  const calls = {
    ...listOf("args", ["workload", ...program.arguments]),
    ...listOf(
      "environ",
      Object.entries(variables).map((pair) => pair.join("=")),
    ),
    clock_time_get: (clock, _precision, to) =>
      putWide(to, clock === 0 ? BigInt(Date.now()) * 1_000_000n : system.wallNs()),
    clock_res_get: (_clock, to) => putWide(to, 1000),
    random_get(to, length) {
      bytesAt(to, length).forEach((_, at, bytes) => (bytes[at] = 256 * Math.random()));
    },
    sched_yield() {},
    fd_write(descriptor, list, count, written) {
      if (descriptor !== STDOUT && descriptor !== STDERR) return BAD_DESCRIPTOR;
      let total = 0;
      for (const bytes of buffers(list, count)) {
        if (descriptor === STDOUT) system.addOutput(run, bytes);
        else system.printError(textOf(bytes));
        total += bytes.length;
      }
      put(written, total);
    },
    fd_read(descriptor, list, count, taken) {
      const file = files.get(descriptor) ?? { bytes: new Uint8Array(), position: 0 };
      const start = file.position;
      for (const buffer of buffers(list, count)) {
        const part = file.bytes.subarray(file.position, file.position + buffer.length);
        buffer.set(part);
        file.position += part.length;
      }
      put(taken, file.position - start);
    },
    fd_seek(descriptor, offset, whence, to) {
      const file = files.get(descriptor);
      if (!file) return BAD_DESCRIPTOR;
      file.position = [0, file.position, file.bytes.length][whence] + Number(offset);
      putWide(to, file.position);
    },
    fd_tell: (descriptor, to) => calls.fd_seek(descriptor, 0, 1, to),
    fd_close: (descriptor) => void files.delete(descriptor),
    fd_fdstat_get(descriptor, to) {
      const kind = files.has(descriptor) ? REGULAR_FILE : DIRECTORY;
      bytesAt(to, 24).fill(255).fill(0, 0, 8)[0] =
        descriptor < FIRST_FOLDER ? CHARACTER_DEVICE : kind;
    },
    fd_filestat_get: (descriptor, to) => describe(files.get(descriptor)?.bytes, to),
    fd_prestat_get(descriptor, to) {
      if (!folderOf(descriptor)) return BAD_DESCRIPTOR;
      put(to, 0);
      put(to + 4, utf8(folderOf(descriptor)[1]).length);
    },
    fd_prestat_dir_name: (descriptor, to, length) =>
      bytesAt(to, length).set(utf8(folderOf(descriptor)[1])),
    path_filestat_get: (descriptor, _flags, path, length, to) =>
      describe(read(descriptor, path, length), to),
    path_open(descriptor, _lookup, path, length, flags, rights, _inherited, _modes, to) {
      if (rights & WRITE_RIGHT) return READ_ONLY;
      // Of the other flags, one asks for a folder, and none can be listed here.
      if (flags) return UNSUPPORTED;
      const bytes = read(descriptor, path, length);
      if (!bytes) return NO_SUCH_FILE;
      files.set(nextDescriptor, { bytes, position: 0 });
      put(to, nextDescriptor++);
    },
  };

  const wanted = program.imports.filter(({ module }) => module === "wasi_snapshot_preview1");
  /** @type {(name: string) => Function} */
  const call = (name) =>
    Object.hasOwn(calls, name)
      ? (/** @type {unknown[]} */ ...values) => calls[name](...values) ?? 0
      : () => UNSUPPORTED;
  return {
    imports: Object.fromEntries(wanted.map(({ name }) => [name, call(name)])),
    start: (given) => void (memory = given),
    close() {},
  };
};
