// The protocol's messages and datagrams, but for the records of a snapshot.
import { type Id, ProtocolError, Reader, Writer, concat, sameBytes } from "./codec.js";
import { type Body, type Vec3, vec } from "./geometry.js";
import { type Field, decodeText } from "./values.js";

export const VERSION = 2;
export const FIRST_SEQ = 65531;
export const MAX_REPEATS = 8;
/** The most bytes of an input's fields, on the wire and packed. */
export const MAX_INPUT = 120;
export const MAX_RELIABLE_INPUT = 64 << 10;
export const MAX_RELAY = 400;
export const MAX_SERVER_MESSAGE = (32 << 20) + (64 << 10);

export const MessageType = {
  hello: 1,
  welcome: 2,
  input: 3,
  notice: 4,
  logout: 5,
  ready: 6,
  nodes: 7,
  close: 8,
  taken: 9,
  state: 10,
  refused: 11,
  queue: 12,
  transfer: 13,
  switch: 14,
} as const;
export const DatagramType = { snapshot: 1, inputs: 2, relay: 3, held: 4 } as const;
export const Op = { mask: 3, update: 0, spawn: 1, despawn: 2, block: 3 } as const;
export const Block = { notice: 0, values: 1, part: 2, behind: 3, global: 4, rest: 5 } as const;
export const Has = { motion: 0x04, velocity: 0x08, height: 0x10, fields: 0x20, mine: 0x40, extension: 0x80 } as const;
/** Why an entity left the view. "reset" is the client's own: a welcome has replaced the whole view. */
export type Reason =
  | "range"
  | "cap"
  | "filter"
  | "despawn"
  | "teleport"
  | "logout"
  | "reset"
  | "owner"
  | "sight"
  | "team"
  | "unknown";

export const REASONS: readonly Reason[] = [
  "unknown",
  "range",
  "cap",
  "filter",
  "despawn",
  "teleport",
  "logout",
  "unknown",
  "owner",
  "sight",
  "team",
];

/** The ground within radius of a rectangle around x, y: a circle if that is a point, and a box if radius is 0. */
export interface Obstacle {
  readonly x: number;
  readonly y: number;
  readonly width?: number;
  readonly depth?: number;
  readonly radius?: number;
}

export interface KindDescription {
  readonly name: string;
  readonly view_distance: number;
  readonly fields?: readonly Field[] | null;
  /** The names of the fields that come in state messages, and not in snapshots. */
  readonly large?: readonly string[];
  readonly components?: readonly { readonly name: string; readonly fields?: readonly Field[] | null }[];
  readonly avatar?: boolean;
  readonly filtered?: boolean;
  /** Set if the kind can be in view from afar, as a landmark or through a viewpoint. Its news is then late. */
  readonly distant?: boolean;
  /** The kind's own budget in a view. */
  readonly max_visible?: number;
  readonly owner_near_only?: boolean;
  /** Relative to the entity, if the kind is a building. */
  readonly obstacle?: Obstacle;
}

export interface MessageDescription {
  readonly name: string;
  readonly fields?: readonly Field[] | null;
  readonly reliable?: boolean;
  /** Set if it is a single value, in its only field, `Value`. */
  readonly bare?: boolean;
}

/** The server's description of its game. docs/protocol.md explains each key. */
export interface World {
  readonly game: string;
  readonly tick_us: number;
  readonly min: readonly [number, number, number];
  readonly max: readonly [number, number, number];
  readonly cell_size: number;
  readonly kinds: readonly KindDescription[];
  readonly inputs?: readonly MessageDescription[] | null;
  readonly notices?: readonly MessageDescription[] | null;
  readonly shared?: Readonly<Record<string, unknown>> | null;
  readonly terrain?: readonly Obstacle[];
  readonly globals?: readonly { readonly name: string; readonly fields: readonly Field[] }[];
  readonly unsent?: readonly number[];
  readonly sphere: boolean;
  readonly view_height: number;
  readonly leave_factor: number;
  readonly max_visible: number;
  readonly max_step: number;
  readonly tolerance: number;
  readonly far_ticks: number;
}

