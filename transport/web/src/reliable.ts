import { ProtocolError, Reader, Writer } from "./codec.js";
import { messageOf } from "./errors.js";
import { type Encoded, type Sink, encodeInput } from "./outbox.js";
import type { Input } from "./types.js";
import type { Type } from "./values.js";
import { MessageType, type Welcome, type World } from "./wire.js";

/** Bounds the reliable inputs that the server has not confirmed. */
const MAX_WAITING_BYTES = 1 << 20;

/**
 * Why the client has given up on a reliable input. "in_doubt": its connection ended before the server had confirmed
 * it, so it may have run. It has not for "changed", which is an input that means something else to the build of the game
 * that the client has reconnected to, or for "closed", which is one that was waiting when the client ended.
 */
export type Undelivered = "in_doubt" | "changed" | "closed";

interface Queued extends Encoded {
  /** The game that it is encoded for. */
  readonly world: World;
  readonly seen: number;
}

/** It is at least that of the input's frame. */
const sizeOf = (input: Encoded): number => input.item.length + 8;

/** Keeps each reliable input until the server says that the world has taken it. It outlasts connections and replicas. */
export class ReliableQueue {
  /** Oldest first. The first `sent` of them have gone out on this connection, after `confirmed` others. */
  private readonly inputs: Queued[] = [];
  private sent = 0;
  private confirmed = 0;
  private bytes = 0;
  /** Set from when the server reads no more on a connection until the next one. */
  private closed = false;
  private ended = false;
  private welcome: Welcome | undefined;

  constructor(private readonly giveUp: (input: Input, why: Undelivered, message: string) => void = () => undefined) {}

  /** Takes up a welcome, and encodes the inputs that have yet to go out for its game. */
  begin(welcome: Welcome, restart: boolean): void {
    const inDoubt = restart ? [] : this.endConnection();
    [this.welcome, this.closed] = [welcome, restart && this.closed];
    const waiting = this.inputs.splice(this.sent);
    for (const input of waiting) this.bytes -= sizeOf(input);
    const refusals = waiting.map((input) => this.enqueue({ ...input, seen: welcome.tick }));
    // What a handler sends goes after all that was waiting.
    this.report(inDoubt, "in_doubt");
    for (const refuse of refusals) refuse?.();
  }

  /** Gives up on all inputs, since the client has ended. */
  end(): void {
    const [inDoubt, waiting] = [this.endConnection(), this.take(this.inputs.length)];
    this.report(inDoubt, "in_doubt");
    this.report(waiting, "closed");
    this.ended = true;
  }

  add(world: World, input: Encoded, seen: number): void {
    if (this.bytes + sizeOf(input) > MAX_WAITING_BYTES) {
      throw new RangeError("reliable inputs are being sent faster than the server takes them: send this one later");
    }
    this.enqueue({ ...input, world, seen })?.();
    if (!this.ended) return;
    this.ended = false; // or a handler that sends it again would be called without end
    this.end();
  }

  flush(sink: Sink): void {
    if (this.closed) return;
    for (const { seen, item } of this.inputs.slice(this.sent)) {
      sink.message(new Writer().u8(MessageType.input).u16(seen).raw(item).finish());
    }
    this.sent = this.inputs.length;
  }

  /** Takes a taken message, after its first byte, and reports whether it is the connection's last. */
  confirm(from: Reader): boolean {
    const count = Number(from.uvarint());
    const read = from.remaining > 0 ? Number(from.uvarint()) : undefined;
    if ((read ?? count) > this.confirmed + this.sent || (read ?? count) < count) {
      throw new ProtocolError("the server counts inputs that were never sent");
    }
    this.confirmed += this.take(Math.max(count - this.confirmed, 0)).length;
    if (read !== undefined) [this.sent, this.closed] = [Math.max(read - this.confirmed, 0), true];
    return read !== undefined;
  }

  /** Takes a switch message. What the old connection has not read goes on the new one. */
  switchOver(from: Reader): void {
    this.confirm(from);
    this.closed = false;
  }

  /** Returns the inputs that may have run, which must not run twice. */
  private endConnection(): Queued[] {
    [this.confirmed, this.closed] = [0, true];
    return this.take(this.sent);
  }

  private take(count: number): Queued[] {
    const taken = this.inputs.splice(0, count);
    for (const input of taken) this.bytes -= sizeOf(input);
    this.sent = Math.max(this.sent - count, 0);
    return taken;
  }

  /** If the input means something else now, it returns the function that says so. */
  private enqueue(input: Queued): (() => void) | undefined {
    const world = this.welcome?.world ?? input.world;
    try {
      const adapted = world === input.world ? input : { ...adapt(input, world), world, seen: input.seen };
      this.inputs.push(adapted);
      this.bytes += sizeOf(adapted);
      return undefined;
    } catch (error) {
      const message = `the input "${input.name}" was encoded for another build of the game: ${messageOf(error)}`;
      return () => {
        this.giveUp({ name: input.name, fields: input.fields }, "changed", message);
      };
    }
  }

  private report(inputs: readonly Queued[], why: Undelivered): void {
    const message = why === "closed" ? "was not sent before the client ended" : "was not confirmed, and may have run";
    for (const { name, fields } of inputs) this.giveUp({ name, fields }, why, `the input "${name}" ${message}`);
  }
}

/** Encodes an input for another build of its game, or throws if it would mean something else there. */
function adapt({ name, fields, world: oldWorld }: Queued, world: World): Encoded {
  const [old, now] = [oldWorld, world].map(({ inputs }) => inputs?.find((input) => input.name === name));
  if (!now?.reliable || world.game !== oldWorld.game) throw new TypeError("the game has no such reliable input");
  const typeOf = (description: typeof old): Type => ({ type: "struct", size: 0, fields: description?.fields ?? null });
  checkSameMeaning(typeOf(old), typeOf(now), name);
  return encodeInput(world, name, fields);
}

/** Allows new fields and other sizes. Whether a value still fits is for the encoder to say. */
function checkSameMeaning(old: Type, now: Type | undefined, path: string): void {
  if (!now) throw new TypeError(`there is no ${path}`);
  const rounding = old.type === "float" && now.type === "float" && (old.step !== now.step || now.size < old.size);
  if (old.type !== now.type || rounding) throw new TypeError(`${path} has another type`);
  if ("of" in old && "of" in now) checkSameMeaning(old.of, now.of, path);
  if (old.type === "map" && now.type === "map") checkSameMeaning(old.key, now.key, `a key of ${path}`);
  if (old.type !== "struct" || now.type !== "struct") return;
  for (const field of old.fields ?? []) {
    const namesake = now.fields?.find(({ name }) => name === field.name);
    checkSameMeaning(field, namesake, `${path}.${field.name}`);
  }
}
