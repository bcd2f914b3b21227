// Checks what the page says of a selected function, and that it owns up to what it lacks.

import assert from "node:assert/strict";

import { allRows, checkAmount, read, same, setSwitches } from "./figures.js";
import { asShown } from "./interactions.js";

/** Selects a function through the address, since the table may not list it. */
async function select(page, name) {
  await page.evaluate((selected) => {
    const address = new URLSearchParams(window.location.hash.slice(1));
    address.set("function", selected);
    window.location.hash = String(address);
  }, name);
  await page.waitForFunction(
    (selected) => document.querySelector("#selected .name")?.title === selected,
    name,
  );
}

const squeezed = (text) => asShown(text.replace(/\s+/g, " ").trim());
const textsOf = async (locator) => (await locator.allTextContents()).map(squeezed);

async function checkFunction(page, { name, columns, files, findings, machine_code = [] }, view) {
  await select(page, name);
  const lines = files.flatMap((file) => file.lines);
  same(
    await textsOf(page.locator("#lines .code")),
    lines.map(({ line, text }) => (line === null ? "(no known line)" : squeezed(text ?? ""))),
    `the source of ${name}`,
  );
  const rows = await read(page, "#lines tbody tr");
  for (const [index, { metric, unit }] of columns.entries()) {
    for (const [at, { line, values }] of lines.entries()) {
      if (metric !== view.metric || values[index] === 0) continue;
      checkAmount(rows[at].figures[`line ${index}`], values[index], unit, `${name}, line ${line}`);
    }
  }
  same(
    await textsOf(page.locator("#findings .remedy")),
    findings.map(({ change }) => squeezed(change)),
    `the findings of ${name}`,
  );
  for (const [at, { instructions }] of machine_code.entries()) {
    const fold = page.locator(".machine-code").nth(at);
    await fold.locator("summary").click();
    await fold.locator("table").waitFor();
    same(
      await textsOf(fold.locator(".instruction")),
      instructions.map(({ text }) => squeezed(text)),
      `the machine code of ${name}`,
    );
  }
}

export async function checkDetails(page, { details, names, views }) {
  const lines = details.flatMap(({ files }) => files.flatMap((file) => file.lines));
  const holdsSource = lines.some(({ text }) => text !== null);
  const notice = page.getByText("--no-source").first();
  same(await notice.isVisible(), holdsSource, "the notice that the page holds source");

  const [view] = views;
  await setSwitches(page, view);
  const listed = view.functions.map(([name]) => names[name]);
  const detailed = details.filter(({ name }) => listed.includes(name));
  const advised = detailed.filter(({ findings }) => findings.length > 0);
  const chosen = new Set([...detailed.slice(0, 2), ...advised.slice(0, 1)]);
  for (const each of chosen) await checkFunction(page, each, view);
  console.log(`details: ${chosen.size} checked`);

  const isGroup = (name) => name.startsWith("[");
  const bare = listed.find((name) => !isGroup(name) && !details.some((each) => each.name === name));
  if (bare === undefined) return;
  await select(page, bare);
  assert.match(await page.locator("#lines-command").textContent(), /Run twinprof lines /);
}

export async function checkSizeView(page, { views }) {
  const view = views.find(({ metric, functions }) => metric === "size" && functions.length > 0);
  if (!view) return;
  await setSwitches(page, view);
  const text = await page.locator("#calls").textContent();
  assert.match(text, /no call data.*twinprof size --why \S/);
  assert.doesNotMatch(text, /Called by/);
}

/** Another phase's graph must not stand beside the whole run's changes. */
export async function checkUncomparedView(page, { diff, views }) {
  const view = views.find(({ phase }) => phase !== views[0].phase);
  if (!diff || !view) return;
  await setSwitches(page, view);
  same(await allRows(page, "#diff-functions"), [], "the changes in a phase");
  assert.match(await page.locator("#cause").textContent(), /phase was not compared/);
}
