import assert from "node:assert/strict";
import { test } from "node:test";
import { ProtocolError, Reader, Writer, fromHex, toHex } from "../src/codec.js";
import { writeValue } from "../src/encoding.js";
import { LiveReplica } from "../src/replica.js";
import type { Type } from "../src/values.js";
import { Frames, frame } from "../src/wire.js";
import { flushed, welcome } from "./vectors.js";

const encode = (type: Type, value: unknown): string => toHex(writeValue(new Writer(), type, value, "it").finish());

test("integers of 64 bits lose nothing", () => {
  for (const n of [0, 127, 128, 2 ** 49, 2 ** 53 - 1, 2n ** 53n, 2n ** 64n - 1n]) {
    assert.equal(new Reader(new Writer().uvarint(n).finish()).uvarint(), n);
  }
  for (const n of [0, -1, 2 ** 53 - 1, 1 - 2 ** 53, 2n ** 63n - 1n, -(2n ** 63n)]) {
    assert.equal(new Reader(new Writer().varint(n).finish()).varint(), n);
  }
  assert.throws(() => new Reader(fromHex("ffffffffffffffffff02")).uvarint(), ProtocolError);
});

test("a step rounds half away from zero, and an array leaves out its last zeros", () => {
  const half: Type = { type: "float", size: 8, step: 0.5 };
  assert.deepEqual(
    [0.25, -0.25, -0.1].map((n) => encode(half, n)),
    ["02", "01", "00"],
  );
  assert.equal(encode({ type: "array", size: 32, len: 4, of: half }, [0, 1, 0.1, 0]), "020004");
});

test("an input that does not fit says why, and nothing is sent", () => {
  const replica = new LiveReplica(welcome);
  for (const [name, fields, message] of [
    ["run", {}, /no input "run"; it has: walk, buy/],
    ["walk", { x: 1 }, /walk has no field "x"; it has: X, Y/],
    ["walk", { X: NaN }, /walk\.X must be a number/],
    ["buy", { Item: 256 }, /buy\.Item must be a whole number that fits in uint8/],
    ["buy", { Item: 1.5 }, /whole number/],
  ] as const) {
    assert.throws(() => {
      replica.send(name, fields);
    }, message);
  }
  assert.throws(replica.relay.bind(replica, new Uint8Array(401)), /from 1 to 400/);
  assert.throws(() => encode({ type: "text", size: 3 }, "éé"), /at most 3 bytes/);
  assert.throws(() => encode({ type: "id", size: 8 }, "12"), /16 hexadecimal digits/);
  assert.deepEqual(flushed(replica), { datagram: [], stream: [] });
});

test("frames survive any chunking", () => {
  const messages = [Uint8Array.of(1), new Uint8Array(300).fill(200), Uint8Array.of(2, 3)];
  const stream = messages.reduce((out, message) => out.raw(frame(message)).u8(0), new Writer()).finish();
  for (let size = 1; size <= stream.length; size++) {
    const frames = new Frames();
    const got: Uint8Array[] = [];
    for (let at = 0; at < stream.length; at += size) got.push(...frames.push(stream.subarray(at, at + size)));
    assert.deepEqual(got, messages, `in chunks of ${size}`);
  }
  assert.throws(() => new Frames().push(new Writer().uvarint(33 << 20).finish()), /too long/);
});
