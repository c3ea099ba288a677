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
