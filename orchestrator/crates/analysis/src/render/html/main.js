// Starts the page, and keeps its parts on the same view, search and selection.

import { followAddress, remember, write } from "./address.js";
import { showBackends } from "./backends.js";
import { isInView, showCalls } from "./callers.js";
import { comparisonOf, functionBehind, openingView } from "./changes.js";
import { beyondView, report } from "./data.js";
import { holdsSource, showDetails } from "./details.js";
import { showComparison, showTotals } from "./diff.js";
import { byId, element, fill, setPressed, showCaveats } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { plural } from "./format.js";
import { markSelected, showFunctions } from "./functions.js";
import { showSwitches, viewAt, viewInAddress } from "./switches.js";

/** @import { Caveat, NameId, View } from "./data.js" */

/** These put the verdict itself in doubt, so they stand beside it. */
const leadingCaveats = [
  ...(report.diff?.caveats ?? []),
  ...(report.backends?.caveats ?? []).filter(({ code }) => code === "different_output"),
].filter((caveat, at, all) => all.findIndex(({ message }) => message === caveat.message) === at);

/**
 * A diff repeats a capture's caveats after the name of their side.
 * @type {(caveats: Caveat[]) => Caveat[]}
 */
const notYetSaid = (caveats) =>
  caveats.filter(({ message }) => !leadingCaveats.some((said) => said.message.endsWith(message)));

/** @type {(id: string, sentences: string[]) => void} */
function showSentences(id, sentences) {
  fill(
    byId(id),
    sentences.map((sentence) => element("p", {}, sentence)),
  );
}

/** @type {() => void} */
function showVerdict() {
  const { title, verdict, diff } = report;
  fill(byId("title"), [title]);
  fill(byId("headline"), [verdict[0]]);
  byId("holds-source").hidden = !holdsSource;
  if (!diff) {
    showSentences("verdict", verdict.slice(1));
    return showCaveats("caveats", leadingCaveats);
  }
  // A comparison says its gravest caveats, then its outcome, then its totals. Folding all that
  // follows the outcome leaves the first screen to the graph.
  const outcome = verdict.findIndex(
    (sentence) => !diff.caveats.some(({ message }) => message.startsWith(sentence)),
  );
  showSentences("verdict", verdict.slice(1, outcome + 1));
  showSentences("folded-totals", verdict.slice(outcome + 1));
  const isFolded = (/** @type {Caveat} */ caveat) => diff.caveats.includes(caveat);
  showCaveats("folded-caveats", leadingCaveats.filter(isFolded));
  showCaveats(
    "caveats",
    leadingCaveats.filter((caveat) => !isFolded(caveat)),
  );
  byId("fold").append(byId("view-caveats"));
  byId("fold").hidden = false;
}

/** @type {(view: View) => void} */
function showViewCaveats(view) {
  showCaveats("view-caveats", notYetSaid(view.caveats));
  showCaveats("backends-caveats", notYetSaid(beyondView(report.backends?.caveats ?? [], view)));
  const count = byId("fold").querySelectorAll("li").length;
  fill(byId("fold-title"), [
    "Totals",
    count > 0 && " and ",
    count > 0 && element("strong", {}, plural(count, "caveat")),
  ]);
}

/**
 * Finds the function to show until the reader picks one: what changed, or else what costs most.
 * @type {(view: View) => NameId | null}
 */
function leadingFunction(view) {
  const comparison = comparisonOf(view);
  const cause = comparison && functionBehind(comparison);
  const name = cause ? report.names.indexOf(cause.name) : -1;
  return isInView(view, name) ? name : (view.functions[0]?.[0] ?? null);
}

/** @type {(onChange: () => void) => void} */
function startTheme(onChange) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  let isDark = system.matches;
  /** @type {(wantsDark: boolean) => void} */
  function apply(wantsDark) {
    isDark = wantsDark;
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
    setPressed(byId("theme"), isDark);
    onChange();
  }
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () => apply(!isDark));
  setPressed(byId("theme"), isDark);
}

