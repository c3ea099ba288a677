import type { FieldType } from "./types.js";

export const whole = (n: number) => Math.round(n).toLocaleString("en-US");

export const count = (n: number, one: string, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;

export const percent = (load: number) => `${(100 * load).toFixed(load < 0.0995 ? 1 : 0)}%`;

export const clock = (time: string) => new Date(time).toTimeString().slice(0, 8);

export const sum = <T>(items: T[], of: (item: T) => number) => items.reduce((total, item) => total + of(item), 0);

export function duration(ms: number): string {
  if (ms < 0.9995) return `${(ms * 1000).toFixed(0)} µs`;
  if (ms < 999.5) return `${ms.toFixed(ms < 99 ? 1 : 0)} ms`;
  return `${(ms / 1000).toFixed(1)} s`;
}

/** Names an entity as the command line does, but with a short id. */
export const who = (id: string, kind: string, player?: string) =>
  player?.length ? player : `${kind} ${id.slice(0, 6)}`;

const noEntity = "0".repeat(16);

/** Writes a field on one line, with the parts of a struct in the order of their declaration. */
export function value(type: FieldType, v: unknown): string {
  if (Array.isArray(v)) return `[${v.map((item) => value(type.of ?? type, item)).join(", ")}]`;
  if (typeof v === "object" && v) {
    const parts = (type.fields ?? []).map((f) => `${f.name}: ${value(f, (v as Record<string, unknown>)[f.name])}`);
    return `{${parts.join(", ")}}`;
  }
  if (type.type === "id" && v === noEntity) return "none";
  if (type.type === "timer" && typeof v === "number") return v === 0 ? "stopped" : `${count(v, "tick")} left`;
  if (type.type === "text") return JSON.stringify(v);
  if (type.type === "float" && typeof v === "number") return String(Number(v.toPrecision(6)));
  return String(v);
}
