import { sameBytes } from "./codec.js";

/** The run of equal inputs that shows a program to send on every tick. */
const HOLD_AFTER = 8;
/** A time between inputs that is surely more than one tick. */
export const PAUSE_TICKS = 1.75;

/** Spares sending the same input on every tick while the view is at rest: the server repeats it instead. */
export class Hold<Input extends { readonly item: Uint8Array }> {
  /** Set while the newest numbered input is one that the server repeats. */
  held = false;
  /** The program's last input, and how many in a row have equalled it, a tick apart. */
  private last: Input | undefined;
  private run = 0;
  /** Whether the program has sent an input since the last flush, and when the last flush after one was. */
  private offered = false;
  private offeredAt = -Infinity;

  /** Takes a per-tick input, and reports whether it must be sent. */
  offer(input: Input, atRest: boolean): boolean {
    const wasHeld = this.held;
    this.run = this.last && sameBytes(input.item, this.last.item) ? this.run + 1 : 0;
    [this.last, this.offered, this.held] = [input, true, atRest && this.run >= HOLD_AFTER];
    return !wasHeld || !this.held;
  }

  /** Returns the held input if the program has stopped sending it. Sending it once more ends the hold. */
  release(now: number, pauseMs: number): Input | undefined {
    const paused = now - this.offeredAt > pauseMs;
    const ended = paused && this.held && !this.offered;
    if (paused) this.run = 0;
    if (ended) this.held = false;
    if (this.offered) [this.offered, this.offeredAt] = [false, now];
    return ended ? this.last : undefined;
  }
}
