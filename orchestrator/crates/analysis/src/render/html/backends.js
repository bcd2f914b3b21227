// Each back end against the baseline, function by function.

import { bar, byId, element, figure, fill, functionName } from "./dom.js";
import { amount, signed, times } from "./format.js";
import { libraryShortener } from "./names.js";
import { showTable } from "./table.js";

/** @import { BackendRow, Backends, Extra } from "./data.js" */
/** @import { Column } from "./table.js" */

/** @type {(extra: Extra) => string} */
function placesOf({ where }) {
  const places = where.map(
    ({ name, helper, extra }) =>
      `${name}${helper === null ? "" : ` (${helper})`} ${signed(extra, "nanoseconds").replace(" ", "\u00a0")}`,
  );
  return places.join(", ");
}

/** @type {(backends: Backends, backend: string) => Column<BackendRow>[]} */
function extraColumns({ backends }, backend) {
  const prefix = backends.length > 2 ? `${backend} ` : "";
  /** @type {(row: BackendRow) => Extra} */
  const of = (row) => row.against_baseline[backend];
  const [extra, ratio] = [`${backend} extra`, `${backend} ratio`];
  return [
    {
      key: extra,
      title: `${prefix}extra`,
      hint: `Time on ${backend} less time on ${backends[0]}`,
      order: (row) => of(row).extra,
      cell: (row) => [figure(extra, of(row).extra, signed(of(row).extra, "nanoseconds"))],
    },
    {
      key: ratio,
      title: `${prefix}ratio`,
      order: (row) => of(row).ratio ?? -Infinity,
      cell: (row) => [figure(ratio, of(row).ratio, times(of(row).ratio))],
    },
  ];
}

/** @type {(row: BackendRow) => HTMLElement[]} */
function explanations(row) {
  const extras = Object.entries(row.against_baseline);
  return extras.map(([backend, extra]) =>
    element(
      "div",
      {},
      extras.length > 1 && `${backend}: `,
      extra.why !== null && element("b", { title: extra.remedy ?? "" }, `${extra.why}: `),
      extra.within_noise ? element("span", { class: "badge" }, "not proved") : placesOf(extra),
    ),
  );
}

/** @type {(all: Backends) => Column<BackendRow>[]} */
function backendColumns(all) {
  const { backends, functions } = all;
  const shorten = libraryShortener();
  const longest = functions.reduce(
    (most, row) => Math.max(most, ...backends.map((key) => row[key])),
    0,
  );
  /** @type {(key: string, at: number) => Column<BackendRow>} */
  const time = (key, at) => ({
    key,
    title: key,
    order: (row) => row[key],
    cell: (row) => [
      figure(key, row[key], amount(row[key], "nanoseconds")),
      bar(row[key], longest, `backend-${at}`),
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
    ...backends.map(time),
    ...backends.slice(1).flatMap((backend) => extraColumns(all, backend)),
    { key: "where", title: "why", isText: true, cell: explanations },
  ];
}

/** @type {(all: Backends) => void} */
export function showBackends(all) {
  const { backends, total, functions } = all;
  const [baseline, ...others] = backends;
  const title = `${baseline[0].toUpperCase()}${baseline.slice(1)} against ${others.join(" and ")}`;
  fill(byId("backends-title"), [title]);
  fill(
    byId("backends-total"),
    backends.flatMap((backend, at) => [
      `${at === 0 ? "CPU time:" : " ·"} ${backend} `,
      figure(backend, total[backend], amount(total[backend], "nanoseconds")),
      at > 0 && ` (${times(total[backend] / total[baseline])})`,
    ]),
  );
  /** @type {(row: BackendRow) => boolean} */
  const isProved = (row) => others.some((backend) => !row.against_baseline[backend].within_noise);
  showTable(byId("backends-functions"), {
    label: title,
    columns: backendColumns(all),
    rows: functions,
    attributes: (row) => ({ class: isProved(row) ? "" : "quiet" }),
    // The rows arrive sorted by their greatest extra, which is a column only where there is one.
    sort: { key: others.length === 1 ? `${others[0]} extra` : "", isDescending: true },
    empty: "No function was sampled on any back end.",
  });
  byId("backends").hidden = byId("backends-link").hidden = false;
}
