// What the shell lacks of a page's globals, as far as glue needs it. This is imported first.

const CHUNK = 8192;

class TextEncoder {
  encode(text = "") {
    const binary = unescape(encodeURIComponent(text.toWellFormed()));
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
    return bytes;
  }

  /**
   * Glue leaves room for the longest that the text can be.
   * @param {string} text
   * @param {Uint8Array} room
   */
  encodeInto(text, room) {
    const bytes = this.encode(text);
    room.set(bytes);
    return { read: text.length, written: bytes.length };
  }
}

class TextDecoder {
  /** @param {Uint8Array | ArrayBuffer} source */
  decode(source = new Uint8Array()) {
    const bytes = source instanceof ArrayBuffer ? new Uint8Array(source) : source;
    let binary = "";
    for (let at = 0; at < bytes.length; at += CHUNK) {
      binary += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + CHUNK));
    }
    return /[\x80-\xff]/.test(binary) ? decodeURIComponent(escape(binary)) : binary;
  }
}

/**
 * @typedef {{name: string, sourceID: number, location: string, line: number}} SampledFrame
 * @typedef {{timestamp: number, frames: SampledFrame[]}} Trace
 * @typedef {object} Shell
 * @property {string[]} arguments
 * @property {(path: string, mode?: "binary") => any} readFile
 * @property {(path: string, contents: string | Uint8Array) => void} writeFile
 * @property {(text: string) => void} printErr
 * @property {() => number} preciseTime Seconds.
 * @property {{currentCPUTime?: () => number}} [$vm]
 * @property {() => {traces: Trace[], sources: {sourceID: number, url?: string}[]}} samplingProfilerStackTraces
 * @property {(callback: (promise: unknown, reason: unknown) => void) => void} setUnhandledRejectionCallback
 * @property {() => void} gc
 * @property {() => void} quit
 */

/** @type {Shell} */
export const shell = /** @type {any} */ (globalThis);
const print = (/** @type {unknown[]} */ ...values) => shell.printErr(values.map(String).join(" "));
const started = shell.preciseTime();

Object.assign(globalThis, {
  TextEncoder,
  TextDecoder,
  self: globalThis,
  console: { log: print, info: print, warn: print, error: print, debug: print },
  performance: { now: () => 1000 * (shell.preciseTime() - started) },
  queueMicrotask: (/** @type {() => void} */ task) => void Promise.resolve().then(task),
  crypto: {
    getRandomValues(/** @type {Uint8Array} */ array) {
      const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
      bytes.forEach((_, at) => (bytes[at] = 256 * Math.random()));
      return array;
    },
  },
});
