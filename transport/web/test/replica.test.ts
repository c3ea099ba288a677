import assert from "node:assert/strict";
import { test } from "node:test";
import { Writer } from "../src/codec.js";
import { add, vec } from "../src/index.js";
import { LiveReplica } from "../src/replica.js";
import type { ViewHandlers } from "../src/types.js";
import { type Snapshot, chestSpawn, despawn, flushed, idOf, moved, ownSpawn, snapshot, welcome } from "./vectors.js";

const TICK_MS = 33;

/** A replica that has had its first snapshot, with a chest in slot 1 that is 100 units away. */
function begin(handlers: ViewHandlers = {}, move = 0): LiveReplica {
  const replica = new LiveReplica(welcome, handlers);
  replica.receiveDatagram(snapshot({ seq: 0, tick: 0 }, ownSpawn(), chestSpawn(1, 100, move)), 0);
  return replica;
}

function receive(replica: LiveReplica, header: Snapshot, ...records: Writer[]): void {
  replica.receiveDatagram(snapshot(header, ...records), header.tick * TICK_MS);
}

test("each kind of view error is found, and what is lawful is not", () => {
  const cases: [RegExp, Partial<Snapshot>, ...Writer[]][] = [
    [/^$/, { x: 100 }, moved(1, 50), despawn(9, 1)],
    [/^$/, { x: 5000, teleports: 1 }, despawn(1, 5)],
    [/avatar jumped 500/, { x: 500 }],
    [/earlier tick/, { tick: -1 }],
    [/slot 2, which holds nothing/, {}, moved(2, 0)],
    [/while slot 1 holds/, {}, chestSpawn(2, 100, 0, idOf(1))],
    [/chest 0+1 jumped 900/, {}, moved(1, 1000)],
    [/100 units away.*"range"/, {}, despawn(1, 1)],
    [/view cap, with 0 of 256/, {}, despawn(1, 2)],
    [/"filter"/, {}, despawn(1, 3)],
    [/"logout"/, {}, despawn(1, 6)],
    [/"sight"/, {}, despawn(1, 9)],
  ];
  for (const [want, header, ...records] of cases) {
    const errors: string[] = [];
    const replica = begin({ viewError: (message) => errors.push(message) });
    receive(replica, { seq: 1, tick: 1, ...header }, ...records);
    assert.match(errors.join("|"), want);
    assert.equal(replica.stats.viewErrors, errors.length);
  }
});

test("what is seen from afar may come late, and leave for reasons of its own", () => {
  const kinds = welcome.world.kinds.map((kind) => ({ ...kind, distant: true }));
  for (const [code, want] of Object.entries({ 1: "range", 2: "cap", 9: "sight", 10: "team" })) {
    const heard: string[] = [];
    const replica = new LiveReplica(
      { ...welcome, world: { ...welcome.world, kinds } },
      { viewError: (message) => heard.push(message), leave: (_, reason) => heard.push(reason) },
    );
    receive(replica, { seq: 0, tick: 0 }, ownSpawn(), chestSpawn(1, 100));
    receive(replica, { seq: 1, tick: 1 }, moved(1, 1000));
    receive(replica, { seq: 2, tick: 2 }, despawn(1, Number(code)));
    assert.deepEqual(heard, [want]);
  }
});

test("a change brings the fields from before, and a repeated spawn is none", () => {
  const changes: unknown[] = [];
  const replica = begin({ change: ({ fields }, before) => changes.push([before.Open, fields.Open]) });
  receive(replica, { seq: 1, tick: 1 }, chestSpawn(1, 100));
  receive(replica, { seq: 2, tick: 2 }, new Writer().uvarint(1).u8(0x20).uvarint(1).u8(1));
  assert.deepEqual(changes, [[false, true]]);
});

test("an entity is interpolated between keyframes, and extrapolated only so far", () => {
  const replica = begin({}, 10);
  receive(replica, { seq: 1, tick: 4 }, moved(1, 140, -20));
  const xs = [-5, 0.5, 3.5, 4.5, 6, 100].map((tick) => replica.entity(idOf(1))?.at(welcome.tick + tick).pos.x);
  assert.deepEqual(xs, [100, 105, 135, 130, 100, -20]);
});

test("the screen trails further on a worse link, and never runs backwards", () => {
  const delayOn = (jitterMs: number, every: number): number => {
    const replica = begin();
    let screen = -Infinity;
    for (let tick = every, seq = 1; tick <= 300; tick += every, seq++) {
      const now = tick * TICK_MS + (seq % 2) * jitterMs;
      replica.receiveDatagram(snapshot({ seq, tick }), now);
      const next = replica.screenTick(now);
      assert.ok(next > screen && next <= replica.tick, `on tick ${tick}`);
      screen = next;
    }
    return replica.tick - screen;
  };
  const clean = delayOn(0, 1);
  assert.ok(Math.abs(clean - 1) < 0.01, `${clean}`);
  assert.ok(delayOn(25, 1) > clean + 0.5);
  assert.ok(delayOn(0, 3) > clean + 1.5);
});

test("prediction answers at once, is corrected without a jump, and is placed by a teleport", () => {
  const replica = begin();
  replica.predict((body, { fields }) => ({ ...body, pos: add(body.pos, vec(Number(fields.X))) }));
  for (let i = 0; i < 3; i++) replica.send("walk", { X: 10.1 }, 0);
  flushed(replica);
  assert.equal(replica.predicted.pos.x, 30, "it uses the rounded input");
  assert.deepEqual(
    [0, 20.625, 100].map((now) => replica.smoothed(now).pos.x),
    [0, 15, 30],
  );

  receive(replica, { seq: 1, tick: 1, x: 10, input: 0 });
  assert.equal(replica.stats.corrections, 0);
  receive(replica, { seq: 2, tick: 2, x: 12, input: 1 });
  assert.deepEqual([replica.predicted.pos.x, replica.smoothed(100).pos.x, replica.stats.corrections], [22, 30, 1]);
  assert.ok(Math.abs(replica.smoothed(200).pos.x - 22 - 8 / Math.E) < 1e-9);

  receive(replica, { seq: 3, tick: 10, x: 900, input: 1, teleports: 1 });
  assert.equal(replica.smoothed(330).pos.x, 910);
});

test("a burst of inputs goes in several datagrams, and a long gap empties the acknowledgement", () => {
  const replica = begin();
  for (let i = 0; i < 10; i++) replica.send("walk", { X: i });
  const newest = flushed(replica).datagram.map((hex) => hex.slice(22, 26));
  assert.deepEqual(newest, ["0200", "0400"], "the eighth and the tenth, counting from 65531");

  receive(replica, { seq: 33, tick: 33, input: 9 });
  replica.send("walk", {});
  assert.equal(flushed(replica).datagram[0]?.slice(14, 22), "01000000");
});