export interface Welcome {
  readonly version: number;
  readonly player: string;
  readonly avatar: Id;
  readonly resume_token: string;
  readonly tick: number;
  /** Left out if the game declares no spaces. */
  readonly space?: string;
  readonly instance?: string;
  readonly world_sha256?: string;
  readonly world: World;
}

/** Who the player is: a token from the game's login service, a guest's name, or a session's resume token. */
export type Credentials = { readonly token: string } | { readonly guest: string } | { readonly resume: string };

/** `world_sha256` is that of the last welcome. */
export type Hello = (Credentials | { readonly ticket: string }) & {
  readonly world_sha256?: string | undefined;
  readonly capabilities?: readonly string[];
};

export function helloMessage(hello: Hello): Uint8Array {
  const json = JSON.stringify({ version: VERSION, ...hello });
  return new Writer().u8(MessageType.hello).raw(new TextEncoder().encode(json)).finish();
}

/** Parses the JSON after a message's first byte. */
function readJson(message: Uint8Array): unknown {
  try {
    return JSON.parse(decodeText(message.subarray(1)));
  } catch {
    throw new ProtocolError(`a message of the type ${message[0] ?? 0} is not JSON`);
  }
}

/** It shares the world of an `earlier` welcome, if that is the same. */
export function readWelcome(message: Uint8Array, ...earlier: Welcome[]): Welcome {
  let welcome = message[0] === MessageType.welcome ? (readJson(message) as Partial<Welcome> | null) : null;
  const known = earlier.find(({ world_sha256: hash }) => hash && hash === welcome?.world_sha256);
  if (known) welcome = { ...welcome, world: known.world };
  if (welcome?.version !== VERSION || !welcome.world?.tick_us || !Array.isArray(welcome.world.kinds)) {
    throw new ProtocolError(`the server's answer is not a welcome of protocol ${VERSION}`);
  }
  return welcome as Welcome;
}

/** Where and how a browser reaches a node. The answer to `GET /v1/status` is one. */
export interface Server {
  /** HOST:PORT. */
  readonly address: string;
  /** The hashes to pin, in hexadecimal. Without any, the browser verifies the certificate as usual. */
  readonly browser_sha256?: readonly string[] | null | undefined;
  /** Where to find a node that is behind a TLS proxy over WebSocket. Otherwise that is at `address` too. */
  readonly websocket_url?: string | undefined;
}

/** Says where a client can resume. */
export interface Nodes {
  readonly self?: Server;
  readonly others?: readonly Server[] | null;
  readonly patience_ms?: number;
}

/** Asks a client to connect to its avatar's node. */
export interface Invitation {
  readonly to: Server;
  readonly ticket: string;
}

interface Queued {
  readonly place: number;
  readonly length: number;
}

export const readQueued = (message: Uint8Array): Queued => readJson(message) as Queued;

export const readInvitation = (message: Uint8Array): Invitation => readJson(message) as Invitation;

export const readNodes = (message: Uint8Array): Nodes => readJson(message) ?? {};

export const frame = (message: Uint8Array): Uint8Array => new Writer().bytes(message).finish();

/** How far apart two 16-bit numbers are, across their wrap. It is positive if a is after b. */
export const ahead = (a: number, b: number): number => ((a - b) << 16) >> 16;

/** Returns the tick with those low 16 bits that is nearest to a known one. */
export const nearestTick = (known: number, low: number): number => known + ahead(low, known % 65536);

/** Starts every snapshot. The body is the avatar's. */
export interface Header extends Body {
  readonly seq: number;
  readonly receipt: number;
  readonly tick: number;
  readonly incomplete: boolean;
  readonly teleports: number;
  readonly input: number | null;
  readonly slowdown: number;
  /** The state message that must be applied with it, or before it. */
  readonly state: number | null;
}

/** Eighths are exact in a number, so extrapolation agrees with the server's to the bit. */
export const PRECISION = 8;

