// Spells numbers as the terminal does. A count is never shown as a time.

const GROUPED = new Intl.NumberFormat("en-US");

/** @type {Map<string, [size: number, name: string][]>} The largest first. */
const SCALES = new Map([
  [
    "nanoseconds",
    [
      [1e9, "s"],
      [1e6, "ms"],
      [1e3, "µs"],
    ],
  ],
  [
    "bytes",
    [
      [1e9, "GB"],
      [1e6, "MB"],
      [1e3, "kB"],
    ],
  ],
]);

/** @type {(value: number) => string} */
export const grouped = (value) => GROUPED.format(Math.round(value) || 0);

/** @type {(count: number, noun: string) => string} */
export const plural = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(value: number) => string} */
function threeDigits(value) {
  const size = Math.abs(value);
  return value.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

/** @type {(value: number, unit: string) => string} */
export function amount(value, unit) {
  if (unit === "count") return grouped(value);
  const scale = SCALES.get(unit)?.find(([size]) => Math.abs(value) >= size * 0.9995);
  if (scale) return `${threeDigits(value / scale[0])} ${scale[1]}`;
  if (unit !== "nanoseconds") return `${grouped(value)} ${unit}`;
  return value === 0 ? "0 ms" : `${threeDigits(value)} ns`;
}

/** @type {(value: number, unit: string) => string} */
export const signed = (value, unit) => (value > 0 ? "+" : "") + amount(value, unit);

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) =>
  whole === 0 ? "-" : `${((100 * part) / whole).toFixed(1)}%`;

/** @type {(ratio: number | null) => string} */
export const times = (ratio) => (ratio === null ? "-" : `${ratio.toFixed(ratio < 2 ? 2 : 1)}×`);

/** @type {(before: number, after: number) => string} */
export function relativeChange(before, after) {
  if (before === after) return "0%";
  if (before === 0) return "new";
  const size = Math.abs((100 * (after - before)) / before);
  const sign = after > before ? "+" : "-";
  return size < 0.01 ? `${sign}<0.01%` : `${sign}${size.toFixed(size < 2 ? 2 : 1)}%`;
}

/**
 * Quotes a name so that a command with it can be pasted into a shell.
 * @type {(text: string) => string}
 */
export const shellWord = (text) =>
  /^[\w:.]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/**
 * Control characters are invisible, and the directional ones would reorder the text around them.
 * @type {(text: string) => string}
 */
export const printable = (text) => text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");
