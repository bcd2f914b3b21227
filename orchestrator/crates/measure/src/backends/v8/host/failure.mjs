// Turns whatever ended a run into facts. ../failure.rs puts them into words.

import { inspect } from "node:util";

/** @import { Cause, Failure, Frame } from "./wire.mjs" */

/** A failure whose cause the host knows. */
export class Stop extends Error {
  /** @param {Cause} why */
  constructor(why) {
    super(why.kind);
    this.why = why;
  }
}

/**
 * @param {unknown} thrown
 * @param {string | null} message
 * @returns {Failure}
 */
export function describe(thrown, message) {
  const stack = thrown instanceof Error ? (thrown.stack ?? "").split("\n").flatMap(frame) : [];
  return { cause: causeOf(thrown), message, stack };
}

/**
 * @param {unknown} thrown
 * @returns {Cause}
 */
function causeOf(thrown) {
  if (thrown instanceof Stop) return thrown.why;
  if (thrown instanceof WebAssembly.RuntimeError) return { kind: "trap", text: thrown.message };
  if (thrown instanceof WebAssembly.CompileError || thrown instanceof WebAssembly.LinkError) {
    return { kind: "unloadable", text: thrown.message };
  }
  const name = missingGlobal(thrown);
  if (name) return { kind: "missing-global", name };
  return { kind: "threw", text: thrown instanceof Error ? String(thrown) : inspect(thrown) };
}

/**
 * The name that a ReferenceError is about, which only its text gives.
 * @param {unknown} thrown
 */
export function missingGlobal(thrown) {
  if (!(thrown instanceof ReferenceError)) return undefined;
  return /^(\S+) is not defined$/.exec(thrown.message)?.[1];
}

/**
 * @param {string} line Of a stack trace.
 * @returns {Frame[]}
 */
function frame(line) {
  const wasm = /^ +at .*wasm-function\[(\d+)\]:(0x[\da-f]+)\)?$/.exec(line);
  if (wasm) return [{ kind: "wasm", function: Number(wasm[1]), offset: Number(wasm[2]) }];
  const js = /^ +at (?:async )?(?:(.*?) \()?file:\/\/(.*):(\d+):\d+\)?$/.exec(line);
  if (!js) return [];
  return [{ kind: "js", name: js[1] ?? "", file: decodeURIComponent(js[2]), line: Number(js[3]) }];
}
