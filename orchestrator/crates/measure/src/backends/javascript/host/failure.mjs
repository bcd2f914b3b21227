// Turns whatever ended a run into facts. ../failure.rs puts them into words.

/** @import { Host } from "./run.mjs" */

/** @import { Cause, Failure } from "./wire.mjs" */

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
 * @param {Host} host
 * @returns {Failure}
 */
export function describe(thrown, message, host) {
  const stack = thrown instanceof Error ? host.frames(thrown.stack ?? "") : [];
  return { cause: causeOf(thrown, host), message, stack };
}

/**
 * @param {unknown} thrown
 * @param {Host} host
 * @returns {Cause}
 */
function causeOf(thrown, host) {
  if (thrown instanceof Stop) return thrown.why;
  if (thrown instanceof WebAssembly.RuntimeError) return { kind: "trap", text: thrown.message };
  if (thrown instanceof WebAssembly.CompileError || thrown instanceof WebAssembly.LinkError) {
    return { kind: "unloadable", text: thrown.message };
  }
  const name = missingGlobal(thrown);
  if (name) return { kind: "missing-global", name };
  return { kind: "threw", text: thrown instanceof Error ? String(thrown) : host.inspect(thrown) };
}

/**
 * The name that a ReferenceError is about, which only its text gives.
 * @param {unknown} thrown
 */
export function missingGlobal(thrown) {
  if (!(thrown instanceof ReferenceError)) return undefined;
  const found = /^(\S+) is not defined$|^Can't find variable: (\S+)$/.exec(thrown.message);
  return found?.[1] ?? found?.[2];
}
