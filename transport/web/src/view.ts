import { Audit } from "./audit.js";
import { type Id, type Integer, ProtocolError, Reader } from "./codec.js";
import { Parts, applyValues } from "./components.js";
import { type Keyframe, Tracked } from "./entity.js";
import type { Events } from "./events.js";
import { type Vec3, add, scale, vec } from "./geometry.js";
import { Globals } from "./globals.js";
import { Notices } from "./notices.js";
import type { Update } from "./sequencer.js";
import type { Stats } from "./types.js";
import { type Fields, readValue, watched, zeroFields } from "./values.js";
import type { ViewState } from "./viewstate.js";
import type { Ack, Header, Reason, World } from "./wire.js";
import { Block, Has, Op, REASONS, acknowledge, nearestTick, readMotion } from "./wire.js";

/** What records have come in, and the tick and the position that their motion counts from. */
interface Source {
  readonly in: "snapshot" | "message" | "parts";
  readonly tick: number;
  readonly origin: Vec3;
}

const NO_HEADER: Header = {
  ...{ seq: 0, receipt: 0, tick: 0, incomplete: false, teleports: 0, input: null, slowdown: 0, state: null },
  ...{ pos: vec(), vel: vec(), yaw: 0 },
};

/** The entities in view, and how snapshots and state messages change them. */
export class View implements ViewState {
  readonly periodMs: number;
  /** The ticks between the last two snapshots. */
  gap = 1;
  header = NO_HEADER;
  ack: Ack = { seq: 0, receipt: 0, bits: 0 };
  /** Indexed as on the wire. Slot 0 is the avatar. */
  readonly slots: (Tracked | undefined)[] = [];
  readonly byId = new Map<Id, Tracked>();
  readonly audit: Audit = new Audit(this);
  readonly notices: Notices = new Notices(this);
  readonly globals: Globals;
  /** How far off the next snapshot may be, if the newest has said that the view is at rest. */
  restTicks = 0;
  private readonly parts = new Parts();
  /** Set by a snapshot whose tick is later than its values. */
  private behind = false;

  constructor(
    readonly world: World,
    public tick: number,
    readonly events: Events,
    private readonly stats: Stats,
  ) {
    this.periodMs = world.tick_us / 1000;
    this.globals = new Globals(world, events);
  }

  fault(message: string): void {
    this.stats.viewErrors++;
    this.events.viewError(`tick ${this.tick}: ${message}`);
  }

  /** `placed` in the result is set if a login or a teleport has put the avatar where it is. */
  applyHeader(header: Header): { newTick: boolean; placed: boolean } {
    const first = this.ack.bits === 0;
    const tick = nearestTick(this.tick, header.tick);
    const newTick = first || tick !== this.tick;
    const placed = first || header.teleports !== this.header.teleports;
    this.audit.checkHeader(header, tick, placed);
    [this.behind, this.restTicks] = [false, 0];
    if (newTick && !first) this.gap = tick - this.tick;
    [this.ack, this.header, this.tick] = [acknowledge(this.ack, header), header, tick];
    const self = this.slots[0];
    if (self && placed) self.keyframes = [];
    self?.follow(this.ownMotion());
    return { newTick, placed };
  }

  /** Comes after applyHeader. */
  applyUpdate({ messages, records }: Update): void {
    for (const { tick, records } of messages) {
      this.applyRecords(records, { in: "message", tick: nearestTick(this.tick, tick), origin: vec() });
    }
    this.applyRecords(records, { in: "snapshot", tick: this.tick, origin: this.header.pos });
    this.audit.checkCap();
    if (!this.behind) this.notices.releaseDue(this.tick);
  }

  /** Lets everything leave, the avatar last. */
  clear(): void {
    for (let slot = this.slots.length - 1; slot >= 0; slot--) {
      this.despawn(slot, "reset");
      this.events.deliver();
    }
  }

  private ownMotion(): Keyframe {
    const { pos, vel, yaw } = this.header;
    return { tick: this.tick, pos, move: scale(vel, this.periodMs / 1000), yaw };
  }

  private applyRecords(from: Reader, source: Source): void {
    while (from.remaining > 0) this.applyRecord(from, source);
  }

