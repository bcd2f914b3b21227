// Opens the page of `resources` in headless Chromium, and checks that a flat series shows as one.
//
//   node plots.js PAGE.html

import assert from "node:assert/strict";

import { launch, openPage } from "./browser.js";

const browser = await launch();
try {
  const { page, load, problems } = await openPage(browser, process.argv[2]);
  await load();
  for (const figure of await page.locator("figure").all()) {
    const caption = await figure.locator("figcaption").textContent();
    const plot = await figure.locator("svg").boundingBox();
    const line = await figure.locator("polyline").boundingBox();
    assert.ok(line.width > 0.9 * plot.width, `${caption}: the line does not span the plot`);
    assert.ok(line.y > plot.y, `${caption}: the line is hidden in the plot's upper edge`);
    // PSS moves whenever another process maps the same libraries.
    if (!caption.includes("flat") || caption.includes("PSS")) continue;
    assert.ok(line.height < 0.1 * plot.height, `${caption}: the line is not level`);
    console.log(`level: ${caption}`);
  }
  assert.deepEqual(problems, []);
} finally {
  await browser.close();
}
