// Seeded random types and values, and a server's end of differences.
import { Writer } from "../src/codec.js";
import { writeValue } from "../src/encoding.js";
import { type Fields, type Key, type Type, type Value, compareKeys, sameValue, trimmed, zero } from "../src/values.js";

const WORDS = ["", "a", "__proto__", "constructor", "10", "9", "é", "\uffff", "🗡", "\ufeffa", "\u202e"];
const KEYS: Type[] = [
  { type: "int", size: 8 },
  { type: "uint", size: 1 },
  { type: "id", size: 8 },
  { type: "string", size: 0, max: 16 },
];
const SCALARS: Type[] = [
  ...KEYS,
  { type: "bool", size: 1 },
  { type: "timer", size: 8 },
  { type: "float", size: 4 },
  { type: "float", size: 8, step: 0.25 },
  { type: "text", size: 16 },
  { type: "bytes", size: 0, max: 8 },
];

export class Random {
  constructor(private state: number) {}

  /** From 0 up to, but without, n. */
  below(n: number): number {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor(((Math.imul(this.state ^ (this.state >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32) * n);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T;
  }

  upTo<T>(most: number, make: (i: number) => T): T[] {
    return Array.from({ length: this.below(most + 1) }, (_, i) => make(i));
  }

  type(depth: number): Type {
    if (depth === 0) return this.pick(SCALARS);
    const of = this.type(this.below(depth));
    const fields = this.upTo(3, (i) => ({ ...this.type(depth - 1), name: `F${i}` }));
    return this.pick<Type>([
      { type: "array", size: 0, len: 5, of },
      { type: "list", size: 0, max: 6, of },
      { type: "map", size: 0, max: 6, key: this.pick(KEYS), of },
      of.type === "optional" ? of : { type: "optional", size: 0, of },
      { type: "struct", size: 0, fields: [{ ...of, name: "First" }, ...fields] },
    ]);
  }

  /** Parts of `like` are often kept, as they are from one tick to the next. */
  value(type: Type, like?: Value): Value {
    if (like !== undefined && this.below(3) === 0) return like;
    switch (type.type) {
      case "bool":
        return this.below(2) === 1;
      case "int":
        return this.pick([0, -1, 300, -(2n ** 63n), 2n ** 53n]);
      case "uint":
      case "timer":
        return this.pick([0, 1, 9, 10, 255]);
      case "float":
        return this.pick([0, -0.5, 1024.25]);
      case "id":
        return this.pick(["0", "9", "a", "f"]).repeat(16);
      case "text":
      case "string":
        return this.pick(WORDS);
      case "bytes":
        return Uint8Array.from(this.upTo(type.max, () => this.below(3)));
      case "array":
      case "list": {
        const items = this.upTo(5, (i) => this.value(type.of, (like as Value[] | undefined)?.[i]));
        return type.type === "array" ? trimmed(type, items) : items;
      }
      case "map": {
        const keys = this.upTo(type.max, () => this.value(type.key) as Key).sort(compareKeys);
        return new Map(keys.map((key) => [key, this.value(type.of, (like as Map<Key, Value> | undefined)?.get(key))]));
      }
      case "optional":
        return this.below(3) === 0 ? null : this.value(type.of, like ?? undefined);
      case "struct":
        return Object.fromEntries(
          (type.fields ?? []).map((f) => [f.name, this.value(f, (like as Fields | undefined)?.[f.name])]),
        );
    }
  }
}

export const encode = (type: Type, value: unknown): Uint8Array => writeValue(new Writer(), type, value, "it").finish();

/** Writes a difference as docs/protocol.md has it. It need not be the shortest. */
export function writeDifference(to: Writer, type: Type, old: Value, now: Value): Writer {
  const step = (of: Type, a: Value | undefined, b: Value | undefined, begin: (op: number) => Writer): void => {
    if (a === undefined && b !== undefined) begin(2).raw(encode(of, b));
    else if (a !== undefined && b === undefined) begin(3);
    else if (!sameValue(a, b)) writeDifference(begin(1), of, a ?? null, b ?? null);
  };
  switch (type.type) {
    case "struct":
      type.fields?.forEach((f, i) => {
        step(f, (old as Fields)[f.name], (now as Fields)[f.name], () => to.uvarint(i + 1));
      });
      return to.u8(0);
    case "array": {
      const at = (items: Value, i: number): Value => (items as Value[])[i] ?? zero(type.of);
      for (let i = 0; i < type.len; i++) step(type.of, at(old, i), at(now, i), (op) => to.uvarint(4 * i + op));
      return to.u8(0);
    }
    case "list": {
      // Items come and go at the front, so that the indexes of later steps have moved.
      const [a, b] = [[...(old as Value[])], now as Value[]];
      for (; a.length > b.length; a.shift()) to.u8(3);
      b.forEach((item, i) => {
        step(type.of, a[i - (b.length - a.length)], item, (op) => to.uvarint(4 * i + op));
      });
      return to.u8(0);
    }
    case "map": {
      const [a, b] = [old as Map<Key, Value>, now as Map<Key, Value>];
      for (const key of [...new Set([...a.keys(), ...b.keys()])].sort(compareKeys))
        step(type.of, a.get(key), b.get(key), (op) => to.u8(op).raw(encode(type.key, key)));
      return to.u8(0);
    }
    case "optional":
      if (now === null) return to.u8(3);
      return old === null ? to.u8(2).raw(encode(type.of, now)) : writeDifference(to.u8(1), type.of, old, now);
    case "bytes": {
      const [a, b] = [old as Uint8Array, now as Uint8Array];
      const kept = a.length > 0 && a[0] === b[0] ? 1 : 0;
      return to
        .uvarint(kept)
        .uvarint(a.length - kept)
        .bytes(b.subarray(kept));
    }
    default:
      return to.raw(encode(type, now));
  }
}
