// The flame graph's state, and how the pointer and the keyboard change it.

import { remember } from "./address.js";
import { changesIn, provedDifference } from "./changes.js";
import { changeColour, kindColour } from "./colours.js";
import { report } from "./data.js";
import { byId, setPressed } from "./dom.js";
import { ROW_HEIGHT, edgesOf, paintFlame } from "./flame-paint.js";
import { showChangeLegend, showFlameNote, showFrameStatus } from "./flame-text.js";
import { showKindLegend, showMatched, showPicked } from "./flame-text.js";
import { framesAround, layOut, matchedValue, neighbour, rowCount } from "./flame-tree.js";
import { matcher, shortener } from "./names.js";

/** @import { Changes } from "./changes.js" */
/** @import { NameId, View } from "./data.js" */
/** @import { Frame } from "./flame-tree.js" */

const SHORT_ROWS = 14;
/** This many callers stay in sight above a restored zoom. */
const CALLER_ROWS = 3;

export class FlameGraph {
  viewport = byId("flame");
  canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
  view = report.views[0];
  frames = layOut({ nodes: [], total: 0, pruned: null });
  shown = this.frames;
  zoom = this.frames[0];
  /** @type {Frame | null} */
  cursor = null;
  query = "";
  /** @type {string | null} */
  soughtKind = null;
  /** @type {NameId | null} The function whose frames are outlined. */
  picked = null;
  /** @type {((frame: Frame) => boolean) | null} */
  isMatch = null;
  /** @type {boolean | null} Left open, it is on where something changed. */
  wantsDifferential = null;
  /** @type {Changes | null} */
  changes = null;
  largestChange = 0;

