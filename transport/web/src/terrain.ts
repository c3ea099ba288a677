// Moves circles among obstacles as the server's package terrain does. test/terrain.json holds the two to each other.
import { type Id, NO_ID } from "./codec.js";
import { type Vec3, add, dot, length, lerp, scale, sub, unit, vec } from "./geometry.js";
import type { Obstacle } from "./wire.js";

/** The gap at which a circle stops, so that rounding never leaves it overlapping. */
const SKIN = 1 / 64;
/** Turns a slide slightly away from its surface, so that rounding does not stop it there. */
const LIFT = SKIN / 16;
/** How near a line may come to an obstacle, so that rounding opens no gap between two that touch. */
const SEAM = SKIN / 16;
const MAX_SLIDES = 3;

/** Where a moving circle meets an obstacle. */
export interface Hit {
  /** The circle's centre, just short of touching. */
  readonly pos: Vec3;
  /** The unit vector that points away from the obstacle there. */
  readonly normal: Vec3;
  readonly obstacle: Obstacle;
  /** The building, or NO_ID for a static obstacle. */
  readonly entity: Id;
}

/** Obstacles, each of which includes its edge. All queries ignore height. */
export class Terrain {
  /** buildings are by the id of their entity. The terrain follows changes of that map. */
  constructor(
    private readonly fixed: readonly Obstacle[] = [],
    private readonly buildings: ReadonlyMap<Id, Obstacle> = new Map(),
  ) {}

  /** The static obstacles, and then the buildings. */
  obstacles(): Obstacle[] {
    return [...this.fixed, ...this.buildings.values()];
  }

  /** Whether a circle overlaps no obstacle. A point on an edge is not free. */
  free(centre: Vec3, radius: number): boolean {
    const least = Math.max(radius, SEAM);
    return this.near(centre, centre, least).every(([, o]) => distanceOf(o, centre) >= least);
  }

  /** Whether the line between two points is clear of obstacles. One that grazes an edge is not. */
  sees(from: Vec3, to: Vec3): boolean {
    const line = flat(sub(to, from));
    return this.near(from, to, SEAM).every(([, o]) => distanceOf(o, from) > SEAM && cast(o, from, line, SEAM) > 1);
  }

  /**
   * Moves a circle in a straight line, and returns the first obstacle that stops it. One that the circle already
   * overlaps stops only a move that leads deeper, and a building that has its centre inside stops none.
   */
  cast(from: Vec3, to: Vec3, radius: number): Hit | undefined {
    const move = flat(sub(to, from));
    let [entity, earliest] = [NO_ID, Infinity];
    let obstacle: Obstacle | undefined;
    for (const [id, o] of this.near(from, to, radius + SKIN)) {
      const fraction = cast(o, from, move, radius + SKIN);
      const sooner = fraction < earliest || (fraction === earliest && id < entity);
      if (sooner && (id === NO_ID || distanceOf(o, from) >= 0)) [entity, obstacle, earliest] = [id, o, fraction];
    }
    if (!obstacle) return undefined;
    const pos = lerp(from, to, earliest);
    return { pos, normal: surface(obstacle, local(obstacle, pos)).outward, obstacle, entity };
  }

  /** Moves a circle towards a point, along whatever it meets, and returns where it ends. */
  slide(from: Vec3, to: Vec3, radius: number): Vec3 {
    const intent = flat(sub(to, from));
    for (let slides = 0; slides < MAX_SLIDES; slides++) {
      const hit = this.cast(from, to, radius);
      if (!hit) return to;
      const left = sub(to, hit.pos);
      const rest = add(left, scale(hit.normal, LIFT - dot(left, hit.normal)));
      if (dot(rest, intent) <= 0) return hit.pos; // wedged: to go on would be to go back, and to jitter
      [from, to] = [hit.pos, add(hit.pos, rest)];
    }
    return from;
  }

  /** At least the obstacles within margin of the line from a to b. */
  private near(a: Vec3, b: Vec3, margin: number): [Id, Obstacle][] {
    const [middle, halfX, halfY] = [lerp(a, b, 0.5), Math.abs(a.x - b.x) / 2, Math.abs(a.y - b.y) / 2];
    const isNear = ({ x, y, width = 0, depth = 0, radius = 0 }: Obstacle): boolean =>
      Math.abs(x - middle.x) <= halfX + width / 2 + radius + margin + SKIN &&
      Math.abs(y - middle.y) <= halfY + depth / 2 + radius + margin + SKIN;
    const found = this.fixed.filter(isNear).map((o): [Id, Obstacle] => [NO_ID, o]);
    for (const building of this.buildings) if (isNear(building[1])) found.push(building);
    return found;
  }
}

/** An obstacle that is relative to an entity, turned by the quarter turns that are nearest to yaw and moved to pos. */
export function obstacleAt({ x, y, width = 0, depth = 0, radius = 0 }: Obstacle, pos: Vec3, yaw: number): Obstacle {
  for (let turns = Math.floor(yaw / (Math.PI / 2) + 0.5) & 3; turns > 0; turns--) {
    [x, y, width, depth] = [-y, x, depth, width];
  }
  return { x: x + pos.x, y: y + pos.y, width, depth, radius };
}

const flat = ({ x, y }: Vec3): Vec3 => vec(x, y);
const distanceOf = (o: Obstacle, p: Vec3): number => surface(o, local(o, p)).distance;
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
