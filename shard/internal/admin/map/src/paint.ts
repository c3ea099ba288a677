// One frame of the map.
import type { Dot } from "./crowd.js";
import { boxOf, clamp, covers, grow } from "./geometry.js";
import { rippleMs } from "./model.js";
import { type Easel, font, paintBorders, paintBox, paintFlashes, paintGround, paintLabels } from "./paint-regions.js";
import { densityColour, ink } from "./palette.js";
import type { Density } from "./types.js";

/** Players are named while there are no more than this in view. */
const maxNames = 30;
/** More dots than this are squares, which are quicker to draw. */
const maxCircles = 1500;

export function paint(easel: Easel) {
  const { pen, camera, model } = easel;
  pen.fillStyle = ink.ground;
  pen.fillRect(0, 0, camera.width, camera.height);
  if (!model.overview) return;
  const { regions, halo } = model.overview;
  paintGround(easel, regions);
  if (model.density) paintDensity(easel, model.density);
  paintBorders(easel, regions);
  const selected = model.region(model.selectedRegion);
  if (selected) {
    paintBox(easel, grow(boxOf(selected), halo), { fill: "rgb(185 200 255 / 0.07)", line: ink.ghost, dash: [5, 4] });
    paintBox(easel, boxOf(selected), { line: "#fff", width: 2 });
  }
  paintDots(easel);
  paintRipples(easel);
  paintFlashes(easel);
  paintLabels(easel, regions);
  paintSelection(easel);
}

function circle(pen: CanvasRenderingContext2D, x: number, y: number, radius: number) {
  pen.moveTo(x + radius, y);
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

const pictures = new WeakMap<Density, OffscreenCanvas>();

/** Shares each bin's count with its neighbours, so that a thin crowd is a haze and not a checkerboard. */
function blurred({ counts, columns }: Density): number[] {
  const at = (from: number[], i: number, fallback: number) => from[i] ?? fallback;
  const across = counts.map(
    (n, i) => 2 * n + (i % columns > 0 ? at(counts, i - 1, n) : n) + ((i + 1) % columns > 0 ? at(counts, i + 1, n) : n),
  );
  return across.map((n, i) => (2 * n + at(across, i - columns, n) + at(across, i + columns, n)) / 16);
}

function pictureOf(density: Density): OffscreenCanvas {
  const image = new ImageData(density.columns, density.rows);
  const counts = blurred(density);
  const most = Math.max(...counts, 4);
  counts.forEach((n, i) => {
    const share = Math.sqrt(n / most);
    // An empty bin has a colour too, or smoothing would darken its neighbours.
    image.data.set([...densityColour(share), n === 0 ? 0 : 20 + 230 * share], 4 * i);
  });
  const picture = new OffscreenCanvas(density.columns, density.rows);
  picture.getContext("2d")?.putImageData(image, 0, 0);
  pictures.set(density, picture);
  return picture;
}

function paintDensity({ pen, camera }: Easel, density: Density) {
  const bin = density.size * camera.scale;
  const picture = pictures.get(density) ?? pictureOf(density);
  pen.drawImage(picture, camera.x(density.x), camera.y(density.y), density.columns * bin, density.rows * bin);
}

function paintDots({ pen, camera, model }: Easel) {
  const view = camera.view(8);
  const dots = [...model.crowd.dots.values()].filter((dot) => covers(view, dot));
  const radius = clamp(55 / Math.sqrt(dots.length), 1.3, 3.6);
  const trace = (some: Dot[], r: number) => {
    pen.beginPath();
    for (const dot of some) {
      const [x, y] = [camera.x(dot.x), camera.y(dot.y)];
      if (dots.length > maxCircles) pen.rect(x - r, y - r, 2 * r, 2 * r);
      else circle(pen, x, y, r);
    }
  };
  const { selectedRegion: region, showsGhosts } = model;
  trace(
    dots.filter((dot) => (region === undefined ? showsGhosts && dot.ghosts.length > 0 : dot.ghosts.includes(region))),
    radius + 2.2,
  );
  [pen.strokeStyle, pen.lineWidth] = [`${ink.ghost}99`, 1];
  pen.stroke();

  const players = dots.filter((dot) => dot.name !== undefined);
  model.kindColours.forEach((colour, kind) => {
    trace(
      dots.filter((dot) => dot.kind === kind && dot.name === undefined),
      0.85 * radius,
    );
    pen.fillStyle = `${colour}d0`;
    pen.fill();
  });
  trace(players, 1.1 * radius);
  pen.fillStyle = "#fff";
  pen.fill();
  [pen.font, pen.textAlign, pen.textBaseline, pen.fillStyle] = [font(500, 11), "center", "top", ink.text];
  for (const dot of players.length <= maxNames ? players : [])
    pen.fillText(dot.name ?? "", camera.x(dot.x), camera.y(dot.y) + radius + 4, 160);
}

function paintRipples({ pen, camera, model, now }: Easel) {
  // Many at once are drawn smaller, or they would hide the border that they are on.
  const size = clamp(90 / Math.sqrt(model.ripples.length), 8, 18);
  for (const ripple of model.ripples) {
    const age = Math.max(now - ripple.began, 0) / rippleMs;
    if (age >= 1) continue;
    const radius = 3 + size * Math.sqrt(age);
    const [x, y] = [camera.x(ripple.x), camera.y(ripple.y)];
    [pen.globalAlpha, pen.strokeStyle, pen.fillStyle, pen.lineWidth] = [1 - age, ripple.colour, ripple.colour, 1.5];
    pen.beginPath();
    circle(pen, x, y, radius);
    pen.stroke();
    if (ripple.heading === undefined) continue;
    pen.beginPath();
    for (const [turn, reach] of [
      [-4 / radius, radius],
      [0, radius + 6],
      [4 / radius, radius],
    ] as const) {
      pen.lineTo(x + reach * Math.cos(ripple.heading + turn), y + reach * Math.sin(ripple.heading + turn));
    }
    pen.fill();
  }
  pen.globalAlpha = 1;
}

/** Marks the selected entity, its owner, and the regions that have its ghost. */
function paintSelection(easel: Easel) {
  const { pen, camera, model } = easel;
  if (!model.entity) return;
  const dot = model.crowd.dots.get(model.entity.id);
  for (const id of dot?.ghosts ?? model.entity.ghosts) {
    const region = model.region(id);
    if (region) paintBox(easel, grow(boxOf(region), -5 / camera.scale), { line: ink.ghost, dash: [5, 4] });
  }
  const owner = model.region(dot?.owner ?? model.entity.owner);
  if (owner) paintBox(easel, boxOf(owner), { line: "#fff", width: 2 });
  const [x, y] = [camera.x(dot?.x ?? model.entity.body.pos[0]), camera.y(dot?.y ?? model.entity.body.pos[1])];
  pen.beginPath();
  circle(pen, x, y, 10);
  for (const [dx, dy] of [
    [1, 0],
    [-1, 0],
    [0, 1],
    [0, -1],
  ] as const) {
    pen.moveTo(x + 10 * dx, y + 10 * dy);
    pen.lineTo(x + 16 * dx, y + 16 * dy);
  }
  for (const [colour, width] of [
    [ink.ground, 5],
    ["#fff", 2],
  ] as const) {
    [pen.strokeStyle, pen.lineWidth] = [colour, width];
    pen.stroke();
  }
}
