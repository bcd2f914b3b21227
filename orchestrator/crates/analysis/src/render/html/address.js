// Keeps what the page shows in its address, so that a reload, a shared link and Back all find it.

/** @typedef {Record<string, string | null>} Changes Null takes a key out. */

let isRestoring = false;

/** @type {() => URLSearchParams} */
export const address = () => new URLSearchParams(location.hash.slice(1));

/**
 * Back undoes a step, but not each letter of a search.
 * @type {(changes: Changes, isStep?: boolean) => void}
 */
export function remember(changes, isStep = true) {
  if (isRestoring) return;
  const next = address();
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) next.delete(key);
    else next.set(key, value);
  }
  if (String(next) !== String(address())) write(next, isStep);
}

/** @type {(next: URLSearchParams, isStep: boolean) => void} */
export function write(next, isStep) {
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", `#${next}`);
  } catch {
    // Browsers limit how often this may happen, and a sandboxed frame forbids it.
  }
}

/**
 * Calls `restore` now, and whenever the reader changes the address.
 * @type {(restore: (from: URLSearchParams) => void) => void}
 */
export function followAddress(restore) {
  const follow = () => {
    isRestoring = true;
    try {
      restore(address());
    } finally {
      isRestoring = false;
    }
  };
  addEventListener("popstate", follow);
  follow();
}
