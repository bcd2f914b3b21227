// Uses the page as a reader would. What should happen is worked out from the page's own data.

import assert from "node:assert/strict";

import { timed } from "./browser.js";
import { allRows, checkPercent, read, same, setSwitches } from "./figures.js";

export const ROW_HEIGHT = 20;

export const asShown = (text) => text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");
export const picture = (page) =>
  page.locator("#flame-canvas").evaluate((canvas) => canvas.toDataURL());

export async function checkVerdict(page, data) {
  same(await page.locator("h1").textContent(), asShown(data.verdict[0]), "the headline");
  // The caveats that are sought below are the first view's, and a comparison folds them.
  await setSwitches(page, data.views[0]);
  if (data.diff) await page.locator("#fold-title").click();
  const shown = await page.locator(".caveats li:visible").allTextContents();
  for (const { message } of [data.views[0], data.diff, data.backends].flatMap(
    (each) => each?.caveats ?? [],
  )) {
    // A back end's name is left out where the view is that back end's.
    const own = data.views[0].caveats.find((each) => message.endsWith(each.message));
    assert.ok(
      shown.some((text) => text.includes(asShown(own?.message ?? message))),
      `no caveat says: ${message}`,
    );
  }
  const below = await page.locator("#details .caveats li, #backends-caveats li").allTextContents();
  for (const { message } of data.views[0].caveats) {
    assert.ok(!below.some((text) => text.endsWith(asShown(message))), `twice: ${message}`);
  }
  if (data.diff) await page.locator("#fold-title").click();
}

export async function checkSort(page, view) {
  if (view.functions.length === 0) return;
  await allRows(page, "#functions");
  const header = page.locator("#functions th[data-column=cumulative]");
  const rising = view.functions.map((row) => row[3]).sort((a, b) => a - b);
  const orders = { descending: [...rising].reverse(), ascending: rising };
  for (const [direction, values] of Object.entries(orders)) {
    await timed(page, `sort ${direction}`, () => header.locator("button").click());
    same(await header.getAttribute("aria-sort"), direction, "aria-sort");
    const rows = await allRows(page, "#functions");
    same(
      rows.map((row) => row.figures.cumulative.value),
      values,
      `the ${direction} order`,
    );
  }
  await header.locator("button").click();
}

export async function checkZoom(page, { flame }) {
  if (flame.pruned) {
    const note = await page.locator("#flame-note").textContent();
    assert.ok(note.includes(flame.pruned), "what was pruned is not stated");
  }
  // The page numbers frames from 1, after the one that stands for the whole.
  const frames = flame.nodes.map(([depth, , , value], at) => ({ depth, value, index: at + 1 }));
  const roots = frames.filter(({ depth, value }) => depth === 0 && value > 0);
  if (roots.length === 0) return;
  const sum = (some) => some.reduce((total, { value }) => total + value, 0);
  const widest = roots.reduce((a, b) => (b.value > a.value ? b : a));
  const middle = sum(roots.slice(0, roots.indexOf(widest))) + widest.value / 2;
  const zoom = async () => Number(await page.locator("#flame").getAttribute("data-zoom"));

  const canvas = page.locator("#flame-canvas");
  const { width } = await canvas.boundingBox();
  const position = { x: (width * middle) / Math.max(flame.total, sum(roots)), y: 1.5 * ROW_HEIGHT };
  const whole = await picture(page);
  await timed(page, "zoom by click", () => canvas.click({ position }));
  same(await zoom(), widest.index, "the zoom after a click");
  await page.mouse.move(0, 0);
  assert.ok((await picture(page)) !== whole, "zooming did not repaint the graph");
  await page.locator("#reset").click();
  same(await zoom(), 0, "the zoom after Reset");

  await page.locator("#flame").press("ArrowDown");
  await timed(page, "zoom by keyboard", () => page.keyboard.press("Enter"));
  same(await zoom(), widest.index, "the zoom after Down and Enter");
  await page.keyboard.press("Backspace");
  same(await zoom(), 0, "the zoom after Backspace");
  for (const key of ["ArrowDown", "Enter", "Escape"]) await page.keyboard.press(key);
  same(await zoom(), 0, "the zoom after Escape");
}

