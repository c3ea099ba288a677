// The land: grass, obstacles, and the edges of the world and of the player's view.
import { type Obstacle, vec } from "@worldmesh/client";
import { type Camera, TURN } from "./camera.js";
import { type Replica, fromPoint, viewDistanceOf } from "./game.js";
import { colours } from "./palette.js";

/** About how many world units a patch of grass is across. */
const MEADOW = 600;
/** Details closer than this many pixels are left out. */
const LEAST_SPACING = 24;

/** A number from 0 to 1 that depends only on its arguments, so that the land looks the same to everyone. */
function noise(x: number, y: number, salt: number): number {
  let h = Math.imul(x, 0x27d4eb2d) ^ Math.imul(y, 0x165667b1) ^ Math.imul(salt, 0x9e3779b1);
  h = Math.imul(h ^ (h >>> 15), 0x85ebca6b);
  h = Math.imul(h ^ (h >>> 13), 0xc2b2ae35);
  return ((h ^ (h >>> 16)) >>> 0) / 2 ** 32;
}

/** Noise that changes gradually, over about one unit of x or y. */
function smoothNoise(x: number, y: number, salt: number): number {
  const [column, row] = [Math.floor(x), Math.floor(y)];
  const along = (r: number): number =>
    noise(column, r, salt) * (column + 1 - x) + noise(column + 1, r, salt) * (x - column);
  return along(row) * (row + 1 - y) + along(row + 1) * (y - row);
}

/** `size` is about the pixels of one world unit, and `lush` says from 0 to 1 how well the grass grows there. */
type Shape = (x: number, y: number, size: number, lush: number) => void;

/** Starts a path, to which `shape` adds at a random spot in each square of the ground that shows. */
function scatter(camera: Camera, spacing: number, salt: number, shape: Shape): void {
  const { min, max } = camera.extent(spacing);
  camera.ctx.beginPath();
  if (spacing * camera.zoom < LEAST_SPACING) return;
  for (let row = Math.floor(min.y / spacing); row * spacing < max.y; row++) {
    for (let column = Math.floor(min.x / spacing); column * spacing < max.x; column++) {
      const spot = vec((column + noise(column, row, salt)) * spacing, (row + noise(column, row, salt + 1)) * spacing);
      const { x, y } = camera.toScreen(spot);
      shape(
        x,
        y,
        (0.7 + 0.6 * noise(column, row, salt + 2)) * camera.zoom,
        smoothNoise(spot.x / MEADOW, spot.y / MEADOW, 7),
      );
    }
  }
}

export function drawGround(camera: Camera, replica: Replica): void {
  const { ctx } = camera;
  const { Bounds, Terrain } = replica.shared("walker");
  ctx.fillStyle = colours.grass;
  ctx.fillRect(0, 0, camera.width, camera.height);

  const blot = (x: number, y: number, radius: number): void => {
    ctx.moveTo(x + radius, y);
    ctx.ellipse(x, y, radius, 0.75 * radius, 0, 0, TURN);
  };
  scatter(camera, 260, 10, (x, y, size, lush) => {
    if (lush > 0.52) blot(x, y, 230 * size);
  });
  camera.fill("#20362e");
  scatter(camera, 420, 30, (x, y, size, lush) => {
    if (lush < 0.45) blot(x, y, 11 * size);
  });
  camera.fill("#364843");
  scatter(camera, 190, 40, (x, y, size, lush) => {
    for (const lean of lush > 0.42 ? [-1, 0, 1] : []) {
      ctx.moveTo(x + 6 * lean * size, y);
      ctx.lineTo(x + 14 * lean * size, y - (22 - 6 * Math.abs(lean)) * size);
    }
  });
  camera.stroke("#2f4f42", Math.max(4 * camera.zoom, 1));

  for (const obstacle of Terrain) drawObstacle(camera, obstacle);

  camera.box(fromPoint(Bounds.Min), fromPoint(Bounds.Max));
  camera.stroke(colours.stone, 4);
  fillOutside(camera, 1);
}

function fillOutside(camera: Camera, alpha: number): void {
  const { ctx } = camera;
  ctx.rect(-1, -1, camera.width + 2, camera.height + 2);
  Object.assign(ctx, { fillStyle: colours.void, globalAlpha: alpha }).fill("evenodd");
  ctx.globalAlpha = 1;
}

/** Dims what is too far away for the server to tell of. */
export function drawFog(camera: Camera, replica: Replica): void {
  const range = viewDistanceOf(replica);
  if (Math.hypot(camera.width, camera.height) / 2 < range * camera.zoom) return;
  camera.circle(camera.centre, range);
  fillOutside(camera, 0.45);
}

/** Starts a path with an obstacle's outline, moved and shrunk by a number of world units. */
export function outline(
  camera: Camera,
  { x, y, width = 0, depth = 0, radius = 0 }: Obstacle,
  shift = 0,
  inset = 0,
): void {
  const [halfX, halfY] = [width / 2 + radius - inset, depth / 2 + radius - inset];
  const corner = camera.toScreen({ x: x - halfX + shift, y: y - halfY + shift });
  const pixels = (units: number): number => Math.max(units * camera.zoom, 1);
  camera.ctx.beginPath();
  camera.ctx.roundRect(corner.x, corner.y, pixels(2 * halfX), pixels(2 * halfY), pixels(radius - inset));
}

function drawObstacle(camera: Camera, obstacle: Obstacle): void {
  const { x, y, width = 0, depth = 0, radius = 0 } = obstacle;
  const { min, max } = camera.extent(Math.max(width, depth) + radius + 50);
  if (x < min.x || x > max.x || y < min.y || y > max.y) return;
  outline(camera, obstacle, 26);
  camera.fill(colours.ink, 0.4);
  outline(camera, obstacle);
  camera.fill(colours.stone);
  camera.stroke(colours.ink, 2, 0.7);
  outline(camera, obstacle, -10, 28);
  camera.fill(colours.stoneTop);
}
