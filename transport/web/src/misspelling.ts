// Reports the reading of a field that does not exist. Records of fields get a prototype that sees such reads, so reading
// a field that does exist costs nothing.
import { layoutOf } from "./kind.js";
import { type Field, type Type, prototypes } from "./values.js";
import type { World } from "./wire.js";

/** What the language, consoles and frameworks look for on any object. */
const PROBE = /^([_$@]|(then|toJSON|length|nodeType|tagName|inspect|splice|asymmetricMatch)$)/;

/** The 32-bit FNV-1a of a field's name, as in the world's `unsent`. */
export function nameHash(name: string): number {
  return new TextEncoder().encode(name).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5) >>> 0;
}

/**
 * A name is no mistake if another kind (or notice, or input) has it, as in a loop over all entities, or if it is that of
 * a field or a component which the server keeps to itself.
 */
export function watchFields(world: World, report: (message: string) => void): void {
  const { kinds, notices, inputs, globals } = world;
  const sorts = { kind: kinds, notice: notices ?? [], input: inputs ?? [], global: globals ?? [] };
  for (const [sort, records] of Object.entries(sorts)) {
    const unsent = sort === "kind" || sort === "global" ? (world.unsent ?? []) : [];
    /** The names that need no report, by the path of the struct that they are in. */
    const known = new Map<string, Set<string>>();
    const watch = (owner: string, path: string, fields: readonly Field[]): void => {
      const names = known.get(path) ?? new Set();
      known.set(path, names);
      for (const field of fields) {
        names.add(field.name);
        const inner = fieldsOf(field);
        if (inner) watch(owner, `${path}${field.name}.`, inner);
      }
      const get = (target: object, name: string | symbol, receiver: unknown): unknown => {
        if (typeof name === "string" && !(name in target) && !names.has(name)) {
          names.add(name);
          const has = fields.map((field) => path + field.name).join(", ");
          if (!PROBE.test(name) && !unsent.includes(nameHash(name)))
            report(`no ${sort} has a field "${path}${name}"; the ${sort} "${owner}" has: ${has}`);
        }
        return Reflect.get(target, name, receiver);
      };
      prototypes.set(fields, new Proxy({}, { get }));
    };
    for (const { name, fields } of records) watch(name, "", fields ?? []);
    if (sort === "kind") for (const kind of world.kinds) watch(kind.name, "components.", layoutOf(kind).components);
  }
}

function fieldsOf(type: Type): readonly Field[] | null | undefined {
  return "of" in type ? fieldsOf(type.of) : type.type === "struct" ? type.fields : undefined;
}
