// Writes the values that a game gives, and refuses those that the server would.
import { type Integer, Writer, sameBytes } from "./codec.js";
import { FLOAT_LIMIT, type Fields, type Key, type Type, type TypeOf, type Value } from "./values.js";
import { capacity, compareKeys, fits, zero } from "./values.js";

const refusal = (path: string, wanted: string): TypeError => new TypeError(`${path} must be ${wanted}`);

const isInteger = (value: unknown): value is Integer => typeof value === "bigint" || Number.isSafeInteger(value);

/** Whether a value is an object whose properties are its content. */
export const isRecord = (value: unknown): value is object =>
  Object.prototype.toString.call(value) === "[object Object]";

/** Writes a value, in which whatever is left out is zero. Throws a TypeError that names path if it does not fit. */
export function writeValue(to: Writer, type: Type, given: unknown, path: string): Writer {
  const value = given ?? zero(type);
  switch (type.type) {
    case "bool":
      if (typeof value !== "boolean") throw refusal(path, "true or false");
      return to.u8(Number(value));
    case "int":
    case "uint":
    case "timer":
      if (!isInteger(value) || !fits(type, value))
        throw refusal(path, `a whole number that fits in ${type.type}${8 * type.size}`);
      return type.type === "int" ? to.varint(value) : to.uvarint(value);
    case "float": {
      if (typeof value !== "number" || !(Math.abs(value) <= FLOAT_LIMIT)) throw refusal(path, "a number within ±1e12");
      const held = type.size === 4 ? Math.fround(value) : value;
      if (!type.step) return to.float(held, type.size);
      const steps = Math.min(Math.round(Math.abs(held) / type.step), Math.floor(FLOAT_LIMIT / type.step));
      return to.varint(Math.sign(held) * steps);
    }
    case "id":
      if (typeof value !== "string" || !/^[0-9a-f]{16}$/i.test(value))
        throw refusal(path, "an id of 16 hexadecimal digits");
      return to.id(value);
    case "text": {
      const bytes = encodeText(value, type.size, path);
      if (bytes.includes(0)) throw refusal(path, "a text without a zero byte");
      return to.bytes(bytes);
    }
    case "string":
      return to.bytes(encodeText(value, type.max, path));
    case "bytes":
      if (!(value instanceof Uint8Array) || value.length > type.max)
        throw refusal(path, `a Uint8Array of at most ${type.max} bytes`);
      return to.bytes(value);
    case "array":
    case "list":
      return writeItems(to, type, value, path);
    case "map":
      return writeMap(to, type, value, path);
    case "optional":
      return value === null ? to.u8(0) : writeValue(to.u8(1), type.of, value, path);
    case "struct":
      return writeStruct(to, type, value, path);
    default:
      if (value !== null) throw refusal(path, "left out, since its type is newer than this client");
      return to.u8(0);
  }
}

function encodeText(value: unknown, most: number, path: string): Uint8Array {
  if (typeof value !== "string") throw refusal(path, "a string");
  // The encoder would silently put U+FFFD in its place.
  const half = /\p{Surrogate}/u.exec(value);
  if (half)
    throw refusal(
      path,
      `valid Unicode, but has half a surrogate pair at index ${half.index}: cut text between characters`,
    );
  const bytes = new TextEncoder().encode(value);
  if (bytes.length > most) throw refusal(path, `at most ${most} bytes of UTF-8, and has ${bytes.length}`);
  return bytes;
}

function writeItems(to: Writer, type: TypeOf<"array" | "list">, value: unknown, path: string): Writer {
  if (!Array.isArray(value) || value.length > capacity(type))
    throw refusal(path, `an array of at most ${capacity(type)} items`);
  const encode = (item: unknown, i: number): Uint8Array =>
    writeValue(new Writer(), type.of, item, `${path}[${i}]`).finish();
  const items = Array.from(value, encode);
  if (type.type === "array") {
    const empty = encode(undefined, 0);
    items.length = items.findLastIndex((item) => !sameBytes(item, empty)) + 1;
  }
  return items.reduce((out, item) => out.raw(item), to.uvarint(items.length));
}

function writeMap(to: Writer, type: TypeOf<"map">, value: unknown, path: string): Writer {
  const given = value instanceof Map ? [...(value as Map<unknown, unknown>)] : isRecord(value) && Object.entries(value);
  if (!given || given.length > type.max) throw refusal(path, `a Map or an object of at most ${type.max} entries`);
  const entries = given.map(([name, item]: [unknown, unknown]) => {
    const key = keyOf(type.key, name);
    return { key, item, bytes: writeValue(new Writer(), type.key, key, `a key of ${path}`).finish() };
  });
  entries.sort((a, b) => compareKeys(a.key, b.key));
  to.uvarint(entries.length);
  entries.forEach(({ key, item, bytes }, i) => {
    const [before, where] = [entries[i - 1], `${path}[${JSON.stringify(String(key))}]`];
    if (before && compareKeys(before.key, key) === 0) throw refusal(where, "given once");
    writeValue(to.raw(bytes), type.of, item, where);
  });
  return to;
}

/** Gives a key the form in which it sorts. An object's keys are strings, even those that stand for numbers. */
function keyOf(type: Type, given: unknown): Key {
  if (typeof given !== "string" || type.type === "string") return (given ?? zero(type)) as Key;
  if (type.type === "id") return given.toLowerCase();
  return /^-?\d+$/.test(given) ? BigInt(given) : given;
}

function writeStruct(to: Writer, type: TypeOf<"struct">, value: unknown, path: string): Writer {
  if (!isRecord(value)) throw refusal(path, "an object");
  const fields = type.fields ?? [];
  const values = new Map<string, unknown>(Object.entries(value));
  for (const name of values.keys()) {
    if (fields.some((field) => field.name === name)) continue;
    throw new TypeError(`${path} has no field "${name}"; it has: ${fields.map((field) => field.name).join(", ")}`);
  }
  return fields.reduce((out, field) => writeValue(out, field, values.get(field.name), `${path}.${field.name}`), to);
}

const countSize = (count: number): number => new Writer().uvarint(count).finish().length;

/** The bytes that the server holds a decoded value in: numbers at their full size, and arrays at their full length. */
export function packedSize(type: Type, value: Value): number {
  const sum = (of: Type, values: Iterable<Value>): number =>
    [...values].reduce<number>((total, item) => total + packedSize(of, item), 0);
  switch (type.type) {
    case "bool":
    case "int":
    case "uint":
    case "timer":
    case "float":
    case "id":
    case "text":
      return type.size;
    case "string":
    case "bytes": {
      const { length } = typeof value === "string" ? new TextEncoder().encode(value) : (value as Uint8Array);
      return countSize(length) + length;
    }
    case "array":
    case "list": {
      const items = value as readonly Value[];
      if (type.type === "list") return countSize(items.length) + sum(type.of, items);
      return sum(type.of, items) + (type.len - items.length) * packedSize(type.of, zero(type.of));
    }
    case "map": {
      const items = value as ReadonlyMap<Key, Value>;
      return countSize(items.size) + sum(type.key, items.keys()) + sum(type.of, items.values());
    }
    case "optional":
      return value === null ? 1 : 1 + packedSize(type.of, value);
    case "struct":
      return (type.fields ?? []).reduce(
        (total, field) => total + packedSize(field, (value as Fields)[field.name] ?? null),
        0,
      );
    default:
      return 1;
  }
}
