// An entity's fields and components, in the panel of what is selected.
import { type Child, el } from "./dom.js";
import { whole } from "./format.js";
import { type Outline, outline, pointerTo } from "./outline.js";
import type { Entity, Field } from "./types.js";

/** How many parts of a value are shown at first, and added by a click. The panel is rebuilt every second. */
const partsAtOnce = 500;

/** How many parts to show of each value that has been unfolded, by its pointer. It outlasts the selection. */
const unfolded = new Map<string, number>();

export function toggle(pointer: string) {
  if (!unfolded.delete(pointer)) showMore(pointer);
}

export function showMore(pointer: string) {
  unfolded.set(pointer, (unfolded.get(pointer) ?? 0) + partsAtOnce);
}

export function gameData(e: Entity): Child[] {
  const due = new Set(e.due_timers);
  const list = (fields: Field[], values: unknown, parent: string) => {
    const rows = fields.map((field) => {
      const value = (values as Record<string, unknown>)[field.name];
      const tags = [
        el("span", "tag", field.audience ?? "nobody"),
        el("span", "tag", field.saved ? "saved" : ""),
      ];
      return row(outline(field.name, field, value, pointerTo(parent, field.name), due), ...tags);
    });
    return rows.length > 0 ? el("ul", "fields", ...rows) : el("p", "faint", "None.");
  };
  return [
    el("h3", "", "Fields"),
    list(e.fields, e.state, ""),
    ...e.components.flatMap(({ name, fields }) => [
      el("h3", "component", `Component ${name}`),
      list(fields, e.state[name], pointerTo("", name)),
    ]),
  ];
}

function row({ pointer, label, text, parts }: Outline, ...tags: Child[]): HTMLElement {
  const name = label ? el("bdi", "label", label) : "";
  if (!parts) return el("li", "", el("div", "field", name, el("code", "", text), ...tags));
  const shown = unfolded.get(pointer) ?? 0;
  const summary = button("unfold", pointer, text);
  summary.setAttribute("aria-expanded", String(shown > 0));
  const item = el("li", "", el("div", "field", name, summary, ...tags));
  if (shown === 0) return item;
  const rest = parts.length > shown ? el("li", "", button("more", pointer, `${whole(parts.length - shown)} more`)) : "";
  const list = el("ul", "parts", rest);
  list.prepend(...parts.slice(0, shown).map((part) => row(part)));
  item.append(list);
  return item;
}

/** main.ts listens for these. */
function button(action: "unfold" | "more", pointer: string, label: string) {
  const made = el("button", "link", label);
  made.dataset[action] = pointer;
  return made;
}