export async function checkSearch(page, { names }, { flame, functions }) {
  const words = functions.map(([name]) => names[name].match(/\w{3,}/g)?.at(-1));
  const query = words.find(Boolean)?.toLowerCase() ?? "main";
  const isMatch = (name) => names[name].toLowerCase().includes(query);
  let expected = 0;
  const isInMatch = [];
  for (const [depth, name, , value] of flame.nodes) {
    if (isMatch(name) && !isInMatch[depth - 1]) expected += value;
    isInMatch[depth] = isMatch(name) || isInMatch[depth - 1];
  }

  await page.keyboard.press("/");
  await timed(page, "search", () => page.keyboard.insertText(query));
  same(await page.locator("#search").inputValue(), query, "the search after /");
  const [{ figures }] = await read(page, "#matched");
  same(figures.matched?.value, expected, `the value that matches ${query}`);
  checkPercent(figures.matched.amount.split(" ")[0], expected, flame.total, "the matched share");
  const rows = await allRows(page, "#functions");
  const matching = functions.map(([name]) => name).filter(isMatch);
  same(
    rows.map((row) => row.name).sort(),
    matching.map((name) => names[name]).sort(),
    "the rows found",
  );

  await page.keyboard.press("Escape");
  same(await page.locator("#matched").textContent(), "", "the matched share after Escape");
}

export async function checkCallers(page, { names }, { functions, calls, metric }) {
  if (functions.length === 0 || metric === "size") return;
  const isCalled = ([name]) => calls.some(([caller, callee]) => callee === name && caller !== name);
  const [chosen] = functions.find(isCalled) ?? functions[0];

  async function checkPanel(selected) {
    same((await read(page, "#selected"))[0].name, names[selected], "the selected function");
    for (const [list, near, far] of [
      ["#called-by", 1, 0],
      ["#callees", 0, 1],
    ]) {
      const shown = (await read(page, `${list} li`)).map((row) => [
        row.name,
        row.figures.call.value,
      ]);
      const edges = calls.filter((call) => call[near] === selected);
      same(
        shown,
        edges.map((call) => [names[call[far]], call[2]]),
        `${list} of ${names[selected]}`,
      );
    }
  }

  await allRows(page, "#functions");
  await page.locator(`#functions tr[data-id="${chosen}"] .name`).click();
  await checkPanel(chosen);
  const callers = calls.filter(([, callee]) => callee === chosen).map(([caller]) => caller);
  const at = callers.findIndex((caller) => caller !== chosen);
  if (at < 0) return;
  await page.locator("#called-by .name").nth(at).click();
  await checkPanel(callers[at]);
  await page.locator("#back").click();
  await checkPanel(chosen);
}

