import assert from "node:assert/strict";
import { test } from "node:test";
import { ProtocolError, Reader, Writer, fromHex, toHex } from "../src/codec.js";
import type { Entity, Vec3 } from "../src/index.js";
import { LiveReplica } from "../src/replica.js";
import { readValue, writeValue } from "../src/values.js";
import { FIRST_SEQ, REASONS, ahead, frame, helloMessage, readHeader, readNodes } from "../src/wire.js";
import { flushed, vectors, welcome } from "./vectors.js";

const triple = ({ x, y, z }: Vec3): number[] => [x, y, z];
const turns = (yaw: number): number => Math.round((yaw * 32768) / Math.PI) & 0xffff;

test("values decode and encode", () => {
  for (const { type, value, hex } of vectors.values) {
    assert.deepEqual(readValue(new Reader(fromHex(hex)), type), value);
    assert.equal(toHex(writeValue(new Writer(), type, value, "value").finish()), hex);
  }
});

test("the login is as the vectors say", () => {
  const { hello } = vectors;
  assert.equal(toHex(frame(helloMessage({ guest: hello.means.guest }))), hello.frame_prefix + hello.hex);
  assert.deepEqual(welcome, vectors.welcome.means);
  assert.deepEqual(readNodes(fromHex(vectors.nodes.hex)), vectors.nodes.means);
});

test("a replica follows the session, and says what the vectors' client says", () => {
  const events: unknown[] = [];
  const replica = new LiveReplica(welcome, {
    enter: ({ id }) => events.push({ enter: id }),
    leave: ({ id }, reason) => events.push({ leave: id, reason: REASONS.indexOf(reason) }),
    notice: ({ name, ...rest }) => events.push({ notice: name, ...rest }),
    relay: ({ id }, data) => events.push({ relay: toHex(data), source: id }),
    viewError: (message) => assert.fail(message),
  });
  const describe = ({ id, kind, mine, fields, pos, yaw }: Entity): object => {
    return { id, kind, mine, fields, pos: triple(pos), yaw: turns(yaw) };
  };
  let newest = FIRST_SEQ - 1;
  for (const { name, from, via, hex, means } of vectors.session) {
    if (from === "client") {
      const fresh = means.newest === undefined ? undefined : ahead(means.newest, newest);
      for (const input of means.inputs?.slice(0, fresh).reverse() ?? []) replica.send(input.name, input.fields);
      if (means.relay) replica.relay(fromHex(means.relay));
      newest = means.newest ?? newest;
      assert.equal(flushed(replica)[via][0], hex, name);
      continue;
    }
    if (via === "stream") replica.receiveMessage(fromHex(hex));
    else replica.receiveDatagram(fromHex(hex), 0);
    assert.deepEqual(events.splice(0), means.events, name);
    if (via === "stream") continue;
    const header = readHeader(new Reader(fromHex(hex).subarray(1)));
    assert.deepEqual(
      { ...header, pos: triple(header.pos), vel: triple(header.vel), yaw: turns(header.yaw) },
      means.header,
    );
    assert.equal(replica.tick, means.tick, name);
    assert.ok(replica.self);
    assert.deepEqual([replica.self, ...replica.others()].map(describe), means.view, name);
  }
  assert.equal(replica.stats.stale, 1);
});

test("invalid snapshots are refused", () => {
  for (const { name, hex } of vectors.invalid) {
    const replica = new LiveReplica(welcome);
    assert.throws(replica.receiveDatagram.bind(replica, fromHex(hex), 0), ProtocolError, name);
  }
});
