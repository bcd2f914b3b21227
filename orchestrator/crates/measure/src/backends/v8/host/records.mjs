// Sends the shim's records, in the framing of docs/formats.md.

import { writeSync } from "node:fs";

export const Kind = Object.freeze({
  BEGIN: 1,
  END: 2,
  SETUP_BEGIN: 3,
  SETUP_END: 4,
  PHASE_BEGIN: 5,
  PHASE_END: 6,
  PANIC: 7,
  ERROR: 8,
  DONE: 9,
  SIZE: 15,
});

/** @typedef {(kind: number, payload?: Uint8Array) => void} Send */

export const NOTHING = new Uint8Array();
const HEADER_BYTES = 24;

/**
 * @param {number} descriptor
 * @param {number} kind
 * @param {Uint8Array} payload
 */
export function writeRecord(descriptor, kind, payload) {
  const record = Buffer.allocUnsafe(HEADER_BYTES + payload.length);
  record.writeUInt32LE(kind, 0);
  record.writeUInt32LE(payload.length, 4);
  record.writeBigUInt64LE(process.hrtime.bigint(), 8);
  record.writeBigUInt64LE(cpuNanoseconds(), 16);
  record.set(payload, HEADER_BYTES);
  writeAll(descriptor, record);
}

/**
 * @param {number} descriptor
 * @param {Uint8Array} bytes
 */
export function writeAll(descriptor, bytes) {
  for (let written = 0; written < bytes.length;) {
    written += writeSync(descriptor, bytes, written);
  }
}

/**
 * Reports a call of `size`, and gives its result.
 * @param {Send} send
 * @param {number} usual
 * @param {number} factor
 */
export function scaledSize(send, usual, factor) {
  if (!(usual >= 0 && Number.isFinite(usual))) {
    throw new TypeError("size takes a number that is not negative: size(400)");
  }
  send(Kind.SIZE, new Uint8Array(BigUint64Array.of(BigInt(Math.round(usual))).buffer));
  return factor === 1 ? usual : Math.round(usual * factor);
}

/** The main thread's, which is what V8 samples. Older Nodes tell only the whole process's. */
function cpuNanoseconds() {
  // Linux brings a running thread's time up to date only when asked for its process's.
  const whole = process.cpuUsage();
  const { user, system } = /** @type {NodeJS.CpuUsage} */ (
    Reflect.get(process, "threadCpuUsage")?.() ?? whole
  );
  return BigInt(user + system) * 1000n;
}
