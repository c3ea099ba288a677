import assert from "node:assert/strict";
import { test } from "node:test";
import { Writer } from "../src/codec.js";
import { LiveReplica } from "../src/replica.js";
import { Block, Op } from "../src/wire.js";
import { flushed, ownSpawn, snapshot, welcome } from "./vectors.js";

const TICK_MS = 33;

/** Plays for 20 s with a round trip of 40 ms, and snapshots that are up to `jitter` later. */
function play(jitter: number): { latencyMs: number; uneven: number } {
  const replica = new LiveReplica(welcome);
  const arrivals: number[] = [];
  let [taken, uneven, next] = [0, 0, { at: 0, datagram: snapshot({ seq: 0, tick: 0 }, ownSpawn()) }];
  for (let now = 0; now < 600 * TICK_MS; now++) {
    const tick = now / TICK_MS;
    if (now > 0 && Number.isInteger(tick)) {
      const arrived = arrivals.filter((at) => at <= now).length;
      if (tick > 300 && arrived !== taken + 1) uneven++;
      taken = arrived;
      const datagram = snapshot({ seq: tick, tick, ...(taken > 0 && { input: taken - 1 }) });
      next = { at: now + ((tick * 7) % (jitter + 1)), datagram };
    }
    if (now === next.at) replica.receiveDatagram(next.datagram, now);
    while (replica.takeTick(now)) {
      replica.send("walk", { X: 1 }, now);
      arrivals.push(now + 40);
    }
    flushed(replica, now);
  }
  return { latencyMs: replica.stats.inputLatencyMs, uneven };
}

test("inputs arrive just before the tick, by a margin that follows the jitter", () => {
  const [steady, shaky] = [play(0), play(8)];
  assert.ok(steady.latencyMs > 42 && steady.latencyMs < 47, `${steady.latencyMs} ms`);
  assert.ok(shaky.latencyMs > steady.latencyMs + 8 && shaky.latencyMs < 60, `${shaky.latencyMs} ms`);
  assert.deepEqual([steady.uneven, shaky.uneven], [0, 0]);
});

test("at rest an unchanged input is held, until it changes or stops", () => {
  const rest = (): Writer => new Writer().u8(0).u8(Op.block | (Block.rest << 2)).bytes(Uint8Array.of(12));
  const replica = new LiveReplica(welcome);
  replica.receiveDatagram(snapshot({ seq: 0, tick: 0 }, ownSpawn(), rest()), 0);
  let tick = 0;
  /** Returns the type of each tick's datagram. The server confirms the inputs up to `confirm` first. */
  const types = (ticks: number, x: number | undefined, confirm?: number): string => {
    if (confirm) replica.receiveDatagram(snapshot({ seq: confirm, tick, input: confirm }, rest()), tick * TICK_MS);
    return Array.from({ length: ticks }, () => {
      const now = ++tick * TICK_MS;
      assert.ok(replica.takeTick(now));
      if (x !== undefined) replica.send("walk", { X: x }, now);
      return flushed(replica, now).datagram[0]?.[1] ?? "-";
    }).join("");
  };
  assert.equal(types(12, 0), "222222224-4-");
  assert.equal(types(24, 0, 8), "-".repeat(24));
  assert.equal(types(9, 1), "222222224");
  assert.equal(types(4, undefined, 17), "-2-2");
  assert.ok(replica.atRest && tick - replica.screenTick(tick * TICK_MS) + welcome.tick < 1.1);
});
