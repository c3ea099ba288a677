import { type Body, type Vec3, add, clamp, distance, scale, sub, vec } from "./geometry.js";
import type { Sent } from "./outbox.js";
import type { Input } from "./types.js";

/** How far off, in units, a prediction may be without being corrected. */
const SLACK = 1;
/** The time constant with which a correction is blended in. */
const SMOOTHING_MS = 100;
/** How many ticks a step is spread over on screen. More than one hides an input that comes a little late. */
const STRIDE_TICKS = 1.25;

export type Step = (body: Body, input: Input) => Body;

/** Runs the avatar ahead of the server. */
export class Prediction {
  /** Where the last input leads, and where the last confirmed one did. */
  body: Body;
  private settled: Body;
  /** What is left to hide of past corrections. */
  private offset = vec();
  private offsetAt = 0;
  /** What the screen had yet to show of the latest steps, at strideAt. */
  private stride = vec();
  private strideAt = 0;
  private strideMs = 1;

  constructor(
    private readonly step: Step,
    actual: Body,
    underWay: readonly Sent[],
  ) {
    this.body = this.settled = actual;
    this.replay(actual, underWay);
  }

  advance(input: Input, now: number, tickMs: number): Body {
    const before = this.body;
    this.body = this.step(before, input);
    this.stride = add(this.unshown(now), sub(this.body.pos, before.pos));
    [this.strideAt, this.strideMs] = [now, STRIDE_TICKS * tickMs];
    return this.body;
  }

  /** Starts again, without smoothing, from where a login or a teleport has put the avatar. */
  place(actual: Body, underWay: readonly Sent[]): void {
    this.replay(actual, underWay);
    this.offset = this.stride = vec();
  }

  /** Holds the server's body against what was predicted for the same input, and reports whether they differed. */
  reconcile(actual: Body, confirmed: Sent | undefined, underWay: readonly Sent[], periodMs: number): boolean {
    this.settled = confirmed?.predicted ?? this.settled;
    const drift = (distance(this.settled.vel, actual.vel) * periodMs) / 1000;
    if (distance(this.settled.pos, actual.pos) <= SLACK && drift <= SLACK) return false;
    this.correct(actual, underWay);
    return true;
  }

  /** Predicts the inputs under way again, and leaves the difference to be blended in. */
  correct(actual: Body, underWay: readonly Sent[]): void {
    const before = this.body.pos;
    this.replay(actual, underWay);
    this.offset = add(this.offset, sub(before, this.body.pos));
  }

  smoothed(now: number): Body {
    this.offset = scale(this.offset, Math.exp(-Math.max(now - this.offsetAt, 0) / SMOOTHING_MS));
    this.offsetAt = now;
    return { ...this.body, pos: sub(add(this.body.pos, this.offset), this.unshown(now)) };
  }

  private unshown(now: number): Vec3 {
    return scale(this.stride, clamp(1 - (now - this.strideAt) / this.strideMs, 0, 1));
  }

  private replay(actual: Body, underWay: readonly Sent[]): void {
    this.body = this.settled = actual;
    for (const input of underWay) input.predicted = this.body = this.step(this.body, input);
  }
}
