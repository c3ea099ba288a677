import { Reader, Writer } from "./codec.js";
import { isRecord, packedSize, writeValue } from "./encoding.js";
import type { Body } from "./geometry.js";
import { Hold } from "./hold.js";
import { Schedule, type Timing } from "./schedule.js";
import type { Input } from "./types.js";
import { type Type, readFields } from "./values.js";
import { type Ack, DatagramType, FIRST_SEQ, MAX_INPUT, MAX_RELAY, MAX_RELIABLE_INPUT, type World } from "./wire.js";
import { MAX_REPEATS, ahead, inputsDatagram } from "./wire.js";

/** Bounds the memory of inputs while the server is silent. */
const MAX_UNCONFIRMED = 128;
/** How many snapshots may go by without an input to carry their acknowledgement. */
const ACK_EVERY = 3;

export interface Encoded extends Input {
  readonly reliable: boolean;
  /** The input's index and its value, as on the wire. */
  readonly item: Uint8Array;
}

export interface Sent extends Encoded, Timing {
  readonly seq: number;
  at: number;
  /** Where the input was expected to leave the avatar. */
  predicted: Body;
}

/** Where a replica's words go. */
export interface Sink {
  datagram(data: Uint8Array): void;
  message(data: Uint8Array): void;
}

export function encodeInput(world: World, name: string, value: unknown): Encoded {
  const inputs = world.inputs ?? [];
  const index = inputs.findIndex((input) => input.name === name);
  const description = inputs[index];
  if (!description) {
    const known = inputs.map((input) => input.name).join(", ");
    throw new TypeError(`the game "${world.game}" has no input "${name}"; it has: ${known}`);
  }
  const { fields = null, reliable = false, bare = false } = description;
  const type: Type = { type: "struct", size: 0, fields };
  const item = writeValue(
    new Writer().u8(index),
    type,
    bare && !isRecord(value) ? { Value: value } : value,
    name,
  ).finish();
  const decoded = readFields(new Reader(item.subarray(1)), fields);
  const [size, most] = [
    Math.max(item.length - 1, packedSize(type, decoded)),
    reliable ? MAX_RELIABLE_INPUT : MAX_INPUT,
  ];
  if (size > most) {
    const remedy = reliable ? "send it in several parts" : "send less, or make it a reliable input";
    throw new RangeError(`the input "${name}" takes ${size} bytes, and the most is ${most}: ${remedy}`);
  }
  return { name, reliable, item, fields: decoded };
}

/** What a replica has to say in datagrams. */
export class Outbox {
  /** The last per-tick inputs, oldest first. The last `unsent` of them are new. */
  readonly unconfirmed: Sent[] = [];
  /** Counts the snapshots since the last datagram. */
  unacknowledged = 0;
  readonly schedule = new Schedule();
  readonly hold = new Hold<Encoded>();
  /** When the last datagram of inputs went. */
  sentAt = 0;
  private unsent = 0;
  private next = FIRST_SEQ;
  private seen = 0;
  private readonly relays: Uint8Array[] = [];

  add(input: Encoded, seen: number, predicted: Body): void {
    const sent = { ...input, seq: this.next, at: 0, tick: this.schedule.tick, lead: 0, predicted };
    if (this.unconfirmed.push(sent) > MAX_UNCONFIRMED) this.unconfirmed.shift();
    this.next = (this.next + 1) & 0xffff;
    this.unsent = Math.min(this.unsent + 1, this.unconfirmed.length);
    this.seen = seen;
  }

  relay(data: Uint8Array): void {
    if (data.length === 0 || data.length > MAX_RELAY) {
      throw new RangeError(`a relayed message has ${data.length} bytes: it must have from 1 to ${MAX_RELAY}`);
    }
    this.relays.push(new Writer().u8(DatagramType.relay).raw(data).finish());
  }

  /** Removes and returns the inputs up to the one that the snapshot of `tick` says the avatar has had. */
  confirm(last: number | null, tick: number): Sent[] {
    if (last === null) return [];
    const sent = this.unconfirmed.length - this.unsent;
    const waiting = this.unconfirmed.findIndex((input, i) => i >= sent || ahead(input.seq, last) > 0);
    const confirmed = this.unconfirmed.splice(0, waiting < 0 ? sent : waiting);
    const [missing, newest] = [this.unconfirmed[0], confirmed.at(-1)];
    if (missing && confirmed.length < sent) this.schedule.missing(missing, tick);
    if (newest) this.schedule.confirmed(newest, tick);
    return confirmed;
  }

  /** With `urgent`, a datagram goes even if it has nothing new. */
  flush(now: number, ack: Ack, urgent: boolean, sink: Sink): void {
    for (const datagram of this.relays.splice(0)) sink.datagram(datagram);
    if (!urgent && this.unsent === 0 && this.unacknowledged < ACK_EVERY) return;
    for (const input of this.unconfirmed.slice(this.unconfirmed.length - this.unsent)) {
      [input.at, input.lead] = [now, input.tick - this.schedule.expected(now)];
    }
    // More new inputs than a datagram holds go in several, oldest first.
    do {
      this.unsent = Math.max(this.unsent - MAX_REPEATS, 0);
      const inputs = this.unconfirmed.slice(0, this.unconfirmed.length - this.unsent).slice(-MAX_REPEATS);
      const items = inputs.map((input) => input.item).reverse();
      const held = this.hold.held && this.unsent === 0 && items.length > 0;
      sink.datagram(inputsDatagram(ack, inputs.at(-1)?.seq ?? 0, this.seen, items, held));
    } while (this.unsent > 0);
    [this.unacknowledged, this.sentAt] = [0, now];
  }
}
