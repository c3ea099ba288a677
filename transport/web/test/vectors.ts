import { readFileSync } from "node:fs";
import { Writer, fromHex, toHex } from "../src/codec.js";
import type { LiveReplica } from "../src/replica.js";
import type { Fields, Type } from "../src/values.js";
import { type Ack, type Welcome, readWelcome } from "../src/wire.js";

export interface Step {
  name: string;
  from: "server" | "client";
  via: "datagram" | "stream";
  hex: string;
  means: {
    events?: { reason?: number }[];
    header?: object;
    tick?: number;
    rest?: number;
    view?: unknown[];
    ack?: Ack;
    inputs?: { name: string; fields: Fields }[];
    newest?: number;
    seen?: number;
    relay?: string;
  };
}

export const vectors = JSON.parse(readFileSync("docs/vectors.json", "utf8")) as {
  values: { type: Type; value: unknown; hex: string }[];
  differences: { type: Type; old_hex: string; old: unknown; hex: string; new: unknown }[];
  invalid_values: { name: string; type: Type; old_hex?: string; hex: string }[];
  hello: { hex: string; frame_prefix: string; means: { guest: string } };
  welcome: { hex: string; frame_prefix: string; means: Welcome };
  session: Step[];
  sessions: { name: string; welcome: { hex: string }; steps: Step[] }[];
  nodes: { hex: string; means: object };
  eras: { restarts: number; snapshot: number; inputs: number; relay: number }[];
  invalid: { name: string; hex: string }[];
  taken: { hex: string; means: { count: number; read?: number } }[];
  transfer: {
    transfer: { hex: string; means: { to: { address: string } } };
    hello: { hex: string };
    switch: { hex: string; means: { count: number; read: number } };
  };
  resume: { hello: { hex: string }; next_welcome: { hex: string } };
  unsent: { name: string; hash: number };
  prediction: { snapshot?: string; walk?: Fields; hex?: string; pos: number[] }[];
};

export const welcome = readWelcome(fromHex(vectors.welcome.hex));

/** What a replica has to say, in hexadecimal. */
export function flushed(replica: Pick<LiveReplica, "flush">, now = 0): { datagram: string[]; stream: string[] } {
  const said = { datagram: [] as string[], stream: [] as string[] };
  replica.flush(now, {
    datagram: (data) => said.datagram.push(toHex(data)),
    message: (data) => said.stream.push(toHex(data)),
  });
  return said;
}

export interface Snapshot {
  seq: number;
  tick: number;
  x?: number;
  input?: number;
  teleports?: number;
  state?: number;
}

/** A snapshot of the vectors' game, with the avatar at rest. Its sequence number, input and state count from the first. */
export function snapshot(
  { seq, tick, x = 0, input, teleports = 0, state }: Snapshot,
  ...records: Writer[]
): Uint8Array {
  const out = new Writer()
    .u8(1)
    .u16(65531 + seq)
    .u32(seq)
    .u16(welcome.tick + tick);
  out.u8((input === undefined ? 0 : 2) | (state === undefined ? 0 : 0x10) | (teleports << 5));
  if (input !== undefined) out.u16(65531 + input);
  if (state !== undefined) out.u16(65531 + state);
  out
    .varint(8 * x)
    .varint(0)
    .varint(0)
    .varint(0)
    .u16(0);
  return records.reduce((all, record) => all.raw(record.finish()), out).finish();
}

const motion = (out: Writer, dx: number, move: number): Writer =>
  out
    .varint(8 * dx)
    .varint(0)
    .varint(8 * move)
    .varint(0)
    .u16(0);

export const ownSpawn = (): Writer => new Writer().uvarint(0).u8(0x41).id(welcome.avatar).u8(0);
export const idOf = (slot: number): string => slot.toString(16).padStart(16, "0");
export const chestSpawn = (slot: number, dx: number, move = 0, id = idOf(slot)): Writer =>
  motion(new Writer().uvarint(slot).u8(0x0d).id(id).u8(1), dx, move);
export const moved = (slot: number, dx: number, move = 0): Writer =>
  motion(new Writer().uvarint(slot).u8(0x0c), dx, move);
export const despawn = (slot: number, reason: number): Writer => new Writer().uvarint(slot).u8(2 | (reason << 2));
