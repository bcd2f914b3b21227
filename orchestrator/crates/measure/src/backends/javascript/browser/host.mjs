// What a page runs. It keeps its records until the runs are over, and then posts them as files.

import { Buffers, utf8 } from "../host/records.mjs";
import { Session } from "../host/run.mjs";
import { framesOf } from "../host/stack.mjs";
import { wasiOf } from "../host/wasi.mjs";

/** @import { Host, Report } from "../host/run.mjs" */
/** @import { Plan } from "../host/wire.mjs" */

/** Between runs, the engine's other threads get this long to finish optimizing. */
const PAUSE_MS = 4;

/**
 * @param {Plan} plan
 * @param {string} root What comes before a file's path in its URL.
 */
export async function run(plan, root) {
  const buffers = new Buffers();
  const urlOf = (/** @type {string} */ path) =>
    root + path.split("/").map(encodeURIComponent).join("/");
  const wallNs = () => BigInt(Math.round(performance.now() * 1e6));
  /** @type {(name: string, number: number, bytes: Uint8Array) => void} */
  const keep = (name, number, bytes) =>
    void (number > 0 && buffers.append(`${name}-${number}`, bytes));
  /** @type {Host["addOutput"]} */
  const addOutput = (number, bytes) => keep("output", number, bytes);
  const printError = (/** @type {string} */ text) => buffers.append("console", utf8(text));
  for (const level of /** @type {const} */ (["log", "info", "warn", "error"])) {
    console[level] = (...values) => printError(`${values.map(String).join(" ")}\n`);
  }
  Object.assign(Error, { stackTraceLimit: 200 });

  const module = await (await fetch(urlOf(plan.program.file))).blob();
  const bytes = await new Blob([module, uniqueSection()]).arrayBuffer();
  const clockMarksUs = [Math.round(1000 * performance.mark("twinprof").startTime)];
  /** @type {Report} */
  const report = await new Promise((finish) => {
    const session = new Session(plan, {
      wallNs,
      cpuNs: wallNs,
      inspect: String,
      importFile: (path) => import(urlOf(path)).catch(explainImport),
      frames: (stack) => framesOf(stack, root),
      pause: () => new Promise((resolve) => setTimeout(resolve, PAUSE_MS)),
      collectGarbage() {},
      records: (number) => (record) => keep("records", number, record),
      addOutput,
      openWasi: wasiOf({ wallNs, addOutput, printError, readFile: readerOf(urlOf) }),
      finish,
    });
    const fail = (/** @type {unknown} */ thrown) =>
      session.fail(thrown, (record) => keep("records", 1, record));
    addEventListener("error", (event) => fail(event.error ?? event.message));
    addEventListener("unhandledrejection", (event) => fail(event.reason));
    session.runAll(bytes).catch(fail);
  });

  const whole = { ...report, clockMarksUs, hasOnlyWallTime: true };
  buffers.append("report.json", utf8(JSON.stringify(whole)));
  for (const [name, body] of buffers.entries()) {
    await fetch(new URL(`result/${name}`, root), { method: "POST", body });
  }
}

/** Makes a custom section that no other page has, since a browser shares the code of equal modules. */
function uniqueSection() {
  const name = utf8(crypto.randomUUID());
  return Uint8Array.of(0, name.length + 1, name.length, ...name);
}

/**
 * WASI cannot wait, so a file is fetched at once, and then kept for the runs that are measured.
 * @param {(path: string) => string} urlOf
 */
function readerOf(urlOf) {
  /** @type {Map<string, Uint8Array | undefined>} */
  const known = new Map();
  return (/** @type {string} */ path) => {
    if (!known.has(path)) {
      const request = new XMLHttpRequest();
      // With this query the server sends a space first, so that no byte order mark is decoded.
      request.open("GET", `${urlOf(path)}?padded`, false);
      request.overrideMimeType("text/plain; charset=x-user-defined");
      request.send();
      const bytes = Uint8Array.from(request.responseText.slice(1), (sign) => sign.charCodeAt(0));
      known.set(path, request.status === 200 ? bytes : undefined);
    }
    return known.get(path);
  };
}

/** @param {unknown} thrown */
function explainImport(thrown) {
  if (thrown instanceof TypeError && /import|specifier/i.test(thrown.message)) {
    thrown.message +=
      ". A page cannot import Node's modules, packages by their bare names, or files outside " +
      "the project. Read a file with `fetch(new URL(NAME, import.meta.url))`";
  }
  throw thrown;
}
