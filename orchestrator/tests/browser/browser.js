// Starts Chromium, and watches a page for what a self-contained report must never do.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const STEP_LIMIT_SECONDS = 120;

export function launch() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((each) => join(each, "chromium"));
  const executablePath = process.env.CHROMIUM || onPath.find((each) => existsSync(each));
  if (!executablePath) throw new Error("no chromium on PATH: install it, or set CHROMIUM");
  // Playwright's own flags already turn off the browser's background networking.
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

export async function openPage(browser, path) {
  const url = pathToFileURL(path).href;
  const viewport = { width: 1280, height: 900 };
  const page = await browser.newPage({ viewport, colorScheme: "light", offline: true });
  const problems = [];
  page.on("pageerror", (error) => problems.push(`page error: ${error.stack || error.message}`));
  page.on("console", (message) => {
    if (message.type() === "error") problems.push(`console error: ${message.text()}`);
  });
  page.on("dialog", (dialog) => {
    problems.push(`dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  page.on("request", (request) => {
    const isOwn = request.url().split("#")[0] === url || request.url().startsWith("data:");
    if (!isOwn) problems.push(`request: ${request.url()}`);
  });
  return { page, problems, load: () => page.goto(url) };
}

/** Names the step in its failure. The limit is for a hung page, where `evaluate` waits for ever. */
export async function step(name, action) {
  let timer;
  const hang = new Promise((_, reject) => {
    const error = new Error(`did not finish in ${STEP_LIMIT_SECONDS} s`);
    timer = setTimeout(() => reject(error), STEP_LIMIT_SECONDS * 1000);
  });
  try {
    return await Promise.race([action(), hang]);
  } catch (error) {
    throw new Error(`${name}: ${error.message}`, { cause: error });
  } finally {
    clearTimeout(timer);
  }
}

/** Prints how long an action took, up to the frame that shows its result. */
export async function timed(page, name, action) {
  const start = performance.now();
  await action();
  await page.evaluate(
    () => new Promise((done) => window.requestAnimationFrame(() => setTimeout(done))),
  );
  console.log(`${name}: ${Math.round(performance.now() - start)} ms`);
}
