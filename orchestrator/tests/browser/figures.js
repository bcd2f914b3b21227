// Compares the page's tables with the JSON that the command line prints.

import assert from "node:assert/strict";

const SWITCHES = ["backend", "metric", "phase", "libraryOnly"];
const SCALES = {
  nanoseconds: { ns: 1, µs: 1e3, ms: 1e6, s: 1e9 },
  bytes: { bytes: 1, kB: 1e3, MB: 1e6, GB: 1e9 },
};

export function same(actual, expected, what) {
  const [shown, wanted] = [actual, expected].map((value) => JSON.stringify(value));
  assert.ok(shown === wanted, `${what}: the page has ${shown}, expected ${wanted}`);
}

/** Each matching element's function name, text and figures. */
export function read(page, selector) {
  return page.locator(selector).evaluateAll((elements) =>
    elements.map((element) => {
      const figures = Array.from(element.querySelectorAll("[data-value]"), (figure) => [
        figure.dataset.key,
        {
          value: JSON.parse(figure.dataset.value),
          percent: figure.querySelector(".percent")?.textContent,
          amount: (figure.querySelector(".amount") ?? figure).textContent,
        },
      ]);
      return {
        name: element.querySelector(".name")?.title,
        shownName: element.querySelector(".name")?.textContent,
        text: element.textContent,
        verdict: element.dataset.verdict,
        badge: element.querySelector(".badge")?.textContent,
        figures: Object.fromEntries(figures),
      };
    }),
  );
}

export async function allRows(page, table) {
  const more = page.locator(`${table} .more[aria-expanded=false]`);
  while ((await more.count()) > 0) await more.click();
  return read(page, `${table} tbody tr`);
}

export async function setSwitches(page, view) {
  const wanted = SWITCHES.map((key) => view[key] ?? null);
  for (const [at, key] of SWITCHES.entries()) {
    const options = page.locator(`[data-switch=${key}] button`);
    const settings = await options.evaluateAll((all) =>
      all.map((each) => JSON.parse(each.dataset.setting)),
    );
    if (settings.includes(wanted[at])) await options.nth(settings.indexOf(wanted[at])).click();
  }
  same(JSON.parse(await page.locator("#profile").getAttribute("data-view")), wanted, "the view");
}

/** Reads the text back into a number, so as not to repeat the page's formatting. */
export function checkAmount(figure, value, unit, what) {
  same(figure?.value, value, what);
  const [, digits, suffix] = /^(\S+) ?(.*)$/.exec(figure.amount);
  const number = Number(digits.replaceAll(",", ""));
  const isRight =
    unit in SCALES
      ? Math.abs(number * SCALES[unit][suffix] - value) <= Math.abs(value) * 0.0051 + 0.01 &&
        (Math.abs(number) < 1000 || suffix === "s")
      : Math.abs(number - value) <= 0.5 && suffix === (unit === "count" ? "" : unit);
  assert.ok(isRight, `${what}: ${value} ${unit} is shown as ${figure.amount}`);
}

export function checkPercent(text, value, total, what) {
  const isRight =
    total === 0
      ? text === "-"
      : /^-?\d+\.\d%$/.test(text) && Math.abs(parseFloat(text) - (100 * value) / total) < 0.0501;
  assert.ok(isRight, `${what}: ${value} of ${total} is shown as ${text}`);
}

/** Pairs each row with the JSON's function of that name. */
function paired(rows, functions) {
  const byName = new Map(functions.map((each) => [each.name, each]));
  assert.ok(rows.length > 0 || functions.length === 0, "the table is empty");
  return rows.map((row) => {
    const expected = byName.get(row.name);
    assert.ok(byName.delete(row.name), `${row.name} is shown twice, or is not in the JSON`);
    return [row, expected];
  });
}

export async function checkSummary(page, summary) {
  const { total, unit } = summary;
  await setSwitches(page, summary);
  const [heading] = await read(page, "#total");
  checkAmount(heading.figures.total, total, unit, "the total");

  const rows = await allRows(page, "#functions");
  for (const [{ name, figures }, expected] of paired(rows, summary.functions)) {
    for (const key of ["charged", "self", "cumulative"]) {
      // Without a library the two are equal, and one column stands for both.
      const figure = key === "charged" ? (figures.charged ?? figures.self) : figures[key];
      checkAmount(figure, expected[key], unit, `${key} of ${name}`);
      checkPercent(figure.percent, expected[key], total, `${key} of ${name}`);
    }
  }

  const [{ figures }] = await read(page, "#remainder");
  same(figures.outside?.value ?? 0, summary.outside, "outside");
  const isComplete = rows.length === summary.functions.length;
  assert.ok(isComplete || figures["left-out"], "functions are left out without a word");
}

function checkChange(row, change, { metric, unit }, what) {
  assert.ok(row, `${what} is missing`);
  for (const key of ["before", "after"])
    checkAmount(row.figures[key], change[key], unit, `${what}, ${key}`);
  same(row.verdict, change.verdict, `the verdict of ${what}`);
  const counted = ["calls", "copied_bytes"].includes(metric)
    ? { better: "fewer", worse: "more" }
    : {};
  same(
    /[a-z]+/.exec(row.badge)[0],
    counted[change.verdict] ?? change.verdict,
    `the word for ${what}`,
  );
}

export async function checkDiff(page, { comparisons }) {
  const totals = await allRows(page, "#diff-totals");
  same(totals.length, comparisons.length, "the number of comparisons");
  for (const [at, comparison] of comparisons.entries()) {
    const label = [comparison.backend, comparison.metric].filter(Boolean).join(" ");
    const choice = page.locator("#diff-totals tbody button").nth(at);
    same(await choice.textContent(), label, `comparison ${at}`);
    checkChange(totals[at], comparison.total, comparison, `the total of ${label}`);

    await choice.click();
    const [backend, metric] = JSON.parse(await page.locator("#profile").getAttribute("data-view"));
    same([backend, metric], [comparison.backend ?? backend, comparison.metric], "the graph's view");
    const rows = await allRows(page, "#diff-functions");
    const named = rows.filter((row) => row.name !== undefined);
    for (const [row, expected] of paired(named, comparison.functions)) {
      checkChange(row, expected, comparison, `${label} of ${row.name}`);
    }
    if (comparison.outside.before !== 0 || comparison.outside.after !== 0) {
      const outside = rows.find((row) => row.name === undefined);
      checkChange(outside, comparison.outside, comparison, `${label} outside the library`);
    }
  }
}

export async function checkBackends(page, { backends, total, functions }) {
  const [heading] = await read(page, "#backends-total");
  for (const key of backends)
    checkAmount(heading.figures[key], total[key], "nanoseconds", `the ${key} total`);
  for (const [row, expected] of paired(await allRows(page, "#backends-functions"), functions)) {
    for (const key of backends) {
      checkAmount(row.figures[key], expected[key], "nanoseconds", `${key} of ${row.name}`);
    }
    for (const backend of backends.slice(1)) {
      const { extra, ratio, within_noise, where } = expected.against_baseline[backend];
      const what = `${row.name} on ${backend}`;
      checkAmount(row.figures[`${backend} extra`], extra, "nanoseconds", `the extra of ${what}`);
      same(row.figures[`${backend} ratio`].value, ratio, `the ratio of ${what}`);
      const notProved = backends.length > 2 ? `${backend}: not proved` : "not proved";
      same(row.text.includes(notProved), within_noise, `whether ${what} is not proved`);
      for (const { name, helper } of within_noise ? [] : where) {
        assert.ok(row.text.includes(helper ?? name), `${what} does not name ${helper ?? name}`);
      }
    }
  }
}
