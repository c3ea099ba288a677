import { clamp } from "./geometry.js";

/** The error beyond which the clock is set, not steered. */
export const RESYNC_TICKS = 6;
/** Keeps the screen within what the server will rewind. */
const MAX_DELAY_TICKS = 6;
/** How much faster or slower than real time the screen may run while it catches up. */
const MAX_SLEW = 0.1;
/** How many ticks inputs go on without a snapshot. The server would skip more. */
export const MAX_AHEAD = 8;

/**
 * Maps local time to the server's ticks, from when snapshots arrive. It needs no messages of its own: what a player
 * can be shown depends on when snapshots get here, not on when they left.
 */
export class Clock {
  /** What screenTick last returned. */
  screen: number | undefined;
  private screenAt = 0;

  /** A snapshot of `tick` arrives at about `at`. */
  private at = 0;
  private ticksPerMs = 0;
  /** The mean error of that estimate, and a slowly fading maximum of the gap between snapshots, in ticks. */
  private jitter = 0;
  private widest = 1;

  constructor(private tick: number) {}

  /** Notes a snapshot that is `gap` ticks after the one before. */
  observe(tick: number, gap: number, now: number, tickMs: number): void {
    const off = tick - this.arrival(now);
    if (this.ticksPerMs === 0 || Math.abs(off) > RESYNC_TICKS) {
      this.tick = tick;
    } else {
      this.tick = this.arrival(now) + off / 16;
      this.jitter += (Math.abs(off) - this.jitter) / 16;
    }
    this.at = now;
    this.ticksPerMs = 1 / tickMs;
    this.widest = Math.max(Math.min(gap, MAX_DELAY_TICKS), 1 + (this.widest - 1) * 0.99);
  }

  /** Whether snapshots are long overdue since that of `tick`. At rest, two may be lost first. */
  silent(now: number, tick: number, restTicks: number): boolean {
    return this.arrival(now) > tick + MAX_AHEAD + 3 * restTicks;
  }

  /** The tick whose snapshot is due to arrive at now. */
  arrival(now: number): number {
    return this.tick + (now - this.at) * this.ticksPerMs;
  }

  screenTick(now: number): number {
    if (this.ticksPerMs === 0) return this.tick;
    const target = this.arrival(now) - Math.min(this.widest + 3 * this.jitter, MAX_DELAY_TICKS);
    const passed = Math.max(now - this.screenAt, 0) * this.ticksPerMs;
    const steady = (this.screen ?? -Infinity) + passed;
    const off = target - steady;
    this.screen = Math.abs(off) > RESYNC_TICKS ? target : steady + clamp(off, -MAX_SLEW * passed, MAX_SLEW * passed);
    this.screenAt = now;
    return this.screen;
  }
}