export async function checkColours(page, { diff, views }, { backend, metric, phase }) {
  const background = () =>
    page.evaluate(() => window.getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.locator("#theme").click();
  assert.ok((await background()) !== light, "the theme did not change");
  await page.locator("#theme").click();

  const toggle = page.locator("#differential");
  const isOfView = (each) => each.metric === metric && each.backend === backend;
  const isCompared = phase === views[0].phase && (diff?.comparisons.some(isOfView) ?? false);
  same(await toggle.isVisible(), isCompared, "colouring by change is offered");
  if (!isCompared) return;
  const first = await picture(page);
  await toggle.click();
  assert.ok((await picture(page)) !== first, "changing the colours did not repaint the graph");
}

/** Reads each top frame's pixels: orange for worse in the table, blue for better, and else grey. */
export async function checkChangeColours(page, { diff, views, names }) {
  const seen = new Set();
  for (const comparison of diff?.comparisons ?? []) {
    const view = views.find(
      ({ backend, metric }) => backend === comparison.backend && metric === comparison.metric,
    );
    if (!view) continue;
    await setSwitches(page, view);
    const title = await page.locator("#diff-title").textContent();
    assert.ok(title.includes(`${comparison.metric}:`), `the table did not follow: ${title}`);
    const toggle = page.locator("#differential");
    if ((await toggle.getAttribute("aria-pressed")) === "false") await toggle.click();
    await page.mouse.move(0, 0);
    const left = [0];
    for (const [depth, name, , value] of view.flame.nodes) {
      const start = left[depth];
      [left[depth], left[depth + 1]] = [start + value, start];
      if (depth > 8 || value < view.flame.total / 50) continue;
      const place = [(start + value / 2) / view.flame.total, (depth + 1) * ROW_HEIGHT + 1];
      const [red, , blue] = await page.locator("#flame-canvas").evaluate((canvas, [share, y]) => {
        return [...canvas.getContext("2d").getImageData(share * canvas.width, y, 1, 1).data];
      }, place);
      const shown = red - blue > 25 ? "worse" : blue - red > 25 ? "better" : "grey";
      const verdict = comparison.functions.find((row) => row.name === names[name])?.verdict;
      const expected = ["worse", "better"].includes(verdict) ? verdict : "grey";
      same(shown, expected, `the colour of ${names[name]} in ${comparison.metric}`);
      seen.add(shown);
    }
  }
  console.log(`colours seen: ${[...seen].sort().join(" ")}`);
}

export async function checkAddress(page, { views }, openingView) {
  const state = async () => [
    await page.locator("#profile").getAttribute("data-view"),
    await page.locator("#flame").getAttribute("data-zoom"),
    await page.locator("#search").inputValue(),
    await page.locator("#calls").textContent(),
  ];
  const url = page.url().split("#")[0];
  await page.goto(`${url}#backend=gone&zoom=1`);
  await page.reload();
  const first = [openingView, "0"];
  same((await state()).slice(0, 2), first, "the view for an address that names none");

  await setSwitches(page, views.at(-1));
  const switched = await state();
  for (const key of ["ArrowDown", "Enter"]) await page.locator("#flame").press(key);
  await page.locator("#search").fill("a & #b");
  const zoomed = await state();
  await page.locator("nav a").first().click();
  await page.reload();
  same(await state(), zoomed, "the page after a reload");
  if (zoomed[1] !== switched[1]) {
    await page.goBack();
    same(await state(), switched, "the page after Back");
  }
  await page.keyboard.press("Escape");
}

export async function checkHostileNames(page, { names, views }) {
  // A path may be shortened, so only the other names are compared letter for letter in the table.
  const isPath = (name) => name.includes("::");
  const isHostile = (name) => /[<>&"'`\p{Cc}]|^__proto__$|^constructor$/u.test(name);
  const hostile = [...names.keys()].filter((id) => isHostile(names[id]));
  hostile.sort((a, b) => isPath(names[a]) - isPath(names[b]));
  let checked = 0;
  for (const id of hostile) {
    const view = views.find(({ functions }) => functions.some(([name]) => name === id));
    if (!view) continue;
    await setSwitches(page, view);
    await page.locator("#search").fill(names[id].split(/\p{Cc}/u)[0]);
    await allRows(page, "#functions");
    const link = page.locator(`#functions tr[data-id="${id}"] .name`);
    if (!isPath(names[id]))
      same(await link.textContent(), asShown(names[id]), "a name in the table");
    await link.click();
    same(
      (await read(page, "#selected"))[0].shownName,
      asShown(names[id]),
      "a name among the callers",
    );
    if (++checked === 8) break;
  }
  console.log(`hostile names: ${checked} checked`);
  same(
    await page.locator("img, svg, iframe, object, .name :not(wbr)").count(),
    0,
    "injected elements",
  );
  same(await page.locator("script").count(), 2, "the number of scripts");
  await page.keyboard.press("Escape");
}

export async function checkNarrow(page) {
  for (const width of [760, 380]) {
    await page.setViewportSize({ width, height: 800 });
    const nothingIsCutOff = () =>
      [document.documentElement, ...document.querySelectorAll(".scroller, .card")].every(
        (each) => each.scrollWidth <= each.clientWidth,
      );
    await page.waitForFunction(nothingIsCutOff, null, { timeout: 20_000 });
  }
}
