import type { Field } from "./values.js";
import type { KindDescription } from "./wire.js";

/** A kind's fields, by where they come. */
export interface Layout {
  /** A record's mask counts the small fields, and a values block the large ones. */
  readonly small: readonly Field[];
  readonly large: readonly Field[];
  /** Each is a struct. */
  readonly components: readonly (Field & { readonly type: "struct" })[];
}

const layouts = new WeakMap<KindDescription, Layout>();

export function layoutOf(kind: KindDescription): Layout {
  let layout = layouts.get(kind);
  if (!layout) {
    const [fields, large] = [kind.fields ?? [], new Set(kind.large)];
    layout = {
      small: fields.filter(({ name }) => !large.has(name)),
      large: fields.filter(({ name }) => large.has(name)),
      components: (kind.components ?? []).map(({ name, fields = null }) => ({ name, type: "struct", size: 0, fields })),
    };
    layouts.set(kind, layout);
  }
  return layout;
}
