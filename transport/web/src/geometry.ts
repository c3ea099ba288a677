// The ground is the XY plane and Z points up. Angles are in radians, from +X towards +Y.

/** A position in world units, or a velocity in units per second. */
export interface Vec3 {
  readonly x: number;
  readonly y: number;
  readonly z: number;
}

/** Where something is and which way it faces. */
export interface Pose {
  readonly pos: Vec3;
  readonly yaw: number;
}

/** A pose with the game's own record of velocity, which prediction needs. */
export interface Body extends Pose {
  readonly vel: Vec3;
}

export const vec = (x = 0, y = 0, z = 0): Vec3 => ({ x, y, z });
export const add = (a: Vec3, b: Vec3): Vec3 => vec(a.x + b.x, a.y + b.y, a.z + b.z);
export const sub = (a: Vec3, b: Vec3): Vec3 => vec(a.x - b.x, a.y - b.y, a.z - b.z);
export const scale = (v: Vec3, k: number): Vec3 => vec(v.x * k, v.y * k, v.z * k);
export const dot = (a: Vec3, b: Vec3): number => a.x * b.x + a.y * b.y + a.z * b.z;
export const length = (v: Vec3): number => Math.sqrt(dot(v, v));
export const distance = (a: Vec3, b: Vec3): number => length(sub(a, b));
export const lerp = (a: Vec3, b: Vec3, t: number): Vec3 => add(a, scale(sub(b, a), t));
export const clamp = (v: number, low: number, high: number): number => Math.min(Math.max(v, low), high);

/** Returns v at the length 1, or zero if it is zero. */
export function unit(v: Vec3): Vec3 {
  const size = length(v);
  return size > 0 ? scale(v, 1 / size) : vec();
}
