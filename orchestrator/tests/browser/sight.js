// Checks that what a reader needs is in sight, stays there, and comes back with a link.

import assert from "node:assert/strict";

import { checkPercent, read, same, setSwitches } from "./figures.js";
import { ROW_HEIGHT, picture } from "./interactions.js";

const LAPTOP = { width: 1280, height: 800 };

async function checkInSight(page, selector) {
  const { y, height } = await page.locator(selector).boundingBox();
  const isInSight = y > -1 && y + height < page.viewportSize().height + 1;
  assert.ok(isInSight, `${selector} is out of sight, from ${y} to ${y + height} px`);
}

/** Opens the current address afresh, as someone who was sent it would, with `more` added. */
async function openLink(page, more = {}) {
  const url = new URL(page.url());
  const address = { ...Object.fromEntries(new URLSearchParams(url.hash.slice(1))), ...more };
  url.hash = String(new URLSearchParams(address));
  await page.goto("about:blank");
  await page.goto(url.href);
}

export async function checkFirstScreen(page, { diff }) {
  await page.setViewportSize(LAPTOP);
  for (const selector of ["h1", "#cause", "#flame"]) await checkInSight(page, selector);

  const [backend, metric] = JSON.parse(await page.locator("#profile").getAttribute("data-view"));
  const comparison = diff.comparisons.find(
    (each) => each.metric === metric && (each.backend ?? backend) === backend,
  );
  if (!comparison) return;
  const changed = comparison.functions.filter(({ verdict }) => /better|worse/.test(verdict));
  const [cause] = await read(page, "#cause");
  if (changed.length === 0) return assert.match(cause.text, /^No function is shown/);
  const named = changed.find(({ name }) => name === cause.name);
  assert.ok(named, `${cause.name} is said to be behind the change, but did not change`);
  const size = ({ before, after }) => Math.abs(after - before);
  const larger = changed.find((row) => row.verdict === named.verdict && size(row) > size(named));
  assert.ok(!larger, `${larger?.name} changed more than ${named.name}`);
}

export async function checkZoomedSearch(page, { names }, { flame }) {
  // This frame has callees, and is only a part of the whole, so that the two shares differ.
  const start = flame.nodes.findIndex(
    ([depth, , , value], at) =>
      value > 0 && value < 0.9 * flame.total && flame.nodes[at + 1]?.[0] > depth,
  );
  if (start < 0) return;
  const [zoomDepth, , , zoomValue] = flame.nodes[start];
  const query = names[flame.nodes[start + 1][1]].toLowerCase();
  let expected = 0;
  const isInMatch = [];
  for (const [at, [depth, name, , value]] of flame.nodes.slice(start).entries()) {
    if (at > 0 && depth <= zoomDepth) break;
    const isMatch = names[name].toLowerCase().includes(query);
    if (isMatch && !isInMatch[depth - 1]) expected += value;
    isInMatch[depth] = isMatch || isInMatch[depth - 1];
  }
  await openLink(page, { zoom: start + 1, search: query });
  const [{ figures }] = await read(page, "#matched");
  same(figures.matched.value, expected, "the value that matches within a zoom");
  checkPercent(figures.matched.amount.split(" ")[0], expected, zoomValue, "its share of the zoom");
  await page.keyboard.press("Escape");
}

export async function checkTypingStaysPut(page) {
  // From here the toolbar is stuck to the top, and a shorter table would pull the page up.
  await page.locator("#functions-card").evaluate((card) => card.scrollIntoView());
  const top = async () => Math.round((await page.locator("#functions-card").boundingBox()).y);
  const before = await top();
  await page.keyboard.press("/");
  await page.keyboard.type("no such name", { delay: 20 });
  same(await top(), before, "the table's place after typing");
  await page.keyboard.press("Escape");
}

export async function checkPickedIsMarked(page, { flame, functions }) {
  const framesOf = (id) => flame.nodes.filter(([, name, , value]) => name === id && value > 0);
  const [chosen] = functions.slice(0, 10).find(([id]) => framesOf(id).length > 0) ?? [];
  if (chosen === undefined) return;
  await openLink(page, { function: "", "functions-sort": "" });
  await page.locator(`#functions tr[data-id="${chosen}"] .name`).click();
  const note = await page.locator("#picked").textContent();
  assert.ok(note.includes(`outlined in ${framesOf(chosen).length.toLocaleString("en-US")} `), note);
  const marked = await picture(page);
  // The unmarked graph is scrolled to the same rows, so that only the outline can differ.
  const scrollTop = await page.locator("#flame").evaluate((graph) => graph.scrollTop);
  await page.goBack();
  await page.locator("#flame").evaluate((graph, top) => {
    graph.scrollTop = top;
    graph.dispatchEvent(new Event("scroll"));
  }, scrollTop);
  assert.ok((await picture(page)) !== marked, "picking a function marked nothing in the graph");
}

export async function checkLinkAndBack(page, view) {
  const { nodes } = view.flame;
  if (nodes.length === 0) return;
  await setSwitches(page, view);
  const deepest = nodes.reduce((best, [depth], at) => (depth > nodes[best][0] ? at : best), 0);
  await openLink(page, { zoom: deepest + 1, colour: "kind" });
  for (const table of await page
    .locator("#functions, #diff-functions, #backends-functions")
    .all()) {
    const header = table.locator("th[data-column=name] button");
    if ((await header.count()) > 0) await header.click();
  }
  const kinds = page.locator("#legend button");
  if ((await kinds.count()) > 0) await kinds.last().click();

  const state = async () => [
    await page.locator("th[aria-sort=ascending]").allTextContents(),
    await page.locator("#functions tbody .name").first().allTextContents(),
    await page.locator("#legend [aria-pressed=true]").allTextContents(),
    await page.locator("#matched").textContent(),
  ];
  const chosen = await state();
  async function checkRestored(what) {
    same(await state(), chosen, `the sort and the highlight after ${what}`);
    const { scrollTop, clientHeight } = await page
      .locator("#flame")
      .evaluate((graph) => ({ scrollTop: graph.scrollTop, clientHeight: graph.clientHeight }));
    const top = (nodes[deepest][0] + 1) * ROW_HEIGHT - scrollTop;
    assert.ok(top >= 0 && top < clientHeight, `the zoomed frame is out of sight after ${what}`);
  }
  await openLink(page);
  await checkRestored("a link");
  await checkInSight(page, "#flame");
  await page.locator("#reset").click();
  await page.goBack();
  await checkRestored("Back");
  await page.keyboard.press("Escape");
}
