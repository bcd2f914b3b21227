// Reads an Error's stack, as V8, SpiderMonkey and JavaScriptCore spell it.

/** @import { Frame } from "./wire.mjs" */

/**
 * @param {string} stack
 * @param {string} root What comes before a file's path in its URL.
 * @returns {Frame[]}
 */
export function framesOf(stack, root) {
  return stack.split("\n").flatMap((line) => frame(line, root));
}

/**
 * @param {string} line
 * @param {string} root
 * @returns {Frame[]}
 */
function frame(line, root) {
  const wasm = /wasm-function\[(\d+)\](?::(0x[\da-f]+))?\)?$/.exec(line);
  if (wasm) return [{ kind: "wasm", function: Number(wasm[1]), offset: Number(wasm[2] ?? 0) }];
  const js =
    /^ +at (?:async )?(?:(.*?) \()?(.*):(\d+):\d+\)?$/.exec(line) ??
    /^(?:async\*)?(.*?)@(.*):(\d+):\d+$/.exec(line);
  if (!js?.[2].startsWith(root)) return [];
  const file = root ? decodeURIComponent(js[2].slice(root.length)) : js[2];
  return [{ kind: "js", name: js[1] ?? "", file, line: Number(js[3]) }];
}
