// The selected function's findings, source lines and machine code.

import { beyondView, report } from "./data.js";
import { bar, byId, caveatItem, command, element, figure, fill } from "./dom.js";
import { amount, grouped, percent, plural, shellWord } from "./format.js";

/** @import { Details, Finding, Instruction, LineColumn, MachineCode } from "./data.js" */
/** @import { NameId, SourceFile, SourceLine, View } from "./data.js" */
/** @import { Child } from "./dom.js" */

/** Whether sharing the page shares any of the user's source. */
export const holdsSource = report.details.some(({ files }) =>
  files.some(({ lines }) => lines.some(({ text }) => text !== null)),
);

/** @type {(text: string) => string} */
const withoutTabs = (text) => text.replaceAll("\t", "    ");

/** @type {(label: string, titles: string[], rows: HTMLElement[]) => HTMLElement} */
function listing(label, titles, rows) {
  const headers = titles.map((title, at) =>
    element("th", { scope: "col", class: at < titles.length - 1 ? "number" : "text" }, title),
  );
  const head = element("thead", {}, element("tr", {}, ...headers));
  const table = element("table", { "aria-label": label }, head, fill(element("tbody"), rows));
  return element("div", { class: "listing", tabindex: 0 }, table);
}

/** @type {(...children: Child[]) => HTMLElement} */
const numberCell = (...children) => element("td", { class: "number" }, ...children);

/** @type {(finding: Finding) => HTMLElement} */
function findingItem({ title, file, line, backend, shares, evidence, change }) {
  const gains = Object.entries(shares).flatMap(([shownOn, share]) =>
    share === null ? [] : [`${Math.round(100 * share)}% on ${shownOn}`],
  );
  const gain = gains.length > 0 ? `at most ${gains.join(", ")}` : "too few samples for a share";
  const place = `${file.split(/[/\\]/).at(-1)}:${line}`;
  return element(
    "li",
    {},
    element("p", {}, element("strong", {}, title), ` · ${place} · ${gain}`),
    element("p", { class: "evidence" }, `On ${backend}: ${evidence}`),
    element("p", { class: "remedy" }, change),
  );
}

/**
 * Picks the view's metric on every back end, since all metrics would leave the source no room.
 * @type {(details: Details, view: View) => (LineColumn & {index: number})[]}
 */
function lineColumns({ columns }, view) {
  const hasMetric = columns.some(({ metric }) => metric === view.metric);
  const shownMetric = hasMetric ? view.metric : columns[0]?.metric;
  return columns
    .map((column, index) => ({ ...column, index }))
    .filter(({ metric }) => metric === shownMetric);
}

/** @type {(file: SourceFile, details: Details, view: View) => HTMLElement[]} */
function sourceListing({ path, lines }, details, view) {
  const columns = lineColumns(details, view);
  const texts = lines.map(({ text }) => withoutTabs(text ?? ""));
  const indent = Math.min(...texts.map((text) => text.search(/\S/)).filter((at) => at >= 0));

  /** @type {(source: SourceLine, at: number) => HTMLElement} */
  function row({ line, values, inferred }, at) {
    const costs = columns.map(({ index, unit, value: whole }) => {
      const value = values[index];
      if (value === 0) return numberCell();
      return numberCell(figure(`line ${index}`, value, amount(value, unit)), bar(value, whole));
    });
    const hasFinding = details.findings.some((found) => found.file === path && found.line === line);
    const followsGap = at > 0 && line !== (lines[at - 1].line ?? 0) + 1;
    const classes = [hasFinding && "found", followsGap && "after-gap"].filter(Boolean);
    return element(
      "tr",
      { class: classes.join(" ") },
      ...costs,
      element("td", { class: "number quiet" }, `${inferred ? "~" : ""}${line ?? "?"}`),
      element("td", { class: "code" }, line === null ? "(no known line)" : texts[at].slice(indent)),
    );
  }

  const fromCrate = path.replace(/^.*\/(?=[^/]+\/src\/)/, "");
  const titles = columns.map(({ backend, metric }) => [backend, metric].filter(Boolean).join(" "));
  return [
    element(
      "p",
      { class: "note" },
      fromCrate || "No file is known: the profile has no debug info.",
    ),
    listing(`Lines of ${path}`, [...titles, "line", "source"], lines.map(row)),
  ];
}

