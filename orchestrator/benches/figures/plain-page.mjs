// `node plain-page.mjs ENGINE MODULE RUNS` prints the milliseconds of warm runs, with no twinprof.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

const [engine, file, runs] = process.argv.slice(2);

/**
 * Runs in the engine. The shim's records 1 and 4 start the clock, and 2 and 3 stop it.
 * @param {BufferSource} bytes
 * @param {number} count
 */
async function time(bytes, count) {
  const [module, warmUps] = [new WebAssembly.Module(bytes), 3];
  /** @type {number[]} */
  const times = [];
  for (let run = 0; run < warmUps + count; run++) {
    let total = 0;
    const record = (/** @type {number} */ kind) => {
      total += performance.now() * ([0, -1, 1, 1, -1][kind] ?? 0);
    };
    const { exports } = new WebAssembly.Instance(module, { twinprof_v1: { record } });
    /** @type {Function} */ (exports.main)(0, 0);
    times.push(total);
    await new Promise((resolve) => setTimeout(resolve, 0));
  }
  return JSON.stringify(times.slice(warmUps));
}

async function inBrowser() {
  const page = `<script type="module">
    const bytes = await (await fetch("/module")).arrayBuffer();
    fetch("/times", { method: "POST", body: await (${time})(bytes, ${runs}) });</script>`;
  const server = createServer(async (request, reply) => {
    if (request.url === "/times") server.emit("times", await text(request));
    reply.setHeader("Content-Type", "text/html");
    reply.end(request.url === "/module" ? readFileSync(file) : page);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const home = mkdtempSync(join(tmpdir(), "plain-page-"));
  // With this server as its proxy, the browser reaches no network.
  const proxy = { type: 1, http: "127.0.0.1", ssl: "127.0.0.1", http_port: port, ssl_port: port };
  const setting = (/** @type {[string, unknown]} */ [name, value]) =>
    `user_pref("network.proxy.${name}", ${JSON.stringify(value)});`;
  writeFileSync(join(home, "user.js"), Object.entries(proxy).map(setting).join("\n"));
  const sandbox = process.getuid?.() === 0 ? ["--no-sandbox"] : [];
  const [program, ...flags] =
    engine === "firefox"
      ? ["firefox-esr", "--no-remote", "--profile", home]
      : ["chromium", `--user-data-dir=${home}`, `--proxy-server=127.0.0.1:${port}`, ...sandbox];
  const browser = spawn(program, ["--headless", ...flags, `http://127.0.0.1:${port}/`], {
    detached: true,
    stdio: "ignore",
    env: { ...process.env, HOME: home, TMPDIR: home },
  });
  const [times] = await once(server, "times");
  process.kill(-Number(browser.pid), "SIGKILL");
  await once(browser, "exit");
  rmSync(home, { recursive: true, maxRetries: 5 });
  return times;
}

const inShell = `(${time})(readFile(${JSON.stringify(file)}, "binary"), ${runs}).then(print)`;
console.log(engine === "jsc" ? String(execFileSync("jsc", ["-e", inShell])) : await inBrowser());
process.exit(0);
