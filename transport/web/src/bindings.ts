// Compares generated bindings with the server's game.
import { ConnectionError } from "./errors.js";
import type { Field, Type } from "./values.js";
import type { KindDescription, World } from "./wire.js";

/**
 * What the code from the `bindings` command needs of a server. A component belongs to the kind before it, and a field,
 * whose name is a path through structs and collections, to whatever came last that is no field.
 */
export type Bindings = readonly (readonly [
  sort: "kind" | "component" | "global" | "input" | "notice" | "field",
  name: string,
  type: string,
])[];

function describe(type: Type): string {
  switch (type.type) {
    case "int":
    case "uint":
    case "float":
      return `${type.type}${8 * type.size}`;
    case "text":
      return "string";
    case "array":
      return `array of ${type.len} ${describe(type.of)}`;
    case "list":
      return `list of ${describe(type.of)}`;
    case "map":
      return `map of ${describe(type.key)} to ${describe(type.of)}`;
    case "optional":
      return `optional ${describe(type.of)}`;
    default:
      return type.type;
  }
}

type FieldList = readonly Field[] | null | undefined;

const named = <T extends { name: string }>(list: readonly T[] | null | undefined, name: string): T | undefined =>
  list?.find((item) => item.name === name);

function fieldAt(fields: FieldList, path: string): Field | undefined {
  let field: Field | undefined;
  for (const name of path.split(".")) {
    let inner: Type | undefined = (field = named(fields, name));
    while (inner && "of" in inner) inner = inner.of;
    fields = inner?.type === "struct" ? inner.fields : undefined;
  }
  return field;
}

/** Throws a ConnectionError that names the first part which the server lacks, or has with another type. */
export function checkBindings(bindings: Bindings, world: World): void {
  let [kind, record, owner]: [KindDescription?, { fields?: FieldList }?, string?] = [];
  for (const [sort, name, wanted] of bindings) {
    let [what, found] = [`the ${sort} "${name}"`, ""];
    if (sort === "field") {
      const field = fieldAt(record?.fields, name);
      [what, found] = [`the field ${name} of ${owner ?? ""}`, field ? describe(field) : "missing"];
    } else if (sort === "kind") {
      record = kind = named(world.kinds, name);
      found = kind?.avatar ? "the avatar" : "not the avatar";
    } else if (sort === "component") {
      record = named(kind?.components, name);
      what += ` of the kind "${kind?.name ?? ""}"`;
    } else if (sort === "input") {
      const input = (record = named(world.inputs, name));
      found = (input?.reliable ? "reliable" : "per-tick") + (input?.bare ? " and bare" : "");
    } else {
      record = sort === "global" ? named(world.globals, name) : named(world.notices, name);
    }
    if (sort !== "field") owner = what;
    if (record && found === wanted) continue;
    const difference = record ? `${wanted} in the bindings, but ${found}` : "in the bindings, but missing";
    throw new ConnectionError("mismatch", `${what} is ${difference} on the server: generate the bindings again`);
  }
}
