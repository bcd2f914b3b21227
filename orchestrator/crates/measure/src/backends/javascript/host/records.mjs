// Frames the shim's records, in the framing of docs/formats.md.

/** @import { Host } from "./run.mjs" */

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

/** Making a buffer for each record would add to the time of the phases around it. */
let buffer = new Uint8Array(1024);
let header = new DataView(buffer.buffer);
const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

/**
 * Returns a record's bytes, which hold until the next call.
 * @param {number} kind
 * @param {Uint8Array} payload
 * @param {Host} host
 */
export function framed(kind, payload, host) {
  const length = HEADER_BYTES + payload.length;
  if (length > buffer.length) {
    buffer = new Uint8Array(length);
    header = new DataView(buffer.buffer);
  }
  header.setUint32(0, kind, true);
  header.setUint32(4, payload.length, true);
  header.setBigUint64(8, host.wallNs(), true);
  header.setBigUint64(16, host.cpuNs(), true);
  buffer.set(payload, HEADER_BYTES);
  return buffer.subarray(0, length);
}

/** @param {string} text */
export const utf8 = (text) => encoder.encode(text);

/** @param {Uint8Array} bytes They are copied, since a browser decodes no shared memory. */
export const textOf = (bytes) => decoder.decode(bytes.slice());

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

/** Gathers the bytes of named files, for a host that cannot write while it runs. */
export class Buffers {
  /** @type {Map<string, {bytes: Uint8Array, length: number}>} */
  #files = new Map();

  /**
   * @param {string} name
   * @param {Uint8Array} more
   */
  append(name, more) {
    const file = this.#files.get(name) ?? { bytes: new Uint8Array(4096), length: 0 };
    this.#files.set(name, file);
    if (file.length + more.length > file.bytes.length) {
      const larger = new Uint8Array(2 * (file.length + more.length));
      larger.set(file.bytes);
      file.bytes = larger;
    }
    file.bytes.set(more, file.length);
    file.length += more.length;
  }

  /** @returns {[string, Uint8Array<ArrayBuffer>][]} */
  entries() {
    return [...this.#files].map(([name, { bytes, length }]) => [name, bytes.slice(0, length)]);
  }
}
