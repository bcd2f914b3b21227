// Builds elements. Strings only ever become text nodes, so no name can be taken for markup.

import { printable } from "./format.js";

/** @import { Caveat } from "./data.js" */
/** @typedef {Node | string | false} Child `false` stands for a part that is left out. */
/** @typedef {Record<string, string | number | boolean>} Attributes */

/** @type {(id: string) => HTMLElement} */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @type {(parent: HTMLElement, children: Child[]) => HTMLElement} */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) {
    if (child !== false) parent.append(typeof child === "string" ? printable(child) : child);
  }
  return parent;
}

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement} */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, String(value));
  return fill(made, children);
}

/** @type {(attributes: Attributes, onClick: () => void, ...children: Child[]) => HTMLElement} */
export function button(attributes, onClick, ...children) {
  const made = element("button", { type: "button", ...attributes }, ...children);
  made.addEventListener("click", onClick);
  return made;
}

/** @type {(toggle: Element, isOn: boolean) => void} */
export const setPressed = (toggle, isOn) => toggle.setAttribute("aria-pressed", String(isOn));

/**
 * A number as people read it, with the exact one beside it for scripts.
 * @type {(key: string, value: number | null, ...children: Child[]) => HTMLElement}
 */
export const figure = (key, value, ...children) =>
  element("span", { "data-key": key, "data-value": String(value) }, ...children);

/** @type {(part: number, whole: number, tone?: string) => HTMLElement} */
export function bar(part, whole, tone = "") {
  const made = element("span", { class: `bar ${tone}`, "aria-hidden": true });
  const share = whole > 0 ? Math.min(Math.max(part / whole, 0), 1) : 0;
  made.style.setProperty("--share", `${100 * share}%`);
  return made;
}

/** @type {(colour: string) => HTMLElement} */
export function swatch(colour) {
  const made = element("span", { class: "swatch", "aria-hidden": true });
  made.style.background = colour;
  return made;
}

/** @type {(name: string, shown: string, onClick?: () => void) => HTMLElement} */
export function functionName(name, shown, onClick) {
  const attributes = { class: "name", title: name };
  // Lets a long path wrap between its parts.
  const parts = shown.split(/(?<=::)/, 64);
  const children = parts.flatMap((part) => [element("wbr"), part]).slice(1);
  children.push(shown.slice(parts.join("").length));
  return onClick
    ? button(attributes, onClick, ...children)
    : element("span", attributes, ...children);
}

/** @type {(text: string) => HTMLElement} */
export const command = (text) => element("code", {}, text);

/** @type {(caveat: Caveat) => HTMLElement} */
export const caveatItem = ({ code, message }) =>
  element("li", { "data-code": code }, element("strong", {}, "Caveat"), " ", message);

/** @type {(id: string, caveats: Caveat[]) => void} */
export function showCaveats(id, caveats) {
  fill(byId(id), caveats.map(caveatItem));
}
