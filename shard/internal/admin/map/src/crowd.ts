import { type Point, clamp } from "./geometry.js";
import type { Dots } from "./types.js";

export interface Dot extends Point {
  id: string;
  kind: number;
  owner: number;
  name?: string;
  /** The regions that have a ghost of it. */
  ghosts: number[];
  from: Point;
  to: Point;
}

/** The entities of the last scene, gliding there from where they were drawn. */
export class Crowd {
  dots = new Map<string, Dot>();
  private arrived = 0;
  private interval = 1;

  take(scene: Dots | undefined, now: number) {
    const dots = (scene?.ids ?? []).map((id, i): Dot => {
      const to = { x: scene?.x[i] ?? 0, y: scene?.y[i] ?? 0 };
      const { x, y } = this.dots.get(id) ?? to;
      return {
        id,
        x,
        y,
        from: { x, y },
        to,
        kind: scene?.kinds[i] ?? 0,
        owner: scene?.owners[i] ?? 0,
        name: scene?.names[i],
        ghosts: [],
      };
    });
    for (const [region, indices] of Object.entries(scene?.ghosts ?? {})) {
      for (const i of indices) dots[i]?.ghosts.push(Number(region));
    }
    this.dots = new Map(dots.map((dot) => [dot.id, dot]));
    // A glide that is a little too long never stops short of the next scene.
    [this.interval, this.arrived] = [clamp(1.25 * (now - this.arrived), 200, 600), now];
  }

  advance(now: number) {
    const share = clamp((now - this.arrived) / this.interval, 0, 1);
    for (const dot of this.dots.values()) {
      dot.x = dot.from.x + (dot.to.x - dot.from.x) * share;
      dot.y = dot.from.y + (dot.to.y - dot.from.y) * share;
    }
  }

  nearest(point: Point, within: number): Dot | undefined {
    let found: Dot | undefined;
    for (const dot of this.dots.values()) {
      const distance = Math.hypot(dot.x - point.x, dot.y - point.y);
      if (distance < within) [found, within] = [dot, distance];
    }
    return found;
  }
}
