/** How many ticks the calls go on without a snapshot. The server would skip more. */
const MAX_AHEAD = 8;

interface Paced {
  readonly tick: number;
  readonly periodMs: number;
  readonly speed: number;
}

/** Calls back as often as the server ticks, however its clock drifts or stalls and whichever snapshots are lost. */
export class Pacer {
  /** The last tick that has had its call, and when the next should have had it. */
  private tick = -1;
  private due = 0;
  /** Stands in for snapshots that do not come. */
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly replica: Paced,
    private readonly call: () => void,
    private readonly now: () => number = () => performance.now(),
  ) {}

  onSnapshot(): void {
    // The next snapshot may be a little late before the clock takes over.
    this.waitUntil(this.now() + 1.5 * this.tickMs);
    // If the clock has run ahead of a server that stalled, this lets the server catch up.
    if (this.replica.tick <= this.tick) return;
    this.tick = this.replica.tick;
    this.call();
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  private get tickMs(): number {
    return this.replica.periodMs / this.replica.speed;
  }

  private waitUntil(due: number): void {
    this.stop();
    this.due = due;
    this.timer = setTimeout(this.onTime, due - this.now());
  }

  private readonly onTime = (): void => {
    if (this.tick >= this.replica.tick + MAX_AHEAD) return;
    // A page that has stalled must not make up for it.
    const [next, now] = [this.due + this.tickMs, this.now()];
    this.waitUntil(next < now ? now + this.tickMs : next);
    this.tick++;
    this.call();
  };
}