/** @type {(code: MachineCode, name: string) => HTMLElement} */
function machineCodeFold({ backend, within, instructions, loops }, name) {
  const sampled = instructions.reduce((sum, { cpu_ns }) => sum + cpu_ns, 0);
  const isCounted = instructions.some(({ runs }) => runs !== null);
  const looped = new Set(loops.flatMap(({ addresses }) => addresses));

  /** @type {(instruction: Instruction) => HTMLElement} */
  function row({ address, text, line, inferred, inlined, vector, cpu_ns, runs }) {
    const loop = loops.find(({ head }) => head === address);
    const remarks = [
      loop && (loop.turns === null ? "loop" : `loop of ${plural(loop.turns, "turn")}`),
      vector && "vector",
      inlined,
    ].filter(Boolean);
    return element(
      "tr",
      { class: looped.has(address) ? "looped" : "" },
      cpu_ns === 0 ? numberCell() : numberCell(percent(cpu_ns, sampled), bar(cpu_ns, sampled)),
      isCounted && numberCell(runs === null ? "" : grouped(runs)),
      element("td", { class: "number quiet" }, line === null ? "" : (inferred ? "~" : "") + line),
      element("td", { class: "number quiet" }, address.toString(16)),
      element(
        "td",
        { class: "code" },
        element("span", { class: "instruction" }, withoutTabs(text)),
        remarks.length > 0 && element("span", { class: "quiet" }, `  ; ${remarks.join(", ")}`),
      ),
    );
  }

  const title = `Machine code on ${backend}: ${plural(instructions.length, "instruction")}`;
  const titles = ["time", ...(isCounted ? ["runs"] : []), "line", "address", "instruction"];
  const host = within !== name && element("span", { class: "where" }, `inlined into ${within}`);
  const fold = element("details", { class: "machine-code" }, element("summary", {}, title, host));
  // Thousands of rows would slow every selection, so they are built when they are first asked for.
  const unfold = () => fold.append(listing(title, titles, instructions.map(row)));
  fold.addEventListener("toggle", unfold, { once: true });
  return fold;
}

/** @type {(view: View, selected: NameId | null) => void} */
export function showDetails(view, selected) {
  if (selected === null) return void fill(byId("details"), []);
  const name = report.names[selected];
  const details = report.details.find((each) => each.name === name);
  /** @type {(missing: string) => HTMLElement} */
  const elsewhere = (missing) =>
    element(
      "p",
      { id: "lines-command", class: "note" },
      `This page does not hold its ${missing}. Run `,
      report.isForeign
        ? command(`twinprof lines FILE ${shellWord(name)}`)
        : command(`twinprof lines CAPTURE ${shellWord(name)} --asm`),
    );
  if (!details) {
    // `lines` would refuse a group such as `[std]`, and the size view's data and unrun code.
    const mayHaveLines = view.metric !== "size" && !/^\[.*\]$/.test(name);
    return void fill(byId("details"), [mayHaveLines && elsewhere("lines")]);
  }

  const { files, findings, machine_code: machineCode = [], caveats } = details;
  const lines = files.flatMap((file) => file.lines);
  const legend = [
    "Only lines with a cost are listed, each with all that it calls.",
    lines.some(({ inferred }) => inferred) && "~ marks a cost inferred from the code around it.",
    view.phase !== report.views[0].phase && "These figures are the whole run's, not this phase's.",
    !holdsSource && "The page holds no source text.",
  ];
  fill(byId("details"), [
    findings.length > 0 && element("h3", {}, "Findings"),
    element("ul", { id: "findings" }, ...findings.map(findingItem)),
    element("h3", {}, "Lines"),
    element("div", { id: "lines" }, ...files.flatMap((file) => sourceListing(file, details, view))),
    element("p", { class: "note" }, legend.filter(Boolean).join(" ")),
    ...machineCode.map((code) => machineCodeFold(code, name)),
    machineCode.length === 0 && elsewhere("machine code"),
    element("ul", { class: "caveats" }, ...beyondView(caveats, view).map(caveatItem)),
  ]);
}
