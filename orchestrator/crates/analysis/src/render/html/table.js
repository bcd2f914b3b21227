// A sortable table that shows its first rows, and the rest when asked.

import { followAddress, remember } from "./address.js";
import { button, element, fill } from "./dom.js";
import { grouped } from "./format.js";

/** @import { Attributes, Child } from "./dom.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {string} [hint]
 * @property {boolean} [isText] Text aligns left and sorts upward first; numbers do the opposite.
 * @property {(row: Row) => number | string} [order] Without it the column does not sort.
 * @property {(row: Row) => Child[]} cell
 */

/** @typedef {{key: string, isDescending: boolean}} Sort */

/**
 * @template Row
 * @typedef {object} TableSpec
 * @property {string} label
 * @property {Column<Row>[]} columns
 * @property {Row[]} rows
 * @property {(row: Row) => Attributes} attributes
 * @property {Sort} sort The order until the reader chooses one. An unknown key keeps the rows' own.
 * @property {string} empty
 */

const FIRST_ROWS = 20;
const MORE_ROWS = 1000;

/** The reader's sorts, such as `functions-sort=-self`. A sandboxed frame has no address to ask. */
let chosenSorts = new URLSearchParams();
followAddress((restored) => (chosenSorts = restored));

/** @type {(addressKey: string, columns: {key: string}[]) => Sort | undefined} */
function chosenSort(addressKey, columns) {
  const chosen = chosenSorts.get(addressKey) ?? "";
  const key = chosen.replace(/^-/, "");
  const isKnown = columns.some((column) => column.key === key);
  return isKnown ? { key, isDescending: chosen !== key } : undefined;
}

/**
 * @template Row
 * @param {TableSpec<Row>} spec
 * @returns {Row[]}
 */
function sortedRows({ columns, rows, sort }) {
  const order = columns.find((column) => column.key === sort.key)?.order;
  if (!order) return rows;
  const sign = sort.isDescending ? -1 : 1;
  const keyed = rows.map((row) => ({ row, key: order(row) }));
  keyed.sort((a, b) => sign * (a.key < b.key ? -1 : a.key > b.key ? 1 : 0));
  return keyed.map(({ row }) => row);
}

/**
 * @template Row
 * @param {HTMLElement} host
 * @param {TableSpec<Row>} spec
 * @returns {void}
 */
export function showTable(host, spec) {
  const { columns, rows } = spec;
  const addressKey = `${host.id}-sort`;
  const sort = chosenSort(addressKey, columns) ?? { ...spec.sort };
  if (rows.length === 0) return void fill(host, [element("p", { class: "empty" }, spec.empty)]);
  let limit = FIRST_ROWS;

  /** @type {(column: Column<Row>) => Attributes} */
  const cellAttributes = ({ key, title, isText }) => ({
    // A narrow window has no room for columns, and puts this before each figure.
    "data-title": title,
    class: isText ? "text" : "number",
    "data-column": key,
  });

  /** @type {(column: Column<Row>) => HTMLElement} */
  function header(column) {
    const { key, title, hint = "", isText, order } = column;
    const sortBy = () => {
      sort.isDescending = sort.key === key ? !sort.isDescending : !isText;
      sort.key = key;
      const chosen = sort.isDescending ? `-${key}` : key;
      chosenSorts.set(addressKey, chosen);
      remember({ [addressKey]: chosen });
      refresh();
    };
    const attributes = { ...cellAttributes(column), scope: "col", title: hint };
    return element("th", attributes, order ? button({}, sortBy, title) : title);
  }

  /** @type {(row: Row) => HTMLElement} */
  function tableRow(row) {
    const cells = columns.map((each) => element("td", cellAttributes(each), ...each.cell(row)));
    return element("tr", spec.attributes(row), ...cells);
  }

  /** @type {() => void} */
  function refresh() {
    columns.forEach(({ key }, index) => {
      if (key !== sort.key) headers[index].removeAttribute("aria-sort");
      else headers[index].setAttribute("aria-sort", sort.isDescending ? "descending" : "ascending");
    });
    fill(
      body,
      sortedRows({ ...spec, sort })
        .slice(0, limit)
        .map(tableRow),
    );
    const hidden = rows.length - limit;
    more.setAttribute("aria-expanded", String(hidden <= 0));
    if (hidden <= 0) more.textContent = `Show the first ${FIRST_ROWS}`;
    else if (hidden <= MORE_ROWS) more.textContent = `Show all ${grouped(rows.length)}`;
    else more.textContent = `Show ${grouped(MORE_ROWS)} more of ${grouped(rows.length)}`;
  }

  /** @type {() => void} */
  function stackIfTooWide() {
    frame.classList.remove("stacked");
    frame.classList.toggle("stacked", frame.scrollWidth > frame.clientWidth);
  }

  const frame = element("div", { class: "scroller" });
  const headers = columns.map(header);
  const body = element("tbody");
  const more = button({ class: "more" }, () => {
    const isCollapsing = limit >= rows.length;
    limit = isCollapsing ? FIRST_ROWS : limit + MORE_ROWS;
    refresh();
    if (isCollapsing) more.scrollIntoView({ block: "nearest" });
  });
  refresh();
  const head = element("thead", {}, element("tr", {}, ...headers));
  const table = element("table", { "aria-label": spec.label }, head, body);
  fill(host, [fill(frame, [table]), rows.length > FIRST_ROWS && more]);
  // In the next frame, since stacking changes the size that is observed.
  new ResizeObserver(() => requestAnimationFrame(stackIfTooWide)).observe(frame);
}