/** @type {() => FlameGraph} */
function startProfile() {
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  let view = report.views[0];
  /** @type {NameId | null} */
  let leading = null;
  /** @type {NameId[]} The functions selected so far, with the current one last. */
  let trail = [];
  const selected = () => trail.at(-1) ?? leading;
  const query = () => search.value.trim();
  const flame = new FlameGraph((name, zoom) => {
    remember({
      zoom: zoom > 0 ? String(zoom) : null,
      ...(name !== null && { function: report.names[name] }),
    });
    if (name !== null) select(name);
  });

  /** @type {() => void} */
  function showSelection() {
    markSelected(selected());
    flame.pick(trail.at(-1) ?? null);
    showDetails(view, selected());
    byId("callers").scrollTop = 0;
    showCalls(view, selected(), (name) => {
      select(name);
      // The button that had the focus is gone.
      byId("callers").focus();
    });
    byId("back").setAttribute("aria-disabled", String(trail.length === 0));
  }

  /** @type {(name: NameId) => void} */
  function select(name) {
    if (name !== trail.at(-1)) trail.push(name);
    remember({ function: report.names[name] });
    showSelection();
  }

  /** @type {(name: NameId) => void} */
  function selectAndReveal(name) {
    select(name);
    byId("callers").scrollIntoView({ block: "nearest" });
  }

  /** @type {() => void} */
  function showRows() {
    // A search shortens the table, and a page that got shorter would scroll under the reader.
    const split = byId("split");
    split.style.minHeight = query() ? `${Math.min(split.offsetHeight, 2 * innerHeight)}px` : "";
    showFunctions(view, query(), selected, selectAndReveal);
  }

  /** @type {() => void} */
  function reset() {
    if (search.value !== "") {
      search.value = "";
      showRows();
    }
    flame.reset("", null);
    remember({ search: null, zoom: null, kind: null });
  }

  /** @type {(chosen: View) => void} */
  function showView(chosen) {
    view = chosen;
    leading = leadingFunction(view);
    setSwitches(view);
    trail = trail.slice(-1).filter((name) => isInView(view, name));
    const { backend, metric, phase, libraryOnly } = view;
    byId("profile").dataset.view = JSON.stringify([backend, metric, phase, libraryOnly]);
    fill(byId("facts"), [view.facts.join(" · ")]);
    showViewCaveats(view);
    flame.show(view);
    if (report.diff) showComparison(report.diff, view, selectAndReveal);
    showRows();
    showSelection();
  }

  /** @type {(chosen: View) => void} */
  function chooseView(chosen) {
    remember({ ...viewInAddress(chosen), zoom: null });
    showView(chosen);
  }

  const setSwitches = showSwitches(chooseView);
  if (report.diff) {
    showTotals(report.diff, (chosen) => {
      chooseView(chosen);
      byId("diff").scrollIntoView();
    });
  }
  followAddress((address) => {
    const named = viewAt(address);
    if (!named) write(new URLSearchParams(), false);
    const name = report.names.indexOf(address.get("function") ?? "");
    trail = name < 0 ? [] : [name];
    search.value = address.get("search") ?? "";
    flame.query = query();
    flame.soughtKind = address.get("kind");
    flame.wantsDifferential = address.has("colour") ? address.get("colour") === "change" : null;
    const earlierZoom = flame.zoom.index;
    showView(named ?? openingView());
    // A zoom is a place in one view's graph.
    const zoom = (named && flame.frames[Number(address.get("zoom"))]) ?? flame.frames[0];
    flame.restoreZoom(zoom);
    if (zoom.parent && zoom.index !== earlierZoom)
      byId("flame").scrollIntoView({ block: "nearest" });
  });
  search.addEventListener("input", () => {
    remember({ search: query() || null }, false);
    flame.highlight(query(), flame.soughtKind);
    showRows();
  });
  byId("back").addEventListener("click", () => {
    trail.pop();
    const name = trail.at(-1);
    remember({ function: name === undefined ? null : report.names[name] });
    showSelection();
  });
  byId("reset").addEventListener("click", reset);
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey) return;
    if (event.key === "Escape") reset();
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
    search.select();
  });
  return flame;
}

/** @type {() => void} */
function start() {
  showVerdict();
  const flame = report.views.length > 0 ? startProfile() : null;
  byId("profile").hidden = flame === null;
  startTheme(() => flame?.paint());
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      // Following it would replace the view in the address.
      event.preventDefault();
      byId(link.getAttribute("href")?.slice(1) ?? "").scrollIntoView();
    });
  }
  const { backends } = report;
  if (backends) {
    // The address holds the table's sort.
    followAddress(() => showBackends(backends));
  }
}

start();
