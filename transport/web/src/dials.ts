// When to dial again. A page cannot afford many failed handshakes: Chromium remembers each for five minutes, and with
// n of them holds the next dial back for 10 ms × 2^(n−1), give or take half, up to a minute.
import type { Server } from "./wire.js";

const REMEMBERED_MS = 5 * 60_000;
/** The pause after the first, second, ... failure that the browser remembers. Most outages are short restarts. */
const PAUSES_MS = [1500, 4000, 5000, 6000, 6000, 7000, 13_000, 16_000, 19_000, 22_000, 25_000];
/** How many nodes are tried without a pause when a connection is lost. */
const FIRST_TRIES = 3;

/** When handshakes failed. The browser counts by page, so all clients share this. */
let failures: number[] = [];

function remembered(): number {
  failures = failures.filter((at) => performance.now() - at < REMEMBERED_MS);
  return failures.length;
}

export function countFailedHandshake(): void {
  failures.push(performance.now());
}

/** The longest that the browser may now hold a dial back. */
export const browserDelayMs = (): number => 1.5 * Math.min(5 * 2 ** remembered(), 60_000);

/** How long a server that has stopped gets to restart before it is dialled on a guess, and how often it is asked. */
const RESTART_MS = 4000;
const ASK_MS = 150;

/** Waits until `ask` succeeds or the server is no longer `wanted`, so that a quick restart costs no failed dial. */
export async function awaitRestart(ask: () => unknown, wanted: () => boolean): Promise<void> {
  for (const deadline = performance.now() + RESTART_MS; wanted() && performance.now() < deadline; ) {
    await new Promise((resolve) => setTimeout(resolve, ASK_MS * (0.5 + Math.random())));
    try {
      await ask();
      return;
    } catch {
      // It is still away.
    }
  }
}

const keyOf = ({ address, browser_sha256: hashes }: Server): string => [address, ...(hashes ?? [])].join();

/** Spreads the dials of one outage over its servers, and over time. */
export class DialSchedule {
  /** When each server's last dial began if it failed, or -Infinity if the server answered. */
  private readonly failedAt = new Map<string, number>();
  /** Keeps the pages that lost one server from all dialling at the same moments. */
  private readonly jitter = 0.9 + Math.random() / 5;

  /** Drops repeats, and puts those last that have failed last. */
  order(servers: Server[]): Server[] {
    const unique = new Map(servers.map((server) => [keyOf(server), server]));
    const at = (server: Server): number => Math.max(this.failedAt.get(keyOf(server)) ?? -1, -1);
    return [...unique.values()].sort((a, b) => at(a) - at(b));
  }

  /** Whether to dial a server now. Pauses are longer while it is `knownDown`, to save dials for its return. */
  due(server: Server, knownDown: boolean): boolean {
    const last = this.failedAt.get(keyOf(server));
    const failed = [...this.failedAt.values()].filter(Number.isFinite);
    if (last === -Infinity || (last === undefined && failed.length < FIRST_TRIES)) return true;
    const pauseMs = PAUSES_MS[Math.min(remembered(), PAUSES_MS.length) - 1] ?? 0;
    return performance.now() - Math.max(...failed) >= pauseMs * this.jitter * (knownDown ? 3 : 1);
  }

  record(server: Server, began: number, answered: boolean): void {
    this.failedAt.set(keyOf(server), answered ? -Infinity : began);
  }
}
