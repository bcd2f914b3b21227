// Starts the page, and keeps its parts on the same view, search and selection.

import { followAddress, remember, write } from "./address.js";
import { showBackends } from "./backends.js";
import { isInView, showCalls } from "./callers.js";
import { report } from "./data.js";
import { showDiff } from "./diff.js";
import { byId, element, fill, setPressed, showCaveats } from "./dom.js";
import { FlameGraph } from "./flame.js";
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

/** @type {() => void} */
function showVerdict() {
  const [headline, ...rest] = report.verdict;
  fill(byId("title"), [report.title]);
  fill(byId("headline"), [headline]);
  fill(
    byId("verdict"),
    rest.map((sentence) => element("p", {}, sentence)),
  );
  showCaveats("caveats", leadingCaveats);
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
  /** @type {NameId[]} The functions selected so far, with the current one last. */
  let trail = [];
  const selected = () => trail.at(-1) ?? view.functions[0]?.[0] ?? null;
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
    showCalls(view, selected(), (name) => {
      select(name);
      // The button that had the focus is gone.
      byId("callers").focus();
    });
    byId("back").setAttribute("aria-disabled", String(trail.length === 0));
  }

  /** @type {(name: NameId) => void} */
  function select(name) {
    if (name !== selected()) trail.push(name);
    remember({ function: report.names[name] });
    showSelection();
  }

  /** @type {() => void} */
  function showRows() {
    showFunctions(view, query(), selected, (name) => {
      select(name);
      byId("callers").scrollIntoView({ block: "nearest" });
    });
  }

  /** @type {() => void} */
  function reset() {
    if (search.value !== "") {
      search.value = "";
      showRows();
    }
    flame.reset("");
    remember({ search: null, zoom: null });
  }

  /** @type {(chosen: View) => void} */
  function showView(chosen) {
    view = chosen;
    setSwitches(view);
    trail = trail.slice(-1).filter((name) => isInView(view, name));
    const { backend, metric, phase, libraryOnly } = view;
    byId("profile").dataset.view = JSON.stringify([backend, metric, phase, libraryOnly]);
    fill(byId("facts"), [view.facts.join(" · ")]);
    showCaveats("view-caveats", notYetSaid(view.caveats));
    flame.show(view);
    showRows();
    showSelection();
  }

  const setSwitches = showSwitches((chosen) => {
    remember({ ...viewInAddress(chosen), zoom: null });
    showView(chosen);
  });
  followAddress((address) => {
    const named = viewAt(address);
    if (!named) write(new URLSearchParams(), false);
    const name = report.names.indexOf(address.get("function") ?? "");
    trail = name < 0 ? [] : [name];
    search.value = address.get("search") ?? "";
    flame.query = query();
    flame.wantsDifferential = address.has("colour") ? address.get("colour") === "change" : null;
    showView(named ?? report.views[0]);
    // A zoom is a place in one view's graph.
    flame.zoomTo((named && flame.frames[Number(address.get("zoom"))]) ?? flame.frames[0]);
    flame.paint();
  });
  search.addEventListener("input", () => {
    remember({ search: query() || null }, false);
    flame.highlight(query(), null);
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
  if (report.diff) showDiff(report.diff);
  if (report.backends) {
    showBackends(report.backends);
    showCaveats("backends-caveats", notYetSaid(report.backends.caveats));
  }
}

start();
