// Native against wasm, function by function.

import { bar, byId, element, figure, fill, functionName } from "./dom.js";
import { amount, signed, times } from "./format.js";
import { libraryShortener } from "./names.js";
import { showTable } from "./table.js";

/** @import { BackendRow, Backends } from "./data.js" */
/** @import { Column } from "./table.js" */

/** @type {(row: BackendRow) => string} */
function placesOf({ where }) {
  const places = where.map(
    ({ name, helper, extra }) =>
      `${name}${helper === null ? "" : ` (${helper})`} ${signed(extra, "nanoseconds").replace(" ", "\u00a0")}`,
  );
  return places.join(", ");
}

/** @type {(functions: BackendRow[]) => Column<BackendRow>[]} */
function backendColumns(functions) {
  const shorten = libraryShortener();
  const longest = functions.reduce((most, row) => Math.max(most, row.native, row.wasm), 0);
  /** @type {(key: "native" | "wasm") => Column<BackendRow>} */
  const side = (key) => ({
    key,
    title: key,
    order: (row) => row[key],
    cell: (row) => [
      figure(key, row[key], amount(row[key], "nanoseconds")),
      bar(row[key], longest, key),
    ],
  });
  return [
    {
      key: "name",
      title: "function",
      isText: true,
      order: ({ name }) => shorten(name).toLowerCase(),
      cell: ({ name }) => [functionName(name, shorten(name))],
    },
    side("native"),
    side("wasm"),
    {
      key: "extra",
      title: "extra",
      hint: "Time on wasm less time on native",
      order: ({ extra }) => extra,
      cell: ({ extra }) => [figure("extra", extra, signed(extra, "nanoseconds"))],
    },
    {
      key: "ratio",
      title: "ratio",
      order: ({ ratio }) => ratio ?? -Infinity,
      cell: ({ ratio }) => [figure("ratio", ratio, times(ratio))],
    },
    {
      key: "where",
      title: "the extra is in",
      isText: true,
      cell: (row) => [
        row.within_noise ? element("span", { class: "badge" }, "within noise") : placesOf(row),
      ],
    },
  ];
}

/** @type {(backends: Backends) => void} */
export function showBackends({ total: { native, wasm }, functions }) {
  fill(byId("backends-total"), [
    "native ",
    figure("native", native, amount(native, "nanoseconds")),
    " · wasm ",
    figure("wasm", wasm, amount(wasm, "nanoseconds")),
    native > 0 && ` (${times(wasm / native)})`,
  ]);
  showTable(byId("backends-functions"), {
    label: "Native against wasm",
    columns: backendColumns(functions),
    rows: functions,
    attributes: (row) => ({ class: row.within_noise ? "quiet" : "" }),
    sort: { key: "extra", isDescending: true },
    empty: "No function was sampled on either back end.",
  });
  byId("backends").hidden = byId("backends-link").hidden = false;
}
