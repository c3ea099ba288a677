// Moves a circle among obstacles exactly as the server's package terrain does.
import { type Vec3, add, dot, length, lerp, scale, sub, unit, vec } from "@worldmesh/client";
import type { Obstacle } from "./game.js";

/** The gap at which a circle stops, so that rounding never leaves it overlapping. */
const SKIN = 1 / 64;
/** Turns a slide slightly away from its surface, so that rounding does not stop it there. */
const LIFT = SKIN / 16;
const MAX_SLIDES = 3;

const withSign = (size: number, of: number): number => (of < 0 ? -size : size);
const local = (o: Obstacle, p: Vec3): Vec3 => vec(p.x - o.x, p.y - o.y);

/** The distance of a local point from an obstacle, and the direction in which that grows. */
function surface({ width = 0, depth = 0, radius = 0 }: Obstacle, p: Vec3): { distance: number; outward: Vec3 } {
  const [x, y] = [Math.abs(p.x) - width / 2, Math.abs(p.y) - depth / 2];
  if (x > 0 && y > 0) {
    const fromCorner = vec(withSign(x, p.x), withSign(y, p.y));
    return { distance: length(fromCorner) - radius, outward: unit(fromCorner) };
  }
  if (x > y) return { distance: x - radius, outward: vec(withSign(1, p.x), 0) };
  return { distance: y - radius, outward: vec(0, withSign(1, p.y)) };
}

/** The fractions of a move along one axis between which it is within half of zero. */
function crossing(from: number, move: number, half: number): [enter: number, leave: number] {
  if (move === 0) return Math.abs(from) <= half ? [0, 1] : [1, 0];
  const [a, b] = [(-half - from) / move, (half - from) / move];
  return [Math.min(a, b), Math.max(a, b)];
}

/** The fraction of a move at which a point comes within margin of an obstacle, or Infinity. */
function cast(o: Obstacle, from: Vec3, move: Vec3, margin: number): number {
  const [p, round, halfX, halfY] = [local(o, from), (o.radius ?? 0) + margin, (o.width ?? 0) / 2, (o.depth ?? 0) / 2];
  const [enterX, leaveX] = crossing(p.x, move.x, halfX + round);
  const [enterY, leaveY] = crossing(p.y, move.y, halfY + round);
  const enter = Math.max(enterX, enterY, 0);
  if (enter > Math.min(leaveX, leaveY, 1)) return Infinity;
  const start = surface(o, p);
  if (start.distance <= margin) return dot(move, start.outward) < 0 ? 0 : Infinity;
  const at = add(p, scale(move, enter));
  if (Math.abs(at.x) <= halfX || Math.abs(at.y) <= halfY)
    return dot(move, surface(o, at).outward) < 0 ? enter : Infinity;

  // The move enters the enclosing box by a corner, where the obstacle is a circle.
  const corner = sub(p, vec(withSign(halfX, at.x), withSign(halfY, at.y)));
  const [closing, outside] = [-dot(corner, move), dot(corner, corner) - round * round];
  const discriminant = closing * closing - dot(move, move) * outside;
  if (closing <= 0 || discriminant < 0) return Infinity;
  const fraction = Math.max(outside / (closing + Math.sqrt(discriminant)), 0);
  return fraction <= 1 ? fraction : Infinity;
}

/** Moves a circle towards a point, along whatever it meets, and returns where it ends. */
export function slide(obstacles: readonly Obstacle[], from: Vec3, to: Vec3, radius: number): Vec3 {
  const intent = sub(to, from);
  for (let slides = 0; slides < MAX_SLIDES; slides++) {
    const move = sub(to, from);
    let first: Obstacle | undefined;
    let earliest = Infinity;
    for (const obstacle of obstacles) {
      const fraction = cast(obstacle, from, move, radius + SKIN);
      if (fraction < earliest) [first, earliest] = [obstacle, fraction];
    }
    if (!first) return to;
    const hit = lerp(from, to, earliest);
    const { outward } = surface(first, local(first, hit));
    const left = sub(to, hit);
    const rest = add(left, scale(outward, LIFT - dot(left, outward)));
    if (dot(rest, intent) <= 0) return hit; // wedged: to go on would be to go back, and to jitter
    [from, to] = [hit, add(hit, rest)];
  }
  return from;
}
