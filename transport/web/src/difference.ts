// Differences: what turns one value into the next. The old value is never changed, and shares what stays with the new.
import { ProtocolError, type Reader, concat } from "./codec.js";
import { type Field, type Fields, type Key, type Type, type TypeOf, type Value } from "./values.js";
import { checked, compareKeys, readValue, sameValue, trimmed, watched, zero } from "./values.js";

/** What happens to one item of an array, a list or a map. A list's index holds once the steps before it are made. */
export type Step<K = Key, V = Value> =
  | { readonly op: "inserted"; readonly key: K; readonly before?: undefined; readonly value: V }
  | { readonly op: "changed"; readonly key: K; readonly before: V; readonly value: V }
  | { readonly op: "removed"; readonly key: K; readonly before: V; readonly value?: undefined };

const [CHANGED, INSERTED, REMOVED] = [1, 2, 3];

const misfit = (): ProtocolError => new ProtocolError("a difference does not fit the value that it is for");

/** Returns what a difference makes of old. If that is a collection, `steps` gets what happens to its items. */
export function readDifference(from: Reader, type: Type, old: Value, steps?: Step[]): Value {
  switch (type.type) {
    case "struct":
      return readFieldDifferences(from, type.fields ?? [], old as Fields);
    case "array":
      return readArraySteps(from, type, old as readonly Value[], steps);
    case "list":
      return readListSteps(from, type, old as readonly Value[], steps);
    case "map":
      return readMapSteps(from, type, old as ReadonlyMap<Key, Value>, steps);
    case "optional": {
      const op = from.u8();
      if (op === REMOVED) return null;
      if (op === INSERTED) return readValue(from, type.of);
      // A value of an unknown type is null even while it is present.
      if (op !== CHANGED || (old === null && zero(type.of) !== null)) throw misfit();
      return readDifference(from, type.of, old);
    }
    case "bytes":
      return readSplice(from, type, old as Uint8Array);
    default:
      return readValue(from, type);
  }
}

function readFieldDifferences(from: Reader, fields: readonly Field[], old: Fields): Fields {
  const record = { ...old };
  for (let last = 0, number; (number = Number(from.uvarint())) !== 0; last = number) {
    const field = fields[number - 1];
    if (!field || number <= last) throw misfit();
    record[field.name] = readDifference(from, field, old[field.name] ?? null);
  }
  return watched(record, fields);
}

function* codesOf(from: Reader): Generator<{ op: number; index: number }> {
  for (let code; (code = Number(from.uvarint())) !== 0;) yield { op: code % 4, index: Math.floor(code / 4) };
}

/** `before` is undefined if there is no such item. */
function readStep(from: Reader, type: Type, op: number, key: Key, before: Value | undefined): Step {
  if (op === INSERTED) return { op: "inserted", key, value: readValue(from, type) };
  if (before === undefined || (op !== CHANGED && op !== REMOVED)) throw misfit();
  if (op === REMOVED) return { op: "removed", key, before };
  return { op: "changed", key, before, value: readDifference(from, type, before) };
}

function readArraySteps(from: Reader, type: TypeOf<"array">, old: readonly Value[], steps?: Step[]): Value[] {
  const items = [...old];
  let last = -1;
  for (const { op, index } of codesOf(from)) {
    if (op !== CHANGED || index <= last || index >= type.len) throw misfit();
    while (items.length <= index) items.push(zero(type.of));
    const step = readStep(from, type.of, op, index, items[index]);
    [items[index], last] = [step.value ?? null, index];
    steps?.push(step);
  }
  return trimmed(type, items);
}

function readListSteps(from: Reader, type: TypeOf<"list">, old: readonly Value[], steps?: Step[]): Value[] {
  const items: Value[] = [];
  let next = 0;
  const keepUntil = (length: number): void => {
    while (items.length < length && next < old.length) items.push(old[next++] ?? null);
  };
  for (const { op, index } of codesOf(from)) {
    keepUntil(index);
    if (items.length !== index) throw misfit();
    const step = readStep(from, type.of, op, index, old[next]);
    if (step.op !== "inserted") next++;
    if (step.op !== "removed") items.push(step.value);
    steps?.push(step);
  }
  keepUntil(Infinity);
  return checked(type, items, items.length <= type.max);
}

function readMapSteps(
  from: Reader,
  type: TypeOf<"map">,
  old: ReadonlyMap<Key, Value>,
  steps?: Step[],
): Map<Key, Value> {
  const [items, entries] = [new Map<Key, Value>(), [...old]];
  let next = 0;
  let last: Key | undefined;
  for (const { op, index } of codesOf(from)) {
    const key = readValue(from, type.key) as Key;
    for (let entry; (entry = entries[next]) && compareKeys(entry[0], key) < 0; next++)
      items.set((last = entry[0]), entry[1]);
    const before = entries[next]?.[0] === key ? old.get(key) : undefined;
    const backwards = last !== undefined && compareKeys(last, key) >= 0;
    if (index !== 0 || backwards || (op === INSERTED && before !== undefined)) throw misfit();
    const step = readStep(from, type.of, op, key, before);
    if (step.op !== "inserted") next++;
    if (step.op !== "removed") items.set((last = key), step.value);
    steps?.push(step);
  }
  for (const [key, value] of entries.slice(next)) items.set(key, value);
  return checked(type, items, items.size <= type.max);
}

function readSplice(from: Reader, type: TypeOf<"string" | "bytes">, old: Uint8Array): Uint8Array {
  const [start, gone, added] = [Number(from.uvarint()), Number(from.uvarint()), from.bytes()];
  if (start + gone > old.length) throw misfit();
  checked(type, added, old.length - gone + added.length <= type.max);
  return concat([old.subarray(0, start), added, old.subarray(start + gone)]);
}

/** Returns the steps between two values of a collection, for one that has come whole. Any other type has none. */
export function stepsBetween(type: Type, old: Value, now: Value): Step[] {
  if (type.type === "map") return stepsBetweenMaps(old as ReadonlyMap<Key, Value>, now as ReadonlyMap<Key, Value>);
  if (type.type !== "array" && type.type !== "list") return [];
  const [a, b] = [[...(old as readonly Value[])], [...(now as readonly Value[])]];
  if (type.type === "array") {
    while (a.length !== b.length) (a.length < b.length ? a : b).push(zero(type.of));
  }
  // Without their common end, one insertion or removal is one step, and not a change of every item after it.
  while (a.length > 0 && b.length > 0 && sameValue(a.at(-1), b.at(-1)))
    [a.length, b.length] = [a.length - 1, b.length - 1];
  const steps = b.flatMap((value, key) => stepOf(key, a[key], value));
  return steps.concat(a.slice(b.length).map((before) => ({ op: "removed", key: b.length, before })));
}

function stepsBetweenMaps(old: ReadonlyMap<Key, Value>, now: ReadonlyMap<Key, Value>): Step[] {
  const keys = [...new Set([...old.keys(), ...now.keys()])].sort(compareKeys);
  return keys.flatMap((key) => stepOf(key, old.get(key), now.get(key)));
}

function stepOf(key: Key, before: Value | undefined, value: Value | undefined): Step[] {
  if (before === undefined) return value === undefined ? [] : [{ op: "inserted", key, value }];
  if (value === undefined) return [{ op: "removed", key, before }];
  return sameValue(before, value) ? [] : [{ op: "changed", key, before, value }];
}
