// The server's rule of walking, for prediction. test/walks.json holds the two to each other.
import { type Body, Terrain, type Vec3, add, length, scale, sub, unit, vec } from "@worldmesh/client";
import type { ControlInput } from "./bindings.js";
import { type Replica, Stance, type Walker, avatarOf } from "./game.js";

export function predictWalking(replica: Replica): void {
  const walker = replica.shared("walker");
  replica.predict((body, input) => {
    const dead = avatarOf(replica)?.fields.Stance === Stance.dead;
    return input.name === "control" && !dead ? step(walker, body, input.fields) : body;
  });
}

/** Returns a living player's body after one control. */
export function step(w: Walker, body: Body, { X, Y, Yaw }: Omit<ControlInput, "Attack">): Body {
  const vel = X === 0 && Y === 0 ? brake(w, body.vel) : accelerate(w, body.vel, unit(vec(X, Y)));
  const goal = add(body.pos, scale(vel, w.TickSeconds));
  const end = new Terrain(w.Terrain).slide(body.pos, within(w, goal), w.Radius);
  // Clamping the end would push the body into the obstacle that turned it aside.
  const pos = sameSpot(end, within(w, end)) ? end : body.pos;
  return { pos, vel: sameSpot(pos, goal) ? vel : scale(sub(pos, body.pos), 1 / w.TickSeconds), yaw: Yaw };
}

function accelerate(w: Walker, vel: Vec3, direction: Vec3): Vec3 {
  const turned = Math.min(w.Friction * w.TickSeconds, 1);
  const gain = turned * length(vel) + w.Acceleration * w.TickSeconds;
  const next = add(scale(vel, 1 - turned), scale(direction, gain));
  return scale(next, Math.min(w.MaxSpeed / length(next), 1));
}

function brake(w: Walker, vel: Vec3): Vec3 {
  const speed = length(vel);
  const slower = speed - (w.Braking + w.Friction * speed) * w.TickSeconds;
  return slower > 0 ? scale(vel, slower / speed) : vec();
}

const sameSpot = (a: Vec3, b: Vec3): boolean => a.x === b.x && a.y === b.y;

function within({ Bounds: { Min, Max } }: Walker, p: Vec3): Vec3 {
  return vec(Math.min(Math.max(p.x, Min.X), Max.X), Math.min(Math.max(p.y, Min.Y), Max.Y), p.z);
}
