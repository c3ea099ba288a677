import { Audit } from "./audit.js";
import { type Id, type Integer, ProtocolError, type Reader } from "./codec.js";
import { type Keyframe, Tracked } from "./entity.js";
import { add, scale, vec } from "./geometry.js";
import { Notices } from "./notices.js";
import type { Stats, ViewHandlers } from "./types.js";
import { type Fields, readValue, sameValue, watched, zeroFields } from "./values.js";
import type { ViewState } from "./viewstate.js";
import type { Ack, Header, Reason, World } from "./wire.js";
import { Has, Op, REASONS, acknowledge, nearestTick, readMotion } from "./wire.js";

const NO_HEADER: Header = {
  ...{ seq: 0, receipt: 0, tick: 0, incomplete: false, teleports: 0, input: null, slowdown: 0 },
  ...{ pos: vec(), vel: vec(), yaw: 0 },
};

/** The entities in view, and how snapshots change them. */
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

  constructor(
    readonly world: World,
    public tick: number,
    readonly handlers: ViewHandlers,
    private readonly stats: Stats,
  ) {
    this.periodMs = world.tick_us / 1000;
  }

  fault(message: string): void {
    this.stats.viewErrors++;
    this.handlers.viewError?.(`tick ${this.tick}: ${message}`);
  }

  /** `placed` in the result is set if a login or a teleport has put the avatar where it is. */
  applyHeader(header: Header): { newTick: boolean; placed: boolean } {
    const first = this.ack.bits === 0;
    const tick = nearestTick(this.tick, header.tick);
    const newTick = first || tick !== this.tick;
    const placed = first || header.teleports !== this.header.teleports;
    this.audit.checkHeader(header, tick, placed);
    if (newTick && !first) this.gap = tick - this.tick;
    [this.ack, this.header, this.tick] = [acknowledge(this.ack, header), header, tick];
    const self = this.slots[0];
    if (self && placed) self.keyframes = [];
    self?.follow(this.ownMotion());
    return { newTick, placed };
  }

  applyRecords(from: Reader): void {
    while (from.remaining > 0) this.applyRecord(from);
    this.audit.checkCap();
    this.notices.releaseDue();
  }

  /** Lets everything leave, the avatar last. */
  clear(): void {
    for (let slot = this.slots.length - 1; slot >= 0; slot--) this.despawn(slot, "reset");
  }

  private ownMotion(): Keyframe {
    const { pos, vel, yaw } = this.header;
    return { tick: this.tick, pos, move: scale(vel, this.periodMs / 1000), yaw };
  }

  private applyRecord(from: Reader): void {
    const [slot, op] = [Number(from.uvarint()), from.u8()];
    if (slot > 0xffff) throw new ProtocolError("a slot is out of range");
    const entity = this.slots[slot];
    switch (op & Op.mask) {
      case Op.spawn:
        this.spawn(from, slot, op);
        break;
      case Op.update:
        if (entity) {
          this.change(entity, this.update(from, entity, op, entity.fields));
        } else {
          // Without the kind its fields cannot be skipped, so the rest of the datagram is lost.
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
      case Op.notice: {
        const [number, payload] = [from.u8(), from.bytes()];
        if (entity) this.notices.fromSnapshot(entity, number, payload);
      }
    }
  }

  /** The server repeats a spawn until it is acknowledged, and a repeat replaces the entity's whole state. */
  private spawn(from: Reader, slot: number, op: number): void {
    const [id, index] = [from.id(), from.u8()];
    const kind = this.world.kinds[index];
    if (!kind) throw new ProtocolError(`there is no kind ${index}`);
    const held = this.slots[slot];
    if (held?.id === id && held.description === kind) {
      this.change(held, this.update(from, held, op, zeroFields(kind.fields)));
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
    entity.fields = this.update(from, entity, op, entity.fields);
    this.slots[slot] = entity;
    this.byId.set(id, entity);
    this.handlers.enter?.(entity);
  }

  /** Applies a record's motion, and returns base with the record's fields. */
  private update(from: Reader, entity: Tracked, op: number, base: Fields): Fields {
    if (op & Has.motion) {
      const { offset, move, yaw } = readMotion(from, op);
      const keyframe = { tick: this.tick, pos: add(this.header.pos, offset), move, yaw };
      this.audit.checkMove(entity, keyframe);
      entity.follow(keyframe);
    }
    if (!(op & Has.fields)) return base;
    const fields = { ...base };
    for (const index of bitsOf(from.uvarint())) {
      const field = entity.description.fields?.[index];
      if (!field) throw new ProtocolError(`the kind "${entity.kind}" has no field ${index}`);
      fields[field.name] = readValue(from, field);
    }
    return watched(fields, entity.description.fields);
  }

  private change(entity: Tracked, fields: Fields): void {
    const before = entity.fields;
    if (fields === before || sameValue(fields, before)) return;
    entity.fields = fields;
    this.handlers.change?.(entity, before);
  }

  private despawn(slot: number, reason: Reason): void {
    const entity = this.slots[slot];
    if (!entity) return;
    this.notices.releaseOf(entity.id);
    this.slots[slot] = undefined;
    this.byId.delete(entity.id);
    this.handlers.leave?.(entity, reason);
  }
}

function* bitsOf(mask: Integer): Generator<number> {
  for (let rest = BigInt(mask), index = 0; rest > 0n; rest >>= 1n, index++) {
    if (rest & 1n) yield index;
  }
}
