import type { Id } from "./codec.js";
import { type Pose, type Vec3, add, clamp, lerp, scale, vec } from "./geometry.js";
import { type Layout, layoutOf } from "./kind.js";
import type { EntityOf } from "./types.js";
import { type Fields, zeroFields } from "./values.js";
import type { KindDescription } from "./wire.js";

/** Where an entity was on a tick, and how far it goes on each tick after. */
export interface Keyframe extends Pose {
  readonly tick: number;
  readonly move: Vec3;
}

/** Enough to interpolate half a second back, with a keyframe on every tick. */
const KEPT_KEYFRAMES = 17;
/** How many ticks beyond the newest snapshot an entity keeps going. */
const MAX_EXTRAPOLATION = 8;
const NOWHERE: Keyframe = { tick: 0, pos: vec(), move: vec(), yaw: 0 };

const wrapAngle = (angle: number): number => angle - 2 * Math.PI * Math.round(angle / (2 * Math.PI));

/** An entity as the view keeps it. */
export class Tracked implements EntityOf<string, Fields, Record<string, Fields>> {
  readonly kind: string;
  readonly layout: Layout;
  fields: Fields;
  components: Readonly<Record<string, Fields>>;
  /** Oldest first. */
  keyframes: Keyframe[] = [];

  constructor(
    readonly id: Id,
    readonly description: KindDescription,
    readonly mine: boolean,
    private readonly time: { readonly tick: number; readonly periodMs: number },
  ) {
    this.kind = description.name;
    this.layout = layoutOf(description);
    this.fields = zeroFields(description.fields);
    this.components = zeroFields(this.layout.components) as Record<string, Fields>;
  }

  get motion(): Keyframe {
    return this.keyframes.at(-1) ?? NOWHERE;
  }

  get pos(): Vec3 {
    return this.on(this.time.tick).pos;
  }

  get vel(): Vec3 {
    return scale(this.motion.move, 1000 / this.time.periodMs);
  }

  get yaw(): number {
    return this.motion.yaw;
  }

  at(tick: number): Pose {
    const limited = clamp(tick, 0, this.time.tick + MAX_EXTRAPOLATION);
    const whole = Math.floor(limited);
    const [from, to, part] = [this.on(whole), this.on(whole + 1), limited - whole];
    return { pos: lerp(from.pos, to.pos, part), yaw: wrapAngle(from.yaw + part * wrapAngle(to.yaw - from.yaw)) };
  }

  follow(keyframe: Keyframe): void {
    if (this.motion.tick === keyframe.tick) this.keyframes.pop();
    if (this.keyframes.push(keyframe) > KEPT_KEYFRAMES) this.keyframes.shift();
  }

  /** What the server's keyframes say of a tick. */
  private on(tick: number): Pose {
    const k = this.keyframes.findLast((keyframe) => keyframe.tick <= tick) ?? this.keyframes[0] ?? NOWHERE;
    return { pos: add(k.pos, scale(k.move, Math.max(tick - k.tick, 0))), yaw: k.yaw };
  }
}
