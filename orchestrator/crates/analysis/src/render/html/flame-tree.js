// Lays out a flame graph's frames, and finds frames among them.

import { report } from "./data.js";

/** @import { Flame, NameId } from "./data.js" */

/**
 * @typedef {object} Frame
 * @property {number} index Its place in pre-order.
 * @property {number} end The index after its last descendant.
 * @property {Frame | null} parent
 * @property {number} row
 * @property {NameId | null} name Null for the frame that stands for the whole.
 * @property {string} kind
 * @property {number} value
 * @property {number} left In the metric's unit, like `width`.
 * @property {number} width Its value, unless negative values would leave its children no room.
 */

/**
 * The frames in pre-order, under one that stands for the whole.
 * @type {(flame: Flame) => Frame[]}
 */
export function layOut({ nodes, total }) {
  const unplaced = { end: 0, left: 0, width: 0 };
  const whole = { index: 0, parent: null, row: 0, name: null, kind: "" };
  /** @type {Frame[]} */
  const frames = [{ ...whole, value: total, ...unplaced }];
  const path = [frames[0]];
  for (const [depth, name, kindIndex, value] of nodes) {
    const [index, parent, row, kind] = [
      frames.length,
      path[depth],
      depth + 1,
      report.kinds[kindIndex],
    ];
    path[row] = { index, parent, row, name, kind, value, end: 0, left: 0, width: 0 };
    frames.push(path[row]);
  }
  for (const frame of [...frames].reverse()) {
    frame.width = Math.max(frame.width, frame.value);
    frame.end = Math.max(frame.end, frame.index + 1);
    if (!frame.parent) continue;
    frame.parent.width += frame.width;
    frame.parent.end = Math.max(frame.parent.end, frame.end);
  }
  const nextLeft = [0];
  for (const frame of frames) {
    frame.left = nextLeft[frame.row];
    nextLeft[frame.row] += frame.width;
    nextLeft[frame.row + 1] = frame.left;
  }
  return frames;
}

/**
 * The frames that a zoom leaves on show: its callers, itself and its callees.
 * @type {(frames: Frame[], zoom: Frame) => Frame[]}
 */
export const framesAround = (frames, zoom) =>
  frames.filter(
    (frame) =>
      frame === zoom || (frame.width > 0 && frame.end > zoom.index && frame.index < zoom.end),
  );

/** @type {(frames: Frame[]) => number} */
export const rowCount = (frames) =>
  frames.reduce((most, frame) => Math.max(most, frame.row + 1), 0);

/**
 * A match inside another match is counted once.
 * @type {(frames: Frame[], isMatch: (frame: Frame) => boolean) => number}
 */
export function matchedValue(frames, isMatch) {
  let [sum, countedUntil] = [0, 0];
  for (const frame of frames) {
    if (frame.index < countedUntil || !isMatch(frame)) continue;
    sum += frame.value;
    countedUntil = frame.end;
  }
  return sum;
}

/**
 * Where an arrow key leads. Down goes to the widest callee, and so follows the hot path.
 * @type {(shown: Frame[], from: Frame, key: string) => Frame}
 */
export function neighbour(shown, from, key) {
  if (key === "ArrowUp") return from.parent ?? from;
  if (key === "ArrowDown") {
    return (
      shown.filter((frame) => frame.parent === from).sort((a, b) => b.width - a.width)[0] ?? from
    );
  }
  const row = shown.filter((frame) => frame.row === from.row);
  return row[row.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)] ?? from;
}
