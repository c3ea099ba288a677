// The ground of the map: regions, cells, borders and labels.
import type { Camera } from "./camera.js";
import { count, percent } from "./format.js";
import { type Box, boxOf, centre, grow, overlap } from "./geometry.js";
import { type Model, flashMs } from "./model.js";
import { css, ink, loadColour, nodeColour } from "./palette.js";
import type { Region } from "./types.js";

export interface Easel {
  pen: CanvasRenderingContext2D;
  camera: Camera;
  model: Model;
  now: number;
}

export const font = (weight: number, size: number) => `${weight} ${size}px system-ui, sans-serif`;

/** Cuts a box down to just beyond the canvas, since a far zoom gives sizes that canvases draw badly. */
function visible(camera: Camera, box: Box, beyond = 8): [number, number, number, number] | undefined {
  const b = overlap(
    camera.toScreen(box),
    grow({ left: 0, top: 0, right: camera.width, bottom: camera.height }, beyond),
  );
  const [x, y] = [Math.round(b.left), Math.round(b.top)];
  return b.right < b.left || b.bottom < b.top ? undefined : [x, y, Math.round(b.right) - x, Math.round(b.bottom) - y];
}

export function paintBox(
  { pen, camera }: Easel,
  box: Box,
  style: { fill?: string; line?: string; width?: number; dash?: number[] },
) {
  const rect = visible(camera, box);
  if (rect && style.fill) {
    pen.fillStyle = style.fill;
    pen.fillRect(...rect);
  }
  if (rect && style.line) {
    [pen.strokeStyle, pen.lineWidth] = [style.line, style.width ?? 1];
    const sharp = (pen.lineWidth % 2) / 2;
    pen.setLineDash(style.dash ?? []);
    pen.strokeRect(rect[0] + sharp, rect[1] + sharp, rect[2], rect[3]);
    pen.setLineDash([]);
  }
}

export function paintGround(easel: Easel, regions: Region[]) {
  for (const region of regions) {
    const fill = region.silent
      ? "#2a2d35"
      : css(loadColour(region.load), 0.2 + 0.3 * Math.sqrt(Math.min(region.load, 1)));
    paintBox(easel, boxOf(region), { fill });
  }
  paintCells(easel, regions[0]?.cell_size ?? Infinity);
}

function paintCells({ pen, camera, model }: Easel, size: number) {
  const rect = visible(camera, model.bounds, 0);
  if (!rect || size * camera.scale < 12) return;
  const view = overlap(camera.view(), model.bounds);
  pen.fillStyle = "rgb(255 255 255 / 0.04)";
  for (let x = Math.ceil(view.left / size) * size; x < view.right; x += size)
    pen.fillRect(Math.round(camera.x(x)), rect[1], 1, rect[3]);
  for (let y = Math.ceil(view.top / size) * size; y < view.bottom; y += size)
    pen.fillRect(rect[0], Math.round(camera.y(y)), rect[2], 1);
}

export function paintBorders(easel: Easel, regions: Region[]) {
  const { pen, camera, model } = easel;
  for (const region of regions) paintBox(easel, boxOf(region), { line: "#66789a" });
  for (const { node, line, inward } of model.frontiers) {
    const rect = visible(camera, line);
    if (!rect) continue;
    const offset = (direction: number) => (direction < 0 ? -2 : direction);
    pen.fillStyle = nodeColour(node);
    pen.fillRect(
      rect[0] + offset(inward.x),
      rect[1] + offset(inward.y),
      inward.x ? 2 : rect[2],
      inward.y ? 2 : rect[3],
    );
  }
}

/** A label stays in the part of its region that is in view, and says as much as fits. */
export function paintLabels({ pen, camera }: Easel, regions: Region[]) {
  [pen.textAlign, pen.textBaseline] = ["left", "middle"];
  for (const region of regions) {
    const [x, y, width, height] = visible(camera, boxOf(region), 0) ?? [0, 0, 0, 0];
    const load = region.silent
      ? { text: "not answering", colour: ink.alarm }
      : { text: percent(region.load), colour: ink.faint };
    const words = [
      { text: `#${region.id}`, colour: ink.text },
      { text: region.node, colour: nodeColour(region.node) },
      load,
    ];
    if (region.pinned) words.push({ text: "pinned", colour: ink.faint });
    if (width > 260 && !region.silent)
      words.push({ text: count(region.entities, "entity", "entities"), colour: ink.faint });
    pen.font = font(600, 11);
    const rows = wrap(pen, words, width - 16).slice(0, Math.max(Math.floor((height - 12) / lineHeight), 0));
    if (rows.length === 0) continue;
    pen.fillStyle = "rgb(11 15 23 / 0.72)";
    pen.beginPath();
    pen.roundRect(x + 6, y + 6, Math.max(...rows.flat().map((word) => word.end)) + 10, rows.length * lineHeight + 4, 4);
    pen.fill();
    rows.forEach((row, i) => {
      for (const word of row) {
        pen.fillStyle = word.colour;
        pen.fillText(word.text, x + 11 + word.at, y + 8.5 + (i + 0.5) * lineHeight);
      }
    });
  }
}

const lineHeight = 14;

/** Breaks words into rows, and leaves out those that are wider than one. */
function wrap<T extends { text: string }>(pen: CanvasRenderingContext2D, words: T[], width: number) {
  const rows: (T & { at: number; end: number })[][] = [];
  for (const word of words) {
    const [row, length] = [rows.at(-1), pen.measureText(word.text).width];
    const at = (row?.at(-1)?.end ?? Infinity) + 6;
    if (at + length <= width) row?.push({ ...word, at, end: at + length });
    else if (length <= width) rows.push([{ ...word, at: 0, end: length }]);
  }
  return rows;
}

export function paintFlashes(easel: Easel) {
  const { pen, camera, model, now } = easel;
  [pen.font, pen.textAlign, pen.textBaseline] = [font(700, 13), "center", "middle"];
  // A region shows only the last thing that happened to it.
  const latest = new Map(model.flashes.flatMap((flash) => flash.regions.map((id) => [id, flash] as const)));
  for (const [id, flash] of latest) {
    const region = model.region(id);
    if (!region) continue;
    pen.globalAlpha = Math.max(1 - (now - flash.began) / flashMs, 0);
    paintBox(easel, boxOf(region), { fill: "rgb(255 255 255 / 0.14)", line: "#fff", width: 2 });
    const middle = centre(camera.toScreen(boxOf(region)));
    pen.fillStyle = "#fff";
    pen.fillText(flash.action, middle.x, middle.y);
  }
  pen.globalAlpha = 1;
}