  /** @param {(name: NameId | null, zoom: number) => void} onSelect */
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.canvas.addEventListener("pointermove", (event) => this.point(this.frameAt(event)));
    this.canvas.addEventListener("pointerleave", () => this.point(null));
    this.canvas.addEventListener("click", (event) => this.choose(this.frameAt(event)));
    this.viewport.addEventListener("keydown", (event) => this.press(event));
    this.viewport.addEventListener("scroll", () => this.paint());
    new ResizeObserver(() => this.paint()).observe(this.viewport);
    byId("taller").addEventListener("click", () => {
      setPressed(byId("taller"), this.viewport.classList.toggle("taller"));
    });
    byId("differential").addEventListener("click", () => {
      this.wantsDifferential = !this.isDifferential;
      remember({ colour: this.wantsDifferential ? "change" : "kind", kind: null });
      this.explain();
      this.highlight(this.query, null);
    });
  }

  /** @returns {boolean} */
  get isDifferential() {
    return this.changes !== null && (this.wantsDifferential ?? this.largestChange > 0);
  }

  /**
   * @param {Frame} frame
   * @returns {number}
   */
  changeOf(frame) {
    return provedDifference(this.changes?.(frame.name));
  }

  /** @param {Frame} frame */
  describe(frame) {
    showFrameStatus(this.view, frame, this.changes?.(frame.name));
  }

  /** @param {View} view */
  show(view) {
    this.view = view;
    this.frames = layOut(view.flame);
    this.changes = changesIn(view);
    this.largestChange = this.frames.reduce(
      (most, each) => Math.max(most, Math.abs(this.changeOf(each))),
      0,
    );
    const rows = rowCount(this.frames);
    this.viewport.style.setProperty("--height", `${rows * ROW_HEIGHT}px`);
    this.viewport.style.setProperty("--short", `${SHORT_ROWS * ROW_HEIGHT}px`);
    byId("taller").hidden = rows <= SHORT_ROWS;
    this.explain();
    this.reset(this.query, this.soughtKind);
  }

  /**
   * @param {string} query
   * @param {string | null} kind
   */
  reset(query, kind) {
    this.cursor = null;
    this.viewport.scrollTop = 0;
    this.zoomTo(this.frames[0]);
    this.highlight(query, kind);
  }

  /** @returns {void} */
  explain() {
    byId("differential").hidden = this.changes === null;
    setPressed(byId("differential"), this.isDifferential);
    showFlameNote(this.view, this.isDifferential);
    if (this.isDifferential) return showChangeLegend(this.view, this.largestChange);
    showKindLegend(this.frames, (kind) => {
      this.highlight(this.query, kind === this.soughtKind ? null : kind);
      remember({ kind: this.soughtKind });
    });
  }

  /**
   * @param {string} query
   * @param {string | null} soughtKind
   */
  highlight(query, soughtKind) {
    this.query = query;
    this.soughtKind = soughtKind;
    const entries = [...byId("legend").querySelectorAll("button")];
    // A kind that this view's legend lacks could not be turned off, so it highlights nothing here.
    const kind = entries.some((entry) => entry.dataset.kind === soughtKind) ? soughtKind : null;
    for (const entry of entries) setPressed(entry, entry.dataset.kind === kind);
    const matches = query ? report.names.map(matcher(query, shortener(this.view.namespace))) : null;
    /** @type {(frame: Frame) => boolean} */
    const isMatch = (frame) =>
      frame.name !== null &&
      // The callers above a zoom are only context: most of their cost is not on show.
      frame.row >= this.zoom.row &&
      (matches?.[frame.name] ?? true) &&
      (kind ?? frame.kind) === frame.kind;
    this.isMatch = query || kind !== null ? isMatch : null;
    this.describeMarks();
    if (this.isMatch) this.revealWidest(isMatch);
    this.paint();
  }

  /** @param {NameId | null} name */
  pick(name) {
    this.picked = name;
    this.describeMarks();
    // A click on a frame picks its function too, and must not scroll to another of its frames.
    if (name !== this.zoom.name) this.revealWidest((frame) => this.isPicked(frame));
    this.paint();
  }

  /**
   * @param {Frame} frame
   * @returns {boolean}
   */
  isPicked(frame) {
    return this.picked !== null && frame.name === this.picked;
  }

  /** Says how much of what the zoom leaves on show is highlighted or outlined. */
  describeMarks() {
    const { view, frames, shown, zoom, isMatch, picked } = this;
    const zoomed = frames.slice(zoom.index, zoom.end);
    showMatched(view, zoom, isMatch && matchedValue(zoomed, isMatch));
    const name = picked === null ? null : shortener(view.namespace)(report.names[picked]);
    showPicked(name, shown.filter((frame) => this.isPicked(frame)).length);
  }

  /** @param {Frame} frame */
  zoomTo(frame) {
    this.zoom = frame;
    this.shown = framesAround(this.frames, frame);
    this.viewport.dataset.zoom = String(frame.index);
    byId("flame-extent").style.height = `${rowCount(this.shown) * ROW_HEIGHT}px`;
    this.describe(frame);
    this.describeMarks();
  }

  /**
   * Zooms as an address says, with the frame near the top so that its callees are in sight too.
   * @param {Frame} frame
   */
  restoreZoom(frame) {
    this.zoomTo(frame);
    if (frame.parent) this.viewport.scrollTop = (frame.row - CALLER_ROWS) * ROW_HEIGHT;
    this.paint();
  }

  /** @param {Frame | null} frame */
  choose(frame) {
    if (!frame) return;
    this.cursor = frame;
    this.zoomTo(frame);
    this.paint();
    this.onSelect(frame.name, frame.index);
  }

  /** @param {Frame | null} frame */
  point(frame) {
    if (frame === this.cursor) return;
    this.cursor = frame;
    this.canvas.style.cursor = frame ? "pointer" : "";
    this.describe(frame ?? this.zoom);
    this.paint();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const from = this.cursor ?? this.zoom;
    if (event.key.startsWith("Arrow")) this.point(neighbour(this.shown, from, event.key));
    else if (event.key === "Enter" || event.key === " ") this.choose(from);
    else if (event.key === "Backspace") this.choose(this.zoom.parent);
    else return;
    event.preventDefault();
    this.reveal(this.cursor ?? from);
  }

  /** @param {(frame: Frame) => boolean} isWanted */
  revealWidest(isWanted) {
    const found = this.shown.filter(isWanted);
    if (found.length > 0) this.reveal(found.reduce((a, b) => (b.width > a.width ? b : a)));
  }

  /** @param {Frame} frame */
  reveal(frame) {
    // A row of margin on each side shows its caller and callees.
    const top = frame.row * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.viewport;
    const least = top + 2 * ROW_HEIGHT - clientHeight;
    this.viewport.scrollTop = Math.min(Math.max(scrollTop, least), top - ROW_HEIGHT);
  }

  /**
   * @param {MouseEvent} event
   * @returns {Frame | null}
   */
  frameAt({ offsetX, offsetY }) {
    const { scrollTop, clientWidth } = this.viewport;
    const row = Math.floor((offsetY + scrollTop) / ROW_HEIGHT);
    const found = this.shown.find((frame) => {
      if (frame.row !== row) return false;
      const [left, right] = edgesOf(frame, this.zoom, clientWidth);
      return left <= offsetX && offsetX < right;
    });
    return found ?? null;
  }

  /** @returns {void} */
  paint() {
    const { shown, zoom, cursor, isMatch, isDifferential, largestChange } = this;
    const shorten = shortener(this.view.namespace);
    paintFlame(this.canvas, this.viewport, {
      shown,
      zoom,
      cursor,
      isMatch,
      isPicked: (frame) => this.isPicked(frame),
      colour: (frame) =>
        isDifferential
          ? changeColour(this.changeOf(frame), largestChange)
          : kindColour(frame.kind || "other"),
      label: ({ name }) => (name === null ? "all" : shorten(report.names[name])),
      mark: (frame) =>
        isDifferential ? ["▼ ", "", "▲ "][Math.sign(this.changeOf(frame)) + 1] : "",
    });
  }
}
