// The blocks of a state message that bring components and large fields.
import { ProtocolError, Reader, concat } from "./codec.js";
import { type Step, readDifference, stepsBetween } from "./difference.js";
import type { Tracked } from "./entity.js";
import { type Field, type Fields, readValue, watched } from "./values.js";

/** Applies a values block. `steps` gets what happens to the items of each field. */
export function applyValues(from: Reader, entity: Tracked, steps: Map<Field, Step[]> | undefined): void {
  const [number, { large, components }] = [from.u8(), entity.layout];
  const component = components[number - 1];
  if (number > 0 && !component) throw new ProtocolError(`the kind "${entity.kind}" has no component ${number}`);
  const fields = component ? (component.fields ?? []) : large;
  const before = component ? entity.components[component.name] : entity.fields;
  const record = applyEntries(from, fields, before, `the kind "${entity.kind}"`, steps);
  if (component) entity.components = watched({ ...entity.components, [component.name]: record }, components);
  else entity.fields = watched(record, entity.description.fields);
}

/** Returns a copy of a record with the entries of a block applied. `owner` is for errors. */
export function applyEntries(
  from: Reader,
  fields: readonly Field[],
  before: Fields | undefined,
  owner: string,
  steps?: Map<Field, Step[]>,
): Fields {
  const record = { ...before };
  while (from.remaining > 0) {
    const code = Number(from.uvarint());
    const field = fields[Math.floor(code / 2)];
    if (!field) throw new ProtocolError(`a value is for a field that ${owner} does not have`);
    const [old = null, noted] = [record[field.name], steps && (steps.get(field) ?? [])];
    const value = code % 2 === 1 ? readDifference(from, field, old, noted) : readValue(from, field);
    record[field.name] = value;
    if (noted) steps?.set(field, code % 2 === 1 ? noted : noted.concat(stepsBetween(field, old, value)));
  }
  return watched(record, fields);
}

const [FIRST_PART, LAST_PART] = [0x01, 0x02];

/** Collects an entity's first values, where they are too large for one tick. */
export class Parts {
  private pieces: Uint8Array[] = [];

  /** Takes a part block, and returns the records that it completes, if it does. */
  add(from: Reader): Reader | undefined {
    const flags = from.u8();
    if (flags & FIRST_PART) this.pieces = [];
    this.pieces.push(from.take(from.remaining));
    return flags & LAST_PART ? new Reader(concat(this.pieces.splice(0))) : undefined;
  }
}
