// Turns a field's value into text: one line if that is short, and otherwise a summary with parts.
import { count, whole } from "./format.js";
import type { FieldType } from "./types.js";

export interface Outline {
  /** Where the value is in the entity's state, as a JSON pointer. */
  pointer: string;
  label: string;
  text: string;
  /** Set if text is only a summary. A part without a label is a stretch of a long string. */
  parts?: Outline[];
}

const lineWidth = 80;
const charactersPerPart = 1000;
const bytesPerPart = 8;
const noEntity = "0".repeat(16);

export const pointerTo = (parent: string, name: string) =>
  `${parent}/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`;

/** Escapes what cannot be seen, such as a control character, or one that would turn the text around it backwards. */
export const quote = (text: string) =>
  JSON.stringify(text).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return code > 0xffff ? `\\u{${code.toString(16)}}` : `\\u${code.toString(16).padStart(4, "0")}`;
  });

/** `due` has the pointers of the timers that have run out. */
export function outline(label: string, type: FieldType, value: unknown, pointer: string, due: Set<string>): Outline {
  const part = (partLabel: string, of: FieldType | undefined, name: string) =>
    outline(partLabel, of ?? type, (value as Record<string, unknown>)[name], pointerTo(pointer, name), due);
  const made = (text: string, parts?: Outline[]) => ({ pointer, label, text, parts });
  const enclosed = (parts: Outline[], summary: string) => {
    const line = oneLine(parts, (p) => `${p.label}: ${p.text}`);
    return line === undefined ? made(summary, parts) : made(`{${line}}`);
  };
  if (value === null) return made("absent");
  switch (type.type) {
    case "optional":
      return outline(label, type.of ?? { type: "" }, value, pointer, due);
    case "struct": {
      const parts = (type.fields ?? []).map((f) => part(f.name, f, f.name));
      return enclosed(parts, count(parts.length, "field"));
    }
    case "map": {
      const name = type.key?.type === "string" ? quote : String;
      const parts = keysOf(type, value as object).map((key) => part(name(key), type.of, key));
      return enclosed(parts, count(parts.length, "entry", "entries"));
    }
    case "array":
    case "list": {
      const parts = (value as unknown[]).map((_, i) => part(String(i), type.of, String(i)));
      const [line, zeros] = [oneLine(parts, (p) => p.text), (type.len ?? 0) - parts.length];
      if (line !== undefined) return made(`[${line}]`);
      return made(
        count(type.len ?? parts.length, "item") + (zeros > 0 ? `, the last ${whole(zeros)} zero` : ""),
        runsOf(parts),
      );
    }
    case "text":
    case "string": {
      const characters = Array.from(value as string);
      if (characters.length <= lineWidth) return made(quote(value as string));
      const parts = chunks(characters, charactersPerPart).map((some) => ({
        pointer,
        label: "",
        text: quote(some.join("")),
      }));
      return made(`${whole(new TextEncoder().encode(value as string).length)} bytes of text`, parts);
    }
    case "bytes": {
      const bytes = Array.from(atob(value as string), (byte) => byte.charCodeAt(0).toString(16).padStart(2, "0"));
      const summary = count(bytes.length, "byte");
      if (bytes.length <= bytesPerPart) return made(bytes.length > 0 ? `${summary}: ${bytes.join(" ")}` : summary);
      const offset = (i: number) => (i * bytesPerPart).toString(16).padStart(4, "0");
      return made(
        summary,
        chunks(bytes, bytesPerPart).map((some, i) => ({ pointer, label: offset(i), text: some.join(" ") })),
      );
    }
    default:
      return made(due.has(pointer) ? "run out" : scalar(type, value));
  }
}

function scalar(type: FieldType, value: unknown): string {
  if (type.type === "id" && value === noEntity) return "none";
  if (type.type === "timer") return value === 0 ? "stopped" : `${count(Number(value), "tick")} left`;
  if (type.type === "float") return String(Number(Number(value).toPrecision(6)));
  return String(value);
}

function oneLine(parts: Outline[], write: (part: Outline) => string): string | undefined {
  if (parts.length > lineWidth || parts.some((part) => part.parts)) return undefined;
  const line = parts.map(write).join(", ");
  return line.length <= lineWidth ? line : undefined;
}

/** A map's keys in the game's order. An object puts those that look like indexes first. */
function keysOf(type: FieldType, items: object): string[] {
  const numeric = type.key?.type === "int" || type.key?.type === "uint";
  const order = (key: string) => (numeric ? BigInt(key) : key);
  return Object.keys(items).sort((a, b) => (order(a) < order(b) ? -1 : 1));
}

/** Equal neighbours, such as empty slots, share a line. */
function runsOf(items: Outline[]): Outline[] {
  const runs: Outline[] = [];
  let first = 0;
  items.forEach((item, i) => {
    const next = items[i + 1];
    if (next?.text === item.text && !item.parts && !next.parts) return;
    runs.push({ ...item, label: first < i ? `${first}–${i}` : item.label });
    first = i + 1;
  });
  return runs;
}

const chunks = <T>(items: T[], size: number) =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));
