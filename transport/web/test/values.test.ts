import assert from "node:assert/strict";
import { test } from "node:test";
import { ProtocolError, Reader, Writer, fromHex, toHex } from "../src/codec.js";
import { type Step, readDifference, stepsBetween } from "../src/difference.js";
import { encodeInput } from "../src/outbox.js";
import { type Field, type Key, type Type, type Value, readValue, trimmed, zero } from "../src/values.js";
import type { World } from "../src/wire.js";
import { Random, encode, writeDifference } from "./random.js";
import { welcome } from "./vectors.js";

function forSeeds(count: number, check: (random: Random, type: Type, seed: string) => void): void {
  for (let seed = 1; seed <= count; seed++) {
    const random = new Random(seed);
    check(random, random.type(random.below(4)), `seed ${seed}`);
  }
}

/** Follows steps as a game's own copy of a collection would. */
function follow(type: Type, old: Value, steps: Step[]): Value {
  if (type.type === "map") {
    const items = new Map(old as Map<Key, Value>);
    for (const { op, key, before, value } of steps) {
      assert.deepEqual(items.get(key), before);
      if (op === "removed") items.delete(key);
      else items.set(key, value);
    }
    return items;
  }
  const items = [...(old as Value[])];
  while (type.type === "array" && items.length < type.len) items.push(zero(type.of));
  for (const { op, key, before, value } of steps) {
    const [gone] = items.splice(Number(key), op === "inserted" ? 0 : 1, ...(op === "removed" ? [] : [value]));
    assert.deepEqual(gone, before);
  }
  return type.type === "array" ? trimmed(type, items) : items;
}

test("any value comes back from its encoding, and from a difference, whose steps lead to it too", () => {
  forSeeds(2000, (random, type, seed) => {
    const old = random.value(type);
    const [now, copy] = [random.value(type, old), structuredClone(old)];
    assert.deepEqual(readValue(new Reader(encode(type, now)), type), now, seed);

    const [from, steps] = [new Reader(writeDifference(new Writer(), type, old, now).finish()), [] as Step[]];
    const got = readDifference(from, type, old, steps);
    assert.deepEqual([got, from.remaining, old], [now, 0, copy], seed);
    if (now instanceof Map) assert.deepEqual([...(got as Map<Key, Value>).keys()], [...now.keys()], seed);
    if (!["array", "list", "map"].includes(type.type)) return;
    assert.deepEqual([follow(type, old, steps), follow(type, old, stepsBetween(type, old, now))], [now, now], seed);
  });
});

test("garbage gives a valid value or a ProtocolError, and leaves the old value as it was", () => {
  const outcomes = { valid: 0, refused: 0 };
  forSeeds(3000, (random, type, seed) => {
    const old = random.value(type);
    const [now, copy] = [random.value(type, old), structuredClone(old)];
    for (const [bytes, read] of [
      [encode(type, now), (from: Reader) => readValue(from, type)],
      [writeDifference(new Writer(), type, old, now).finish(), (from: Reader) => readDifference(from, type, old)],
    ] as const) {
      const garbage = [...bytes];
      garbage.splice(
        random.below(garbage.length),
        random.below(3),
        ...random.upTo(3, () => random.below(random.pick([8, 256]))),
      );
      try {
        const got = read(new Reader(Uint8Array.from(garbage)));
        assert.deepEqual(readValue(new Reader(encode(type, got)), type), got, seed);
        outcomes.valid++;
      } catch (error) {
        if (!(error instanceof ProtocolError)) throw error;
        outcomes.refused++;
      }
      assert.deepEqual(old, copy, seed);
    }
  });
  assert.ok(outcomes.valid > 500 && outcomes.refused > 500, JSON.stringify(outcomes));
});

const word: Type = { type: "string", size: 0, max: 16 };
const byte: Type = { type: "uint", size: 1 };

test("a false count is refused before anything is made for it", () => {
  const empty: Type = { type: "struct", size: 0 };
  assert.throws(
    () => readValue(new Reader(fromHex("ffff3f")), { type: "array", size: 0, len: 1 << 20, of: empty }),
    ProtocolError,
  );
});

test("a map's keys are just keys, in the order of their UTF-8", () => {
  const type: Type = { type: "map", size: 0, max: 8, key: word, of: byte };
  const given = JSON.parse(`{"🗡": 1, "\\uffff": 2, "__proto__": 3, "9": 4, "10": 5}`) as object;
  const got = readValue(new Reader(encode(type, given)), type) as Map<Key, Value>;
  assert.deepEqual([...got.keys()], ["10", "9", "__proto__", "\uffff", "🗡"]);
  assert.equal(got.get("__proto__"), 3);

  const numbered: Type = { ...type, key: byte };
  assert.equal(toHex(encode(numbered, { 10: 1, 9: 2 })), "0209020a01");
  assert.throws(() => encode(numbered, new Map<Key, Value>().set(1, 1).set(1n, 2)), /it\["1"\] must be given once/);
  assert.throws(() => encode(numbered, { x: 1 }), /a key of it must be a whole number/);
});

const game = (field: Type, options: object): World => ({
  ...welcome.world,
  inputs: [{ name: "say", fields: [{ ...field, name: "Value" } satisfies Field], ...options }],
});

test("a bare input takes its value alone or as Value", () => {
  for (const value of ["hi", { Value: "hi" }]) {
    const { item, fields } = encodeInput(game(word, { bare: true }), "say", value);
    assert.deepEqual([toHex(item), fields], ["00026869", { Value: "hi" }]);
  }
  assert.throws(() => encodeInput(game(word, {}), "say", "hi"), /say must be an object/);
});

test("an input that the server would refuse says why", () => {
  const say =
    (field: Type, Value: unknown, reliable = true) =>
    () =>
      encodeInput(game(field, { reliable }), "say", { Value });
  const numbers: Type = { type: "list", size: 0, max: 1 << 16, of: { type: "int", size: 8 } };
  const long: Type = { ...word, max: 1 << 20 };
  assert.throws(say(word, "é".repeat(9)), /TypeError: say.Value must be at most 16 bytes of UTF-8, and has 18/);
  assert.throws(say(word, "a🗡".slice(0, 2)), /say.Value must be valid Unicode.*at index 1/);
  assert.throws(say({ type: "text", size: 8 }, "\udc00"), /valid Unicode/);
  assert.throws(say({ type: "bytes", size: 0, max: 2 }, [1]), /a Uint8Array of at most 2 bytes/);
  assert.throws(say({ type: "struct", size: 0 }, new Map([["X", 1]])), /must be an object/);
  assert.throws(say({ type: "colour", size: 0 } as unknown as Type, "red"), /newer than this client/);
  say(long, "x".repeat(65_533))();
  assert.throws(say(long, "x".repeat(65_534)), /RangeError: the input "say" takes 65537 bytes, and the most is 65536/);
  say(long, "x".repeat(119), false)();
  assert.throws(say(long, "x".repeat(120), false), /takes 121 bytes, and the most is 120/);
  // These take a byte each on the wire, and eight in the server.
  say(numbers, new Array(8191).fill(0))();
  assert.throws(say(numbers, new Array(8192).fill(0)), /takes 65538 bytes/);
});
