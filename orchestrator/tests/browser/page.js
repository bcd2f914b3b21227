// Drives a report in headless Chromium, and compares its figures with twinprof's JSON.
//
//   node page.js PAGE.html EXPECTED.json [SCREENSHOT.png]
//
// EXPECTED.json is {"summaries": […], "diff": …, "backends": …}, each as `--format json --top 0`
// prints it or null. A summary also has "phase" and "libraryOnly", to say which view it is.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { launch, openPage, step, timed } from "./browser.js";
import { checkBackends, checkDiff, checkSummary, setSwitches } from "./figures.js";
import * as details from "./details.js";
import * as interactions from "./interactions.js";
import * as sight from "./sight.js";

async function checkPage(browser, path, expected, screenshot) {
  const { page, load, problems } = await openPage(browser, path);
  const check = (name, action) =>
    step(name, async () => {
      // An error in the page explains more than the failure that follows from it.
      try {
        return await action();
      } finally {
        assert.ok(problems.length === 0, problems.join("\n"));
      }
    });

  await check("open", () => timed(page, "open", load));
  const data = JSON.parse(await page.locator("#data").textContent());
  const openingView = await page.locator("#profile").getAttribute("data-view");
  if (screenshot) await page.screenshot({ path: screenshot });
  if (data.diff) await check("first screen", () => sight.checkFirstScreen(page, data));
  await check("verdict", () => interactions.checkVerdict(page, data));

  for (const summary of expected.summaries) {
    const { backend, metric, phase, libraryOnly } = summary;
    const name = `summary ${JSON.stringify({ backend, metric, phase, libraryOnly })}`;
    await check(name, () => checkSummary(page, summary));
  }
  if (expected.diff) await check("diff", () => checkDiff(page, expected.diff));
  if (expected.backends) await check("backends", () => checkBackends(page, expected.backends));

  // The largest graph is the one most likely to be slow.
  const view = data.views.reduce((a, b) => (b.flame.nodes.length > a.flame.nodes.length ? b : a));
  await check("switch", () => setSwitches(page, view));
  await check("sort", () => interactions.checkSort(page, view));
  await check("zoom", () => interactions.checkZoom(page, view));
  await check("search", () => interactions.checkSearch(page, data, view));
  await check("callers", () => interactions.checkCallers(page, data, view));
  await check("zoomed search", () => sight.checkZoomedSearch(page, data, view));
  await check("typing", () => sight.checkTypingStaysPut(page));
  await check("marks", () => sight.checkPickedIsMarked(page, view));
  await check("colours", () => interactions.checkColours(page, data, view));
  await check("changes", () => interactions.checkChangeColours(page, data));
  await check("address", () => interactions.checkAddress(page, data, openingView));
  await check("link", () => sight.checkLinkAndBack(page, view));
  await check("details", () => details.checkDetails(page, data));
  await check("sizes", () => details.checkSizeView(page, data));
  await check("uncompared views", () => details.checkUncomparedView(page, data));
  await check("hostile names", () => interactions.checkHostileNames(page, data));
  await check("narrow window", () => interactions.checkNarrow(page));
}

const [path, expectedPath, screenshot] = process.argv.slice(2);
if (!expectedPath) {
  console.error("usage: node page.js PAGE.html EXPECTED.json [SCREENSHOT.png]");
  process.exit(2);
}
let browser;
try {
  const expected = JSON.parse(readFileSync(expectedPath, "utf8"));
  browser = await launch();
  await checkPage(browser, path, expected, screenshot);
  console.log("ok");
} catch (error) {
  console.error(`${path}: ${error.message}`);
  process.exitCode = 1;
} finally {
  await browser?.close();
}
