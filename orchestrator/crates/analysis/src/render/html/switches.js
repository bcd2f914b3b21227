// The switches that choose a view. Not every combination of them exists.

import { openingView } from "./changes.js";
import { report } from "./data.js";
import { button, byId, element, fill, setPressed } from "./dom.js";

/** @import { View } from "./data.js" */
/** @typedef {"backend" | "metric" | "phase" | "libraryOnly"} SwitchKey */
/** @typedef {View[SwitchKey]} Setting */

/**
 * In order of importance: a later switch gives way before an earlier one.
 * @type {{key: SwitchKey, title: string, label: (setting: Setting) => string}[]}
 */
const SWITCHES = [
  { key: "backend", title: "Back end", label: (backend) => String(backend ?? "unknown") },
  { key: "metric", title: "Metric", label: String },
  { key: "phase", title: "Phase", label: (phase) => String(phase ?? "whole run") },
  { key: "libraryOnly", title: "Frames", label: (isOnly) => (isOnly ? "library only" : "all") },
];

/** @type {(from: View, key: SwitchKey, setting: Setting) => View} */
function nearestView(from, key, setting) {
  /** @type {(view: View) => number} */
  const likeness = (view) =>
    SWITCHES.reduce((sum, each) => 2 * sum + Number(view[each.key] === from[each.key]), 0);
  const candidates = report.views.filter((view) => view[key] === setting);
  return candidates.reduce((best, view) => (likeness(view) > likeness(best) ? view : best));
}

/** @type {(view: View) => Record<string, string | null>} */
export const viewInAddress = ({ backend, metric, phase, libraryOnly }) => ({
  backend,
  metric,
  phase,
  frames: libraryOnly ? "library" : "all",
});

/**
 * A key that the address lacks is as in the opening view. Undefined if the page has no such view.
 * @type {(address: URLSearchParams) => View | undefined}
 */
export function viewAt(address) {
  const opening = viewInAddress(openingView());
  return report.views.find((view) =>
    Object.entries(viewInAddress(view)).every(
      ([key, setting]) => setting === (address.get(key) ?? opening[key]),
    ),
  );
}

/**
 * Builds the switches once, so that they keep the focus. Returns what sets them to a view.
 * @type {(onChoose: (view: View) => void) => (view: View) => void}
 */
export function showSwitches(onChoose) {
  let current = report.views[0];
  /** @type {{key: SwitchKey, setting: Setting, control: HTMLElement}[]} */
  const options = [];

  /** @type {(view: View) => void} */
  function change(view) {
    current = view;
    for (const { key, setting, control } of options) {
      const target = nearestView(view, key, setting);
      const moved = SWITCHES.filter(
        (each) => each.key !== key && target[each.key] !== view[each.key],
      );
      const effects = moved.map(
        (each) => `${each.title.toLowerCase()} to ${each.label(target[each.key])}`,
      );
      setPressed(control, view[key] === setting);
      control.classList.toggle("elsewhere", moved.length > 0);
      control.title = moved.length > 0 ? `Also sets ${effects.join(" and ")}` : "";
    }
  }

  const groups = SWITCHES.map(({ key, title, label }) => {
    const settings = [...new Set(report.views.map((view) => view[key]))];
    if (settings.length < 2) return false;
    const controls = settings.map((setting) => {
      const choose = () => onChoose(nearestView(current, key, setting));
      const control = button({ "data-setting": JSON.stringify(setting) }, choose, label(setting));
      options.push({ key, setting, control });
      return control;
    });
    const attributes = { class: "switch", role: "group", "aria-label": title, "data-switch": key };
    return element("div", attributes, element("span", {}, title), element("div", {}, ...controls));
  });
  fill(byId("switches"), groups);
  return change;
}
