import assert from "node:assert/strict";
import { test } from "node:test";
import { ProtocolError, Reader, fromHex, toHex } from "../src/codec.js";
import { readDifference } from "../src/difference.js";
import { type Entity, type Vec3, add, connect, distance, scale, vec } from "../src/index.js";
import { encodeInput } from "../src/outbox.js";
import { LiveReplica } from "../src/replica.js";
import { type Type, type Value, readValue } from "../src/values.js";
import type { View } from "../src/view.js";
import { FIRST_SEQ, REASONS, ahead, frame, helloMessage, readHeader, readNodes, readWelcome } from "../src/wire.js";
import { Network } from "./network.js";
import { encode } from "./random.js";
import { type Step, flushed, vectors, welcome } from "./vectors.js";

const triple = ({ x, y, z }: Vec3): number[] => [x, y, z];
const turns = (yaw: number): number => Math.round((yaw * 32768) / Math.PI) & 0xffff;

/** Gives a value the form that it has in the vectors. */
function asJson(value: unknown): unknown {
  const replace = (_: string, part: unknown): unknown => {
    if (part instanceof Map) return Object.fromEntries(part);
    return part instanceof Uint8Array ? Buffer.from(part).toString("base64") : part;
  };
  return JSON.parse(JSON.stringify(value, replace));
}

/** Reads all of hex: as a difference, if there is an old value. */
function read(type: Type, hex: string, oldHex?: string): Value {
  const from = new Reader(fromHex(hex));
  const value = oldHex === undefined ? readValue(from, type) : readDifference(from, type, read(type, oldHex));
  assert.equal(from.remaining, 0, hex);
  return value;
}

test("values decode and encode", () => {
  for (const { type, value, hex } of vectors.values) {
    assert.deepEqual(asJson(read(type, hex)), value);
    assert.equal(toHex(encode(type, read(type, hex))), hex);
  }
});

test("differences apply", () => {
  for (const { type, old_hex, old, hex, new: now } of vectors.differences) {
    assert.deepEqual(asJson([read(type, old_hex), read(type, hex, old_hex)]), [old, now], hex);
  }
});

test("invalid values and differences are refused", () => {
  for (const { name, type, old_hex, hex } of vectors.invalid_values) {
    if (old_hex !== undefined) read(type, old_hex);
    assert.throws(() => read(type, hex, old_hex), ProtocolError, name);
  }
});

test("the login is as the vectors say", () => {
  const { hello } = vectors;
  assert.equal(toHex(frame(helloMessage({ guest: hello.means.guest }))), hello.frame_prefix + hello.hex);
  assert.deepEqual(welcome, vectors.welcome.means);
  assert.deepEqual(readNodes(fromHex(vectors.nodes.hex)), vectors.nodes.means);
});

const withReasonAsName = (event: { reason?: number }): object =>
  event.reason === undefined ? event : { ...event, reason: REASONS[event.reason] ?? "unknown" };