  private applyRecord(from: Reader, source: Source): void {
    const [slot, op] = [Number(from.uvarint()), from.u8()];
    if (slot > 0xffff) throw new ProtocolError("a slot is out of range");
    if (source.in === "parts" && ((op & Op.mask) !== Op.block || op >> 2 === Block.part))
      throw new ProtocolError("parts hold a record that does not belong there");
    const entity = this.slots[slot];
    switch (op & Op.mask) {
      case Op.spawn:
        this.spawn(from, slot, op, source);
        break;
      case Op.update:
        if (entity) {
          this.change(entity, this.update(from, entity, op, entity.fields, source));
        } else {
          // Without the kind its fields cannot be skipped, so the rest of the records are lost.
          this.fault(`an update for slot ${slot}, which holds nothing`);
          from.skip(from.remaining);
        }
        break;
      case Op.despawn: {
        // An empty slot is no error: the spawn may have been lost, or this may be a repeat.
        const reason = REASONS[op >> 2] ?? "unknown";
        if (entity) this.audit.checkDespawn(entity, reason);
        this.despawn(slot, reason);
        break;
      }
      case Op.block:
        this.applyBlock(new Reader(from.bytes()), op >> 2, slot, source);
    }
  }

  /** Skips a block of a later server's. */
  private applyBlock(from: Reader, type: number, slot: number, source: Source): void {
    const entity = this.slots[slot];
    if (source.in === "snapshot" && (type === Block.values || type === Block.part || type === Block.global))
      throw new ProtocolError("a snapshot has a block that belongs in a state message");
    switch (type) {
      case Block.notice:
        if (entity) this.notices.fromBlock(from, entity, source.tick);
        break;
      case Block.values:
        if (!entity) throw new ProtocolError(`there are values for slot ${slot}, which holds nothing`);
        applyValues(from, entity, this.events.willChange(entity));
        break;
      case Block.part: {
        const records = this.parts.add(from);
        if (records) this.applyRecords(records, { ...source, in: "parts" });
        break;
      }
      case Block.global:
        this.globals.apply(from);
        break;
      case Block.rest:
        this.restTicks = from.u8();
        break;
      case Block.behind:
        this.behind = true;
    }
  }

  /** The server repeats a spawn until it is acknowledged, and a repeat replaces all of the entity's small fields. */
  private spawn(from: Reader, slot: number, op: number, source: Source): void {
    const [id, index] = [from.id(), from.u8()];
    const kind = this.world.kinds[index];
    if (!kind) throw new ProtocolError(`there is no kind ${index}`);
    const held = this.slots[slot];
    if (held?.id === id && held.description === kind) {
      const base = watched({ ...held.fields, ...zeroFields(held.layout.small) }, kind.fields);
      this.change(held, this.update(from, held, op, base, source));
      return;
    }
    for (const other of new Set([held, this.byId.get(id)])) {
      if (!other) continue;
      const taken = this.slots.indexOf(other);
      this.fault(`a spawn of ${id} in slot ${slot}, while slot ${taken} holds ${other.id}`);
      this.despawn(taken, "despawn");
    }
    const entity = new Tracked(id, kind, (op & Has.mine) !== 0, this);
    if (slot === 0) entity.follow(this.ownMotion());
    entity.fields = this.update(from, entity, op, entity.fields, source);
    this.slots[slot] = entity;
    this.byId.set(id, entity);
    this.events.enter(entity);
  }

  /** Applies a record's motion, and returns base with the record's fields. */
  private update(from: Reader, entity: Tracked, op: number, base: Fields, { tick, origin }: Source): Fields {
    if (op & Has.motion) {
      const { offset, move, yaw } = readMotion(from, op);
      const keyframe = { tick, pos: add(origin, offset), move, yaw };
      this.audit.checkMove(entity, keyframe);
      entity.follow(keyframe);
    }
    const fields = op & Has.fields ? readSmallFields(from, entity, base) : base;
    if (op & Has.extension) from.bytes();
    return fields;
  }

  private change(entity: Tracked, fields: Fields): void {
    if (fields === entity.fields) return;
    this.events.willChange(entity);
    entity.fields = fields;
  }

  private despawn(slot: number, reason: Reason): void {
    const entity = this.slots[slot];
    if (!entity) return;
    this.notices.releaseOf(entity.id);
    this.slots[slot] = undefined;
    this.byId.delete(entity.id);
    this.events.leave(entity, reason);
  }
}

function readSmallFields(from: Reader, entity: Tracked, base: Fields): Fields {
  const fields = { ...base };
  for (const index of bitsOf(from.uvarint())) {
    const field = entity.layout.small[index];
    if (!field) throw new ProtocolError(`the kind "${entity.kind}" has no field ${index}`);
    fields[field.name] = readValue(from, field);
  }
  return watched(fields, entity.description.fields);
}

function* bitsOf(mask: Integer): Generator<number> {
  for (let rest = BigInt(mask), index = 0; rest > 0n; rest >>= 1n, index++) {
    if (rest & 1n) yield index;
  }
}
