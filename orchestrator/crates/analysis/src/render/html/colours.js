// Frame colours: tints of the Okabe-Ito palette, light enough for dark labels in either theme.

import { report } from "./data.js";

export const LABEL_COLOUR = "#10161d";

const KNOWN_COLOURS = new Map([
  ["library", "#86c8f0"],
  ["std", "#ccd1d9"],
  ["allocation", "#f0b03f"],
  ["copy", "#f3e96b"],
  ["drop", "#dd9cc0"],
  ["hashing", "#45bd9b"],
  ["formatting", "#a5a0e6"],
  ["kernel", "#e8834a"],
  ["host", "#f6c9ad"],
  ["javascript", "#f7d98b"],
  ["glue", "#d9c3a0"],
  ["gc", "#d98f8f"],
  ["engine", "#f6c9ad"],
  ["other", "#e3ddcd"],
]);
const DEPENDENCY_COLOURS = ["#aee0c4", "#bfc77f", "#dcc8ee", "#8fb5b5"];

const UNCHANGED_RGB = [226, 229, 233];
const MORE_RGB = [238, 140, 30];
const LESS_RGB = [70, 155, 225];

const dependencyKinds = report.kinds.filter((kind) => !KNOWN_COLOURS.has(kind));

/** @type {(kind: string) => string} */
export const kindColour = (kind) =>
  KNOWN_COLOURS.get(kind) ??
  DEPENDENCY_COLOURS[Math.max(dependencyKinds.indexOf(kind), 0) % DEPENDENCY_COLOURS.length];

/**
 * Blue for less and orange for more. The square root keeps small changes visible beside the largest.
 * @type {(change: number, largest: number) => string}
 */
export function changeColour(change, largest) {
  const strength = change === 0 ? 0 : Math.max(Math.sqrt(Math.abs(change) / largest), 0.25);
  const full = change > 0 ? MORE_RGB : LESS_RGB;
  return `rgb(${UNCHANGED_RGB.map((from, at) => Math.round(from + (full[at] - from) * strength))})`;
}
