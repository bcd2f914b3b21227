// The workload of the package beside it: twinprof record v8 -w search

const SYLLABLES = ["ka", "lo", "mi", "ne", "su", "Ta", "ri", "po", "ve", "Zu", "ba", "do"];

/**
 * @typedef {object} Helpers
 * @property {<T>(prepare: () => T) => T} setup
 * @property {<T>(name: string, work: () => T) => T} phase
 * @property {(usual: number) => number} size
 */

/**
 * @param {any} pkg The package's exports.
 * @param {Helpers} helpers
 */
export default (pkg, { setup, phase, size }) => {
  const documents = setup(() => makeDocuments(size(5000)));
  const index = new pkg.Index();
  phase("index", () => documents.forEach((text) => index.add(text)));

  let hits = 0;
  const listener = { found: () => hits++ };
  phase("search", () =>
    SYLLABLES.forEach((prefix) => index.search(prefix.toLowerCase(), listener)),
  );
  index.free();
  return hits;
};

/** @param {number} count */
function makeDocuments(count) {
  let seed = 1;
  const syllable = () => SYLLABLES[(seed = (seed * 48271) % 0x7fffffff) % SYLLABLES.length];
  const word = () => syllable() + syllable() + syllable();
  return Array.from({ length: count }, () => Array.from({ length: 150 }, word).join(" "));
}
