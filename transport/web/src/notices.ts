import { type Id, NO_ID, ProtocolError, type Reader } from "./codec.js";
import type { Tracked } from "./entity.js";
import type { Notice } from "./types.js";
import { readFields } from "./values.js";
import type { ViewState } from "./viewstate.js";
import { nearestTick } from "./wire.js";

/** The longest that a notice waits for the spawn of its source. */
const HOLD_TICKS = 30;
const RELAY_NOTICE = 0;

/** Delivers notices. Those from the stream travel apart from snapshots, and wait until the view has caught up. */
export class Notices {
  private readonly held: Notice[] = [];
  /** The last tick for which the view has had all values. */
  private reached = -Infinity;

  constructor(private readonly view: ViewState) {}

  /** Takes a notice message, after its first byte. */
  fromStream(from: Reader): void {
    const [tick, source, number] = [nearestTick(this.view.tick, from.u16()), from.id(), from.u8()];
    this.held.push(this.decode(number, from, source, tick));
    this.releaseDue(this.reached);
  }

  fromBlock(from: Reader, source: Tracked, tick: number): void {
    const number = from.u8();
    if (number === RELAY_NOTICE) this.view.events.relay(source, from.take(from.remaining));
    else this.view.events.notice(this.decode(number, from, source.id, tick));
  }

  /** If snapshots have been lost or cut short, a notice also waits a while for its source to appear. */
  releaseDue(tick: number): void {
    const { byId, audit } = this.view;
    this.reached = tick;
    const awaitsSource = (notice: Notice): boolean =>
      notice.source !== NO_ID && !byId.has(notice.source) && !audit.calm && tick < notice.tick + HOLD_TICKS;
    const waiting = this.held.findIndex((notice) => notice.tick > tick || awaitsSource(notice));
    this.release(waiting < 0 ? this.held.length : waiting);
  }

  /** Delivers an entity's last words while it is still in view. */
  releaseOf(source: Id): void {
    this.release(this.held.findLastIndex((notice) => notice.source === source && notice.tick <= this.view.tick) + 1);
  }

  /** Delivers all that are held, when no snapshot will come to release them. */
  releaseAll(): void {
    this.release(this.held.length);
  }

  dropAll(): void {
    this.held.length = 0;
  }

  private release(count: number): void {
    for (const notice of this.held.splice(0, count)) this.view.events.notice(notice);
  }

  private decode(number: number, from: Reader, source: Id, tick: number): Notice {
    const description = this.view.world.notices?.[number - 1];
    if (!description) throw new ProtocolError(`there is no notice ${number}`);
    const fields = readFields(from, description.fields);
    if (from.remaining > 0) throw new ProtocolError(`the notice "${description.name}" is too long`);
    return { name: description.name, source, tick, fields };
  }
}
