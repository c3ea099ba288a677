// Players, monsters, units and items.
import type { Id } from "@worldmesh/client";
import { type Camera, type Pixel, TURN } from "./camera.js";
import { type Entity, MonsterState, type Replica, Stance, fighterOf, hueOf, nameOf, vigourOf } from "./game.js";
import { colourOf, colours } from "./palette.js";
import type { Figure, Scene } from "./scene.js";

/** A look, for a body of radius 1 that faces along X. */
interface Look {
  body: Path2D;
  /** Drawn dark on the body, and bright under it. */
  marks?: Path2D;
  gear?: Path2D;
  size: number;
}

const disc = (x: number, y: number, r: number): string =>
  `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0Z`;
const eyes = (x: number, apart: number, r: number): string => disc(x, -apart, r) + disc(x, apart, r);
const look = (size: number, body: string, marks: string, gear = ""): Look => {
  return { size, body: new Path2D(body), marks: new Path2D(marks), gear: new Path2D(gear) };
};

const PLAYER = look(1.1, disc(0, 0, 1), eyes(0.45, 0.33, 0.16), "M.2 .8H1.9L2.3 .95L1.9 1.1H.2ZM.7 .55h.22v.8H.7Z");
const GUARD = look(
  0.8,
  "M-.85-.85H.4L1 0L.4 .85H-.85Z",
  disc(0.1, 0, 0.22),
  "M.75-1.05L1.5 0L.75 1.05L1.1 1.1L1.85 0L1.1-1.1Z",
);
const ARCHER = look(0.8, "M-.9-.8L1 0L-.9 .8L-.5 0Z", disc(0.05, 0, 0.18), "M.6-1.15Q2.3 0 .6 1.15Q1.75 0 .6-1.15Z");
const BEAST = look(
  1.05,
  "M1.5 0L.55-.55L.3-1L-.05-.6L-.95-.5L-1.7 0L-.95 .5L-.05 .6L.3 1L.55 .55Z",
  eyes(0.65, 0.22, 0.12),
);
const IMP = look(
  0.9,
  "M.85 0L.6-.45L1.3-1.05L.15-.8L-1.1-1.1L-.7 0L-1.1 1.1L.15 .8L1.3 1.05L.6 .45Z",
  eyes(0.3, 0.27, 0.14),
);
const BRUTE = look(
  1.45,
  "M1 -.4L.45-1H-.5L-1-.45V.45L-.5 1H.45L1 .4Z",
  eyes(0.55, 0.3, 0.11),
  "M.2 .95L1.5 .7L1.7 1L1.5 1.3L.2 1.15Z",
);
const GEM = new Path2D("M0-1L.75-.2L0 1L-.75-.2Z");
const CROSS = new Path2D("M-.5-.5L.5 .5M.5-.5L-.5 .5");

/** From this much health a monster looks the part. */
const BRUTE_HEALTH = 120;

function lookOf(replica: Replica, entity: Entity): Look {
  const fighter = fighterOf(replica, entity);
  if (!fighter) return PLAYER;
  if (entity.kind === "unit") return fighter.Ranged ? ARCHER : GUARD;
  if (fighter.Ranged) return IMP;
  return fighter.Health >= BRUTE_HEALTH ? BRUTE : BEAST;
}

export function drawFigures(
  camera: Camera,
  scene: Scene,
  selected: ReadonlySet<Id>,
  hovered: Entity | undefined,
): void {
  const { replica } = scene;
  const { min, max } = camera.extent(300);
  const shown = scene.figures.filter(({ pos }) => pos.x > min.x && pos.x < max.x && pos.y > min.y && pos.y < max.y);
  const radius = replica.shared("walker").Radius;
  const pixels = Math.max(radius * camera.zoom, 5);
  for (const figure of shown) {
    const { entity, pos } = figure;
    if (selected.has(entity.id) || entity === hovered) {
      camera.circle(pos, (1.55 * pixels) / camera.zoom);
      camera.fill(colourOf(entity), 0.1);
      camera.stroke(colourOf(entity), 1.5, 0.8);
    }
    if (entity.kind === "item") drawItem(camera, camera.toScreen(pos), pixels, hueOf(entity.fields.Serial), scene.now);
    else drawBody(camera, figure, lookOf(replica, entity), pixels, vigourOf(replica, entity) > 0);
  }
  for (const { entity, pos } of shown)
    drawLabels(camera, replica, entity, camera.toScreen(pos), pixels, entity === hovered);
  const item = scene.itemInReach();
  const at = item && camera.toScreen(scene.find(item.id)?.pos ?? item.pos);
  if (at) camera.text("E  pick up", { x: at.x, y: at.y + pixels + 12 }, colours.item, 11);
}

