// Fields of entities, inputs and notices, whose types the server describes at login.
import { type Integer, NO_ID, ProtocolError, type Reader, Writer, sameBytes } from "./codec.js";

export type Type = { readonly size: number } & (
  | { readonly type: "bool" | "int" | "uint" | "id" | "timer" | "text" }
  | { readonly type: "float"; readonly step?: number }
  | { readonly type: "array"; readonly len: number; readonly of: Type }
  | { readonly type: "struct"; readonly fields?: readonly Field[] | null }
);

export type Field = Type & { readonly name: string };

/** An array leaves out its trailing zero items, and a timer is the tick on which it is due. */
export type Value = boolean | Integer | string | readonly Value[] | Fields;

export interface Fields {
  readonly [name: string]: Value;
}

const FLOAT_LIMIT = 1e12;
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

function zero(type: Type): Value {
  switch (type.type) {
    case "bool":
      return false;
    case "id":
      return NO_ID;
    case "text":
      return "";
    case "array":
      return [];
    case "struct":
      return zeroFields(type.fields);
    default:
      return 0;
  }
}

function fits(type: Type, n: Integer): boolean {
  const bits = 8 * type.size;
  return type.type === "int" ? n >= -(2 ** (bits - 1)) && n < 2 ** (bits - 1) : n >= 0 && n < 2 ** bits;
}

export function readValue(from: Reader, type: Type): Value {
  const check = <T>(value: T, valid: boolean): T => {
    if (!valid) throw new ProtocolError(`a value is not a valid ${type.type}`);
    return value;
  };
  switch (type.type) {
    case "bool": {
      const byte = from.u8();
      return check(byte === 1, byte <= 1);
    }
    case "int":
    case "uint":
    case "timer": {
      const n = type.type === "int" ? from.varint() : from.uvarint();
      return check(n, fits(type, n));
    }
    case "float": {
      const n = type.step ? Number(from.varint()) * type.step : from.float(type.size);
      return check(type.size === 4 ? Math.fround(n) : n, Math.abs(n) <= FLOAT_LIMIT);
    }
    case "id":
      return from.id();
    case "text": {
      const bytes = from.bytes();
      return decodeText(check(bytes, bytes.length <= type.size && !bytes.includes(0)));
    }
    case "array": {
      const length = Number(from.uvarint());
      return Array.from({ length: check(length, length <= type.len) }, () => readValue(from, type.of));
    }
    case "struct":
      return readFields(from, type.fields);
  }
}

export function decodeText(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new ProtocolError("a text is not UTF-8");
  }
}

/** Writes a value, in which whatever is left out is zero. Throws a TypeError that names path if it does not fit. */
export function writeValue(to: Writer, type: Type, given: unknown, path: string): Writer {
  const value = given ?? zero(type);
  const refuse = (wanted: string): TypeError => new TypeError(`${path} must be ${wanted}`);
  switch (type.type) {
    case "bool":
      if (typeof value !== "boolean") throw refuse("true or false");
      return to.u8(Number(value));
    case "int":
    case "uint":
    case "timer":
      if (!isInteger(value) || !fits(type, value))
        throw refuse(`a whole number that fits in ${type.type}${8 * type.size}`);
      return type.type === "int" ? to.varint(value) : to.uvarint(value);
    case "float": {
      if (typeof value !== "number" || !(Math.abs(value) <= FLOAT_LIMIT)) throw refuse("a number within ±1e12");
      const held = type.size === 4 ? Math.fround(value) : value;
      if (!type.step) return to.float(held, type.size);
      const steps = Math.min(Math.round(Math.abs(held) / type.step), Math.floor(FLOAT_LIMIT / type.step));
      return to.varint(Math.sign(held) * steps);
    }
    case "id":
      if (typeof value !== "string" || !/^[0-9a-f]{16}$/i.test(value)) throw refuse("an id of 16 hexadecimal digits");
      return to.id(value);
    case "text": {
      const bytes = typeof value === "string" && new TextEncoder().encode(value);
      if (!bytes || bytes.length > type.size || bytes.includes(0)) {
        throw refuse(`a text of at most ${type.size} bytes, without a zero byte`);
      }
      return to.bytes(bytes);
    }
    case "array": {
      if (!Array.isArray(value) || value.length > type.len) throw refuse(`an array of at most ${type.len} items`);
      const encode = (item: unknown, i: number): Uint8Array =>
        writeValue(new Writer(), type.of, item, `${path}[${i}]`).finish();
      const items = Array.from(value, encode);
      const empty = encode(undefined, 0);
      const used = items.slice(0, items.findLastIndex((item) => !sameBytes(item, empty)) + 1);
      return used.reduce((out, item) => out.raw(item), to.uvarint(used.length));
    }
    case "struct": {
      if (typeof value !== "object" || Array.isArray(value)) throw refuse("an object");
      const fields = type.fields ?? [];
      const values = new Map<string, unknown>(Object.entries(value));
      for (const name of values.keys()) {
        if (fields.some((field) => field.name === name)) continue;
        throw new TypeError(`${path} has no field "${name}"; it has: ${fields.map((field) => field.name).join(", ")}`);
      }
      return fields.reduce((out, field) => writeValue(out, field, values.get(field.name), `${path}.${field.name}`), to);
    }
  }
}

const isInteger = (value: unknown): value is Integer => typeof value === "bigint" || Number.isSafeInteger(value);

/** Compares two values of one type. */
export function sameValue(a: Value | undefined, b: Value | undefined): boolean {
  if (typeof a !== "object" || typeof b !== "object") return a === b;
  const [these, those] = [Object.values<Value>(a), Object.values<Value>(b)];
  return these.length === those.length && these.every((value, i) => sameValue(value, those[i]));
}
