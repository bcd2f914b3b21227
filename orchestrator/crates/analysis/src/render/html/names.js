// Shortens function names as the terminal does, and matches them against a search.

import { report } from "./data.js";

/** @typedef {(name: string) => string} Shortener */

/** @type {Map<string, Shortener>} */
const shorteners = new Map();

/** @type {(name: string, crates: string[]) => string} */
function shortened(name, crates) {
  const end = name.lastIndexOf(">::");
  if (name.startsWith("<") && end > 0) {
    return name.slice(0, end).replace(/\b\w+::/g, "") + name.slice(end);
  }
  const crate = crates.find((each) => name.startsWith(`${each}::`));
  return crate === undefined ? name : name.slice(crate.length + 2);
}

/**
 * Drops the library's crate, and the paths inside `<… as …>`, where the result stays unambiguous.
 * @type {(namespace: string[]) => Shortener}
 */
export function shortener(namespace) {
  if (namespace.length === 0) return (name) => name;
  const crates = namespace.map((module) => module.split("::")[0]);
  const known = shorteners.get(crates.join());
  if (known) return known;

  const compared = [...(report.diff?.comparisons ?? []), report.backends ?? { functions: [] }];
  const others = compared.flatMap((each) => each.functions.map((row) => row.name));
  /** @type {Map<string, string | null>} The one name that shortens to each key. */
  const owners = new Map();
  for (const name of new Set([...report.names, ...others])) {
    const short = name
      .split(" | ")
      .map((alias) => shortened(alias, crates))
      .join(" | ");
    owners.set(short, owners.has(short) ? null : name);
  }
  const shorts = new Map(Array.from(owners, ([short, name]) => [name, short]));
  /** @type {Shortener} */
  const shorten = (name) => shorts.get(name) ?? name;
  shorteners.set(crates.join(), shorten);
  return shorten;
}

/**
 * For the tables that belong to no one view.
 * @type {() => Shortener}
 */
export const libraryShortener = () =>
  shortener(report.views.find((view) => view.libraryOnly)?.namespace ?? []);

/**
 * Takes the query literally, since names are full of punctuation, and finds a name as it is shown too.
 * @type {(query: string, shorten: Shortener) => (name: string) => boolean}
 */
export function matcher(query, shorten) {
  const sought = query.toLowerCase();
  return (name) => [name, shorten(name)].some((form) => form.toLowerCase().includes(sought));
}