const readPair = (from: Reader, present = true): [number, number] =>
  present ? [Number(from.varint()) / PRECISION, Number(from.varint()) / PRECISION] : [0, 0];

function readBody(from: Reader, moving: boolean, high: boolean): Body {
  const [[x, y], [vx, vy], [z, vz]] = [readPair(from), readPair(from, moving), readPair(from, high)];
  return { pos: vec(x, y, z), vel: vec(vx, vy, vz), yaw: (ahead(from.u16(), 0) * Math.PI) / 32768 };
}

/** Reads a header, after the datagram's first byte. */
export function readHeader(from: Reader): Header {
  const [seq, receipt, tick, flags] = [from.u16(), from.u32(), from.u16(), from.u8()];
  const input = flags & 0x02 ? from.u16() : null;
  const slowdown = flags & 0x04 ? from.u8() : 0;
  const state = flags & 0x10 ? from.u16() : null;
  const body = readBody(from, true, (flags & 0x08) !== 0);
  return {
    seq,
    receipt,
    tick,
    incomplete: (flags & 0x01) !== 0,
    teleports: flags >> 5,
    input,
    slowdown,
    state,
    ...body,
  };
}

/** Reads a record's motion: an offset from the avatar, and a move per tick. */
export function readMotion(from: Reader, op: number): { offset: Vec3; move: Vec3; yaw: number } {
  const { pos, vel, yaw } = readBody(from, (op & Has.velocity) !== 0, (op & Has.height) !== 0);
  return { offset: pos, move: vel, yaw };
}

/** Says which snapshots were applied: bit n stands for seq - n. With no bit set, none has been. */
export interface Ack {
  readonly seq: number;
  readonly receipt: number;
  readonly bits: number;
}

export function acknowledge(ack: Ack, { seq, receipt }: Header): Ack {
  const gap = (seq - ack.seq) & 0xffff;
  // JavaScript would shift by the gap modulo 32.
  return { seq, receipt, bits: gap < 32 ? ((ack.bits << gap) | 1) >>> 0 : 1 };
}

/** items are newest first. */
export function inputsDatagram(
  ack: Ack,
  newest: number,
  seen: number,
  items: readonly Uint8Array[],
  held: boolean,
): Uint8Array {
  const type = held ? DatagramType.held : DatagramType.inputs;
  const out = new Writer().u8(type).u16(ack.seq).u32(ack.receipt).u32(ack.bits);
  if (items.length > 0) out.u16(newest).u16(seen);
  items.forEach((item, i) => {
    const before = items[i - 1];
    out.bytes(before && sameBytes(item, before) ? new Uint8Array() : item);
  });
  return out.finish();
}

/** Cuts a stream into messages, however its bytes are chunked. */
export class Frames {
  private chunks: Uint8Array[] = [];
  private size = 0;
  /** How many bytes are worth looking at again, so that a long message is not copied for every chunk. */
  private awaited = 0;

  /** Whether a part of a message has come. */
  get midway(): boolean {
    return this.size > 0;
  }

  /** Returns the messages that a chunk completes, without padding. */
  push(chunk: Uint8Array): Uint8Array[] {
    this.chunks.push(chunk);
    this.size += chunk.length;
    if (this.size < this.awaited) return [];
    let rest = concat(this.chunks);

    const messages: Uint8Array[] = [];
    this.awaited = 0;
    // A length is whole once a byte lacks the top bit. Ten without one are refused by the reader.
    while (rest.length >= 10 || rest.some((byte) => byte < 128)) {
      const from = new Reader(rest);
      const length = Number(from.uvarint());
      if (length > MAX_SERVER_MESSAGE) throw new ProtocolError(`a message of ${length} bytes is too long`);
      if (length > from.remaining) {
        this.awaited = rest.length + length - from.remaining;
        break;
      }
      if (length > 0) messages.push(from.take(length));
      rest = rest.subarray(rest.length - from.remaining);
    }
    [this.chunks, this.size] = [[rest], rest.length];
    return messages;
  }
}
