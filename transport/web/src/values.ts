// The values of entities, inputs and notices, whose types the server describes at login, and how they are read.
import { type Integer, NO_ID, ProtocolError, type Reader, sameBytes } from "./codec.js";

/** A later server can also describe a type that is none of these. Its values are skipped, and read as null. */
export type Type = { readonly size: number } & (
  | { readonly type: "bool" | "int" | "uint" | "id" | "timer" | "text" }
  | { readonly type: "float"; readonly step?: number }
  | { readonly type: "string" | "bytes"; readonly max: number }
  | { readonly type: "array"; readonly len: number; readonly of: Type }
  | { readonly type: "list"; readonly max: number; readonly of: Type }
  | { readonly type: "map"; readonly max: number; readonly key: Type; readonly of: Type }
  | { readonly type: "optional"; readonly of: Type }
  | { readonly type: "struct"; readonly fields?: readonly Field[] | null }
);

export type TypeOf<Name extends Type["type"]> = Type & { readonly type: Name };

export type Field = Type & { readonly name: string };

/** The key of a map. An id is a string. */
export type Key = Integer | string;

/**
 * An array of a fixed length leaves out its trailing zero items, a map is in the order of its keys, an optional value
 * that is absent is null, and a timer is the tick on which it is due. The client never changes one that it has handed out.
 */
export type Value =
  boolean | Integer | string | null | Uint8Array | readonly Value[] | ReadonlyMap<Key, Value> | Fields;

export interface Fields {
  readonly [name: string]: Value;
}

export const FLOAT_LIMIT = 1e12;
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** The prototype of the records that are made of a list of fields, if misspelling.ts watches those. */
export const prototypes = new WeakMap<readonly Field[], object>();

/** Readies a new record to be handed to the game. */
export function watched<T extends Fields>(record: T, fields: readonly Field[] | null | undefined): T {
  const prototype = fields && prototypes.get(fields);
  return prototype ? (Object.setPrototypeOf(record, prototype) as T) : record;
}

const each = (fields: readonly Field[] | null | undefined, value: (field: Field) => Value): Record<string, Value> =>
  watched(Object.fromEntries((fields ?? []).map((field) => [field.name, value(field)])), fields);

export const zeroFields = (fields: readonly Field[] | null | undefined): Record<string, Value> => each(fields, zero);

export const readFields = (from: Reader, fields: readonly Field[] | null | undefined): Fields =>
  each(fields, (field) => readValue(from, field));

export function zero(type: Type): Value {
  switch (type.type) {
    case "bool":
      return false;
    case "int":
    case "uint":
    case "timer":
    case "float":
      return 0;
    case "id":
      return NO_ID;
    case "text":
    case "string":
      return "";
    case "bytes":
      return new Uint8Array();
    case "array":
    case "list":
      return [];
    case "map":
      return new Map();
    case "struct":
      return zeroFields(type.fields);
    default:
      return null;
  }
}

export function fits(type: Type, n: Integer): boolean {
  const bits = 8 * type.size;
  return type.type === "int" ? n >= -(2 ** (bits - 1)) && n < 2 ** (bits - 1) : n >= 0 && n < 2 ** bits;
}

/** The most items that a collection can have. */
export const capacity = (type: TypeOf<"array" | "list" | "map">): number =>
  type.type === "array" ? type.len : type.max;

export function checked<T>(type: Type, value: T, valid: boolean): T {
  if (!valid) throw new ProtocolError(`a value is not a valid ${type.type}`);
  return value;
}

/** The result shares no memory with the message. */
export function readValue(from: Reader, type: Type): Value {
  switch (type.type) {
    case "bool": {
      const byte = from.u8();
      return checked(type, byte === 1, byte <= 1);
    }
    case "int":
    case "uint":
    case "timer": {
      const n = type.type === "int" ? from.varint() : from.uvarint();
      return checked(type, n, fits(type, n));
    }
    case "float": {
      const n = type.step ? Number(from.varint()) * type.step : from.float(type.size);
      return checked(type, type.size === 4 ? Math.fround(n) : n, Math.abs(n) <= FLOAT_LIMIT);
    }
    case "id":
      return from.id();
    case "text": {
      const bytes = from.bytes();
      return decodeText(checked(type, bytes, bytes.length <= type.size && !bytes.includes(0)));
    }
    case "string":
    case "bytes": {
      const bytes = from.bytes();
      checked(type, bytes, bytes.length <= type.max);
      return type.type === "string" ? decodeText(bytes) : new Uint8Array(bytes);
    }
    case "array":
    case "list": {
      const items = Array.from({ length: readCount(from, type) }, () => readValue(from, type.of));
      return type.type === "array" ? trimmed(type, items) : items;
    }
    case "map":
      return readMap(from, type);
    case "optional": {
      const count = from.uvarint();
      return checked(type, count, count <= 1) === 0 ? null : readValue(from, type.of);
    }
    case "struct":
      return readFields(from, type.fields);
    default:
      from.bytes();
      return null;
  }
}

/** Each item takes a byte at least, so a false count is refused before anything is allocated for it. */
function readCount(from: Reader, type: TypeOf<"array" | "list" | "map">): number {
  const count = Number(from.uvarint());
  return checked(type, count, count <= capacity(type) && count <= from.remaining);
}

function readMap(from: Reader, type: TypeOf<"map">): Map<Key, Value> {
  const items = new Map<Key, Value>();
  let last: Key | undefined;
  for (let left = readCount(from, type); left > 0; left--) {
    const key = readValue(from, type.key) as Key;
    last = checked(type, key, last === undefined || compareKeys(last, key) < 0);
    items.set(key, readValue(from, type.of));
  }
  return items;
}

/** Drops the zero items at the end of an array. */
export function trimmed(type: TypeOf<"array">, items: Value[]): Value[] {
  const empty = zero(type.of);
  items.length = items.findLastIndex((item) => !sameValue(item, empty)) + 1;
  return items;
}

/** Orders keys as the server does. Its strings go by their UTF-8, in which U+FFFF comes before an emoji, unlike in UTF-16. */
export function compareKeys(a: Key, b: Key): number {
  if (typeof a !== "string" || typeof b !== "string") return a < b ? -1 : a > b ? 1 : 0;
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

export function decodeText(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new ProtocolError("a text is not UTF-8");
  }
}

/** Compares two values of one type. As on the wire, -0 is not 0. */
export function sameValue(a: Value | undefined, b: Value | undefined): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (a instanceof Uint8Array) return sameBytes(a, b as Uint8Array);
  const [these, those] = [partsOf(a), partsOf(b)];
  return these.length === those.length && these.every((value, i) => sameValue(value, those[i]));
}

function partsOf(value: object): readonly Value[] {
  if (Array.isArray(value)) return value as Value[];
  if (value instanceof Map) return [...(value as Map<Key, Value>).keys(), ...(value as Map<Key, Value>).values()];
  return Object.values(value as Fields);
}
