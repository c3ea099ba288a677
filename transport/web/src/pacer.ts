interface Paced {
  takeTick(now: number): boolean;
  msUntilTick(now: number): number | undefined;
}

/** The timer that calls back when a replica's next input is due. */
export class Pacer {
  private timer: ReturnType<typeof setTimeout> | undefined;
  private stopped = false;

  constructor(
    private readonly replica: Paced,
    private readonly call: () => void,
  ) {}

  /** Makes the calls that are due, and sets the timer for the next. Each snapshot changes when that is. */
  readonly run = (): void => {
    clearTimeout(this.timer);
    const now = performance.now();
    while (!this.stopped && this.replica.takeTick(now)) this.call();
    const wait = this.replica.msUntilTick(now);
    if (!this.stopped && wait !== undefined) this.timer = setTimeout(this.run, Math.ceil(wait));
  };

  /** Lasts for good. */
  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }
}