function follow(welcomeHex: string, steps: Step[]): LiveReplica {
  const events: unknown[] = [];
  const replica = new LiveReplica(readWelcome(fromHex(welcomeHex)), {
    enter: ({ id }) => events.push({ enter: id }),
    leave: ({ id }, reason) => events.push({ leave: id, reason }),
    notice: ({ name, ...rest }) => events.push({ notice: name, ...rest }),
    relay: ({ id }, data) => events.push({ relay: toHex(data), source: id }),
    global: ({ name, value }) => events.push({ global: name, fields: value }),
    viewError: (message) => assert.fail(message),
  });
  const describe = ({ id, kind, mine, fields, components, pos, yaw }: Entity): object => {
    return {
      id,
      kind,
      mine,
      fields,
      ...(Object.keys(components).length > 0 && { components }),
      pos: triple(pos),
      yaw: turns(yaw),
    };
  };
  let newest = FIRST_SEQ - 1;
  for (const { name, from, via, hex, means } of steps) {
    if (from === "client") {
      const fresh = means.newest === undefined ? undefined : ahead(means.newest, newest);
      for (const input of means.inputs?.slice(0, fresh).reverse() ?? []) replica.send(input.name, input.fields);
      if (means.relay) replica.relay(fromHex(means.relay));
      newest = means.newest ?? newest;
      assert.equal(flushed(replica)[via][0], hex, name);
      continue;
    }
    if (via === "stream") replica.receiveMessage(fromHex(hex), 0);
    else replica.receiveDatagram(fromHex(hex), 0);
    assert.deepEqual(asJson(events.splice(0)), means.events?.map(withReasonAsName), name);
    assert.equal(replica.tick, means.tick, name);
    assert.equal(replica.atRest, means.rest !== undefined, name);
    assert.equal((Reflect.get(replica, "view") as View).restTicks, means.rest ?? 0, name);
    const view = replica.self ? [replica.self, ...replica.others()] : replica.others();
    assert.deepEqual(asJson(view.map(describe)), means.view, name);
    if (!means.header) continue;
    const header = readHeader(new Reader(fromHex(hex).subarray(1)));
    assert.deepEqual(
      { ...header, pos: triple(header.pos), vel: triple(header.vel), yaw: turns(header.yaw) },
      means.header,
    );
  }
  return replica;
}

test("a replica follows the session, and says what the vectors' client says", () => {
  assert.equal(follow(vectors.welcome.hex, vectors.session).stats.stale, 1);
});

for (const { name, welcome, steps } of vectors.sessions) {
  test(`a replica follows the session "${name}"`, () => void follow(welcome.hex, steps));
}

test("a transfer is as the vectors say", async (t) => {
  const { transfer, hello, switch: last } = vectors.transfer;
  const net = new Network(t);
  const client = await connect({ server: { address: "a:1" }, guest: "ada" });
  t.after(client.close.bind(client));
  const first = net.last;
  net.answer = () => undefined;
  const items = Array.from({ length: 310 }, (_, n) => n % 100);
  for (const Item of items) client.replica.send("buy", { Item });
  await net.pass(100);

  first.write(frame(fromHex(transfer.hex)));
  await net.pass(100);
  const second = net.last;
  assert.equal(second.address, transfer.means.to.address);
  assert.equal(JSON.stringify(second.hello), new TextDecoder().decode(fromHex(hello.hex).subarray(1)));
  assert.deepEqual([first.open, second.messages.length], [true, 0]);

  first.write(frame(fromHex(last.hex)));
  await net.pass(100);
  assert.deepEqual([first.open, second.open], [false, true]);
  assert.deepEqual(
    second.messages.map((message) => message.at(-1)),
    items.slice(last.means.read),
  );
});

test("prediction is as the vectors say", () => {
  const replica = new LiveReplica(welcome);
  const speed = Number(replica.shared("speed"));
  replica.predict((body, { fields }) => {
    const pos = add(body.pos, scale(vec(Number(fields.X), Number(fields.Y)), speed));
    return { ...body, pos: { ...pos, x: Math.min(pos.x, welcome.world.max[0]) } };
  });
  for (const { snapshot, walk, hex, pos } of vectors.prediction) {
    if (snapshot) replica.receiveDatagram(fromHex(snapshot), 0);
    if (walk) {
      assert.equal(toHex(encodeInput(welcome.world, "walk", walk).item.subarray(1)), hex);
      replica.send("walk", walk, 0);
      flushed(replica);
    }
    assert.ok(distance(replica.predicted.pos, vec(...pos)) < 1e-9, JSON.stringify(replica.predicted));
  }
});

test("invalid snapshots are refused", () => {
  for (const { name, hex } of vectors.invalid) {
    const replica = new LiveReplica(welcome);
    assert.throws(replica.receiveDatagram.bind(replica, fromHex(hex), 0), ProtocolError, name);
  }
});
