// The protocol's basic encodings. docs/protocol.md is their specification.

/** Names an entity, as 16 hexadecimal digits. */
export type Id = string;

/** The id that names nothing. */
export const NO_ID: Id = "0000000000000000";

/** An integer is a number, or a bigint if a number cannot hold it exactly. */
export type Integer = number | bigint;

/** Thrown when the server does not speak the protocol. */
export class ProtocolError extends Error {
  override name = "ProtocolError";
}

export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function fromHex(hex: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

const narrow = (n: bigint): Integer => (Number.isSafeInteger(Number(n)) ? Number(n) : n);

/** Reads values in order, and throws a ProtocolError past the end. */
export class Reader {
  private at = 0;
  private readonly view: DataView;

  constructor(private readonly data: Uint8Array) {
    this.view = new DataView(data.buffer, data.byteOffset, data.byteLength);
  }

  get remaining(): number {
    return this.data.length - this.at;
  }

  /** Passes over count bytes, and returns where they start. */
  skip(count: number): number {
    if (count > this.remaining) throw new ProtocolError("a message is cut short");
    this.at += count;
    return this.at - count;
  }

  u8(): number {
    return this.view.getUint8(this.skip(1));
  }

  u16(): number {
    return this.view.getUint16(this.skip(2), true);
  }

  u32(): number {
    return this.view.getUint32(this.skip(4), true);
  }

  float(size: number): number {
    return size === 4 ? this.view.getFloat32(this.skip(4), true) : this.view.getFloat64(this.skip(8), true);
  }

  id(): Id {
    return this.view.getBigUint64(this.skip(8), true).toString(16).padStart(16, "0");
  }

  uvarint(): Integer {
    // Seven bytes fit in a number, which is far cheaper than a bigint.
    let low = 0;
    for (let weight = 1; weight < 2 ** 49; weight *= 128) {
      const byte = this.u8();
      low += (byte & 127) * weight;
      if (byte < 128) return low;
    }
    let wide = BigInt(low);
    for (let shift = 49n; shift < 64n; shift += 7n) {
      const byte = this.u8();
      wide |= BigInt(byte & 127) << shift;
      if (byte < 128 && wide >> 64n === 0n) return narrow(wide);
    }
    throw new ProtocolError("a varint has more than 64 bits");
  }

  varint(): Integer {
    const n = this.uvarint();
    if (typeof n === "bigint") return narrow((n >> 1n) ^ -(n & 1n));
    return n % 2 === 0 ? n / 2 : -(n + 1) / 2;
  }

  /** The result shares the message's memory. */
  take(count: number): Uint8Array {
    return this.data.subarray(this.skip(count), this.at);
  }

  bytes(): Uint8Array {
    return this.take(Number(this.uvarint()));
  }
}

/** Builds a message. */
export class Writer {
  private readonly data: number[] = [];

  u8(n: number): this {
    this.data.push(n & 255);
    return this;
  }

  u16(n: number): this {
    return this.u8(n).u8(n >>> 8);
  }

  u32(n: number): this {
    return this.u16(n).u16(n >>> 16);
  }

  float(n: number, size: number): this {
    const view = new DataView(new ArrayBuffer(size));
    view[size === 4 ? "setFloat32" : "setFloat64"](0, n, true);
    return this.raw(new Uint8Array(view.buffer));
  }

  id(id: Id): this {
    return this.raw(fromHex(id).reverse());
  }

  uvarint(n: Integer): this {
    let rest = BigInt(n);
    for (; rest >= 128n; rest >>= 7n) this.u8(Number(rest & 127n) | 128);
    return this.u8(Number(rest));
  }

  varint(n: Integer): this {
    const wide = BigInt(n);
    return this.uvarint(wide < 0n ? ~(wide << 1n) : wide << 1n);
  }

  raw(bytes: Uint8Array): this {
    for (const byte of bytes) this.data.push(byte);
    return this;
  }

  bytes(bytes: Uint8Array): this {
    return this.uvarint(bytes.length).raw(bytes);
  }

  finish(): Uint8Array {
    return Uint8Array.from(this.data);
  }
}

export function concat(parts: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  parts.reduce((at, part) => (whole.set(part, at), at + part.length), 0);
  return whole;
}

export const sameBytes = (a: Uint8Array, b: Uint8Array): boolean =>
  a.length === b.length && a.every((byte, i) => byte === b[i]);
