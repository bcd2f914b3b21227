// Paints the rows that are scrolled into view. A canvas as tall as a deep stack is too large.

import { LABEL_COLOUR } from "./colours.js";
import { printable } from "./format.js";

/** @import { Frame } from "./flame-tree.js" */

/**
 * @typedef {object} Scene
 * @property {Frame[]} shown
 * @property {Frame} zoom
 * @property {Frame | null} cursor
 * @property {((frame: Frame) => boolean) | null} isMatch Null when nothing is sought.
 * @property {(frame: Frame) => boolean} isPicked
 * @property {(frame: Frame) => string} colour
 * @property {(frame: Frame) => string} label
 * @property {(frame: Frame) => string} mark Stays when the label is cut.
 */

export const ROW_HEIGHT = 20;
const LABEL_PADDING = 4;

/**
 * A frame's left and right edges, in pixels.
 * @type {(frame: Frame, zoom: Frame, width: number) => [number, number]}
 */
export function edgesOf(frame, zoom, width) {
  if (frame.row <= zoom.row) return [0, width];
  const scale = width / zoom.width;
  return [(frame.left - zoom.left) * scale, (frame.left + frame.width - zoom.left) * scale];
}

/**
 * Keeps the end of a path, which says the most.
 * @type {(label: string, room: number) => string}
 */
const fitted = (label, room) =>
  label.length <= room ? label : room < 4 ? "" : `…${label.slice(1 - room)}`;

/** @type {(canvas: HTMLCanvasElement, viewport: HTMLElement, scene: Scene) => void} */
export function paintFlame(canvas, viewport, scene) {
  const { clientWidth: width, clientHeight: height, scrollTop } = viewport;
  const { zoom, cursor, isMatch } = scene;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const { color: ink, fontFamily } = getComputedStyle(viewport);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11.5px ${fontFamily}`;
  pen.textBaseline = "middle";
  const letterWidth = pen.measureText("m").width;

  /** @type {number[]} */
  const paintedUntil = [];
  for (const frame of scene.shown) {
    const top = frame.row * ROW_HEIGHT - scrollTop;
    if (top <= -ROW_HEIGHT || top >= height) continue;
    const [left, right] = edgesOf(frame, zoom, width).map(Math.round);
    const isFaded = isMatch ? !isMatch(frame) : frame.row < zoom.row;
    // Of many frames within one pixel only the first is painted, unless a later one is a match.
    if (right <= paintedUntil[frame.row] && (isFaded || !isMatch)) continue;
    const size = Math.max(right - left - 1, 1);
    paintedUntil[frame.row] = left + size;
    pen.globalAlpha = isFaded ? 0.22 : 1;
    pen.fillStyle = scene.colour(frame);
    pen.fillRect(left, top, size, ROW_HEIGHT - 1);

    const space = size - 2 * LABEL_PADDING;
    if (space < letterWidth) continue;
    const mark = scene.mark(frame);
    const label = fitted(scene.label(frame), Math.floor(space / letterWidth) - mark.length);
    pen.globalAlpha = isFaded ? 0.7 : 1;
    pen.fillStyle = isFaded ? ink : LABEL_COLOUR;
    pen.fillText(
      printable(mark + label).trimEnd(),
      left + LABEL_PADDING,
      top + ROW_HEIGHT / 2,
      space,
    );
  }

  pen.globalAlpha = 1;
  /** @type {(frame: Frame, thickness: number) => void} */
  const outline = (frame, thickness) => {
    const [left, right] = edgesOf(frame, zoom, width).map(Math.round);
    const top = frame.row * ROW_HEIGHT - scrollTop;
    pen.lineWidth = thickness;
    // One outline stands out from the page, the other from the frame.
    [ink, LABEL_COLOUR].forEach((colour, step) => {
      const inset = 1.5 * step;
      const size = Math.max(right - left - 1 - 2 * inset, 1);
      pen.strokeStyle = colour;
      pen.strokeRect(left + inset, top + inset, size, ROW_HEIGHT - 1 - 2 * inset);
    });
  };
  for (const frame of scene.shown.filter(scene.isPicked)) outline(frame, 2);
  if (cursor) outline(cursor, 1);
}