function drawItem(camera: Camera, { x, y }: Pixel, pixels: number, hue: number, now: number): void {
  const { ctx } = camera;
  const pulse = Math.sin(now / 300 + hue);
  ctx.save();
  ctx.translate(x, y);
  ctx.scale(0.7 * pixels, 0.7 * pixels);
  ctx.beginPath();
  ctx.arc(0, 0, 1.7 + 0.2 * pulse, 0, TURN);
  camera.fill(colours.item, 0.16);
  ctx.translate(0, 0.15 * pulse);
  Object.assign(ctx, {
    fillStyle: `hsl(${hue} 85% 68%)`,
    strokeStyle: colours.text,
    lineWidth: 0.14,
    lineJoin: "round",
  });
  ctx.fill(GEM);
  ctx.stroke(GEM);
  ctx.restore();
}

function drawBody(camera: Camera, { entity, pos, yaw }: Figure, look: Look, pixels: number, alive: boolean): void {
  const { ctx } = camera;
  const { x, y } = camera.toScreen(pos);
  ctx.save();
  ctx.translate(x, y);
  ctx.scale(look.size * pixels, look.size * pixels);
  ctx.beginPath();
  ctx.arc(0.15, 0.25, 1.05, 0, TURN);
  camera.fill(colours.ink, 0.35);
  ctx.rotate(yaw);
  const resting = entity.kind === "monster" && entity.fields.State === MonsterState.returning;
  Object.assign(ctx, {
    strokeStyle: colours.ink,
    lineWidth: 0.14,
    lineJoin: "round",
    globalAlpha: alive && !resting ? 1 : 0.55,
  });
  if (alive && look.gear) {
    ctx.save();
    // A player draws the sword back before the blow, and holds it across after.
    if (entity.kind === "player" && entity.fields.Stance === Stance.swinging) ctx.rotate(0.7);
    if (entity.kind === "player" && entity.fields.Stance === Stance.recovering) ctx.rotate(-0.9);
    ctx.fillStyle = "#d5dee3";
    ctx.stroke(look.gear);
    ctx.fill(look.gear);
    ctx.restore();
  }
  ctx.fillStyle = alive ? colourOf(entity) : colours.stoneTop;
  ctx.fill(look.body);
  ctx.stroke(look.body);
  ctx.fillStyle = colours.ink;
  if (!alive) ctx.stroke(CROSS);
  else if (look.marks) ctx.fill(look.marks);
  ctx.restore();
}

function drawLabels(
  camera: Camera,
  replica: Replica,
  entity: Entity,
  at: Pixel,
  pixels: number,
  hovered: boolean,
): void {
  if (entity.kind === "item") return;
  const { ctx } = camera;
  const vigour = vigourOf(replica, entity);
  let top = at.y - lookOf(replica, entity).size * pixels - 11;
  if (vigour > 0 && (vigour < 1 || entity.kind === "player")) {
    const width = Math.max(2.4 * pixels, 18);
    ctx.beginPath();
    ctx.roundRect(at.x - width / 2 - 1, top - 1, width + 2, 6, 3);
    camera.fill(colours.ink, 0.8);
    ctx.beginPath();
    ctx.roundRect(at.x - width / 2, top, width * Math.min(vigour, 1), 4, 2);
    camera.fill(colourOf(entity));
    top -= 10;
  }
  if (entity.kind === "player" || hovered) camera.text(nameOf(replica, entity), { x: at.x, y: top }, colours.text);
}
