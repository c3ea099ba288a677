import { MAX_AHEAD, RESYNC_TICKS } from "./clock.js";

/** How many of the last snapshots say when the next is expected. */
const ARRIVALS = 8;
/** A search shortens the lead by a step with each confirmation, and ends SAFETY before inputs stay late. */
const SEARCH_STEP = 1 / 32;
const SAFETY = 1 / 8;
/** What a late input outside a search adds. */
const LATE_STEP = 1 / 16;
/** Is kept to the very next snapshot. With less, QUIC would acknowledge the last one in a packet of its own. */
const LEAST_LEAD = 0.3;
/** That many late inputs in a row are no accident. */
const LATE_RUN = 4;
/** How many snapshots a stall of either end takes to work off. */
const SETTLE_AFTER = 16;
/** A search costs one late input, so searches become rare. */
const FIRST_SEARCH_EVERY = 32;
const LAST_SEARCH_EVERY = 2048;
/** As many inputs as the server takes on one tick. A page that has stalled makes up for no more. */
const MAX_AT_ONCE = 3;

/** The tick that an input was made for, and how long before that tick's snapshot it was sent. */
export interface Timing {
  readonly tick: number;
  lead: number;
}

/**
 * Times per-tick inputs to reach the server just before its tick, by the rule in docs/protocol.md. The input for a
 * tick is due a lead before that tick's snapshot. Its numbers are in ticks.
 */
export class Schedule {
  /** The last tick whose input has been due. */
  tick = 0;

  /** The clock is not used, since it takes seconds to follow a server that has stalled. */
  private readonly arrivals: { tick: number; at: number }[] = [];
  private tickMs = 1;
  /** The mean time by which a snapshot comes after it is expected, and by which an input is made after it is due. */
  private jitter = 0;
  private overshoot = 0;
  /** The part of the lead that is learnt from late inputs. */
  private base = 1;
  /** How many ticks after its own the last input was confirmed. */
  private delay: number | undefined;
  /** Counts down confirmations, and is zero during a search for a shorter lead. */
  private untilSearch = 0;
  private searchEvery = FIRST_SEARCH_EVERY;
  /** Set while a search waits to see whether inputs stay late: the first one's lead, and the delay before it. */
  private doubt: { left: number; lead: number; delay: number } | undefined;
  /** Counts down the snapshots after a stall, from which nothing is learnt. */
  private unsettled = 0;

  /** Takes the first snapshot of a tick. */
  observe(tick: number, now: number, tickMs: number): void {
    if (this.arrivals.length === 0) this.tick = tick;
    const behind = Math.max(this.expected(now) - tick, 0);
    if (behind > RESYNC_TICKS) this.arrivals.length = 0; // inputs must wait for the server to catch up
    if (this.arrivals.push({ tick, at: now }) > ARRIVALS) this.arrivals.shift();
    this.tickMs = tickMs;
    this.jitter += (Math.min(behind, 0.25) - this.jitter) / 16;
    this.unsettled = behind > 1 ? SETTLE_AFTER : Math.max(this.unsettled - 1, 0);
    if (behind > 1) this.doubt = this.delay = undefined;
  }

  /** The tick whose snapshot would arrive at now, if it were as prompt as any of the last. */
  expected(now: number): number {
    return this.arrivals.reduce((most, { tick, at }) => Math.max(most, tick + (now - at) / this.tickMs), 0);
  }

  /** How long after now the next input is due. The margins are bounded, or it would arrive for the tick before. */
  wait(now: number): number {
    let lead = this.base + Math.min(2 * this.jitter, 0.375) + Math.min(2 * this.overshoot, 0.5);
    if (this.untilSearch > 0) lead = Math.max(lead, Math.floor(lead) + LEAST_LEAD);
    return this.tick + 1 - lead - this.expected(now);
  }

  /** Reports whether an input is due, and counts it. */
  take(now: number): boolean {
    const overdue = -this.wait(now);
    // The world was paused during a rest, and has no inputs to catch up on.
    if (overdue < -MAX_AHEAD - 1) this.tick += Math.ceil(overdue);
    if (overdue < 0) return false;
    this.tick += 1 + Math.max(Math.floor(overdue) + 1 - MAX_AT_ONCE, 0);
    this.overshoot += (Math.min(overdue, 0.5) - this.overshoot) / 16;
    return true;
  }

  /** Takes the oldest input that was sent and that the snapshot of `tick` does not confirm. */
  missing(input: Timing, tick: number): void {
    if (this.delay === undefined || tick - input.tick < this.delay) return;
    if (this.untilSearch > 0) this.base += LATE_STEP;
    else this.doubt ??= { left: LATE_RUN, lead: input.lead, delay: this.delay };
    this.delay = undefined;
  }

  /** Takes the newest input that the snapshot of `tick` confirms, after `missing` has had its turn. */
  confirmed(input: Timing, tick: number): void {
    if (this.unsettled > 0) return;
    this.delay = tick - input.tick;
    if (this.untilSearch > 0) {
      this.untilSearch--;
    } else if (!this.doubt) {
      if (this.delay + this.base - SEARCH_STEP < LEAST_LEAD - SAFETY) this.endSearch(this.base + SAFETY);
      else this.base -= SEARCH_STEP;
    } else if (this.delay <= this.doubt.delay) {
      this.doubt = undefined;
    } else if (--this.doubt.left === 0) {
      this.endSearch(this.doubt.lead + SAFETY);
    }
  }

  private endSearch(base: number): void {
    [this.base, this.doubt, this.untilSearch] = [base, undefined, this.searchEvery];
    this.searchEvery = Math.min(4 * this.searchEvery, LAST_SEARCH_EVERY);
  }
}
