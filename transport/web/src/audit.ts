import type { Keyframe, Tracked } from "./entity.js";
import { distance, length, sub } from "./geometry.js";
import type { ViewState } from "./viewstate.js";
import { FIRST_SEQ, type Header, type Reason } from "./wire.js";

/** More than the server sends without hearing back. After that many it has made up for a loss. */
const SETTLE_DATAGRAMS = 32;
/** Covers the wire's precision at both ends of a comparison. */
const ROUNDING = 1;
/** How many ticks lie between the server's reports on a player's distant entity. */
const REPORT_EVERY = 4;

/** Finds view errors: what a client can prove wrong by itself. */
export class Audit {
  /** Counts down the datagrams after one that was missing or cut short. */
  private unsettled = 0;
  /** Set from a despawn for the view cap until the end of its snapshot. */
  private evicted = false;

  constructor(private readonly view: ViewState) {}

  /** Whether the view is sure to have all that the server knows of it. */
  get calm(): boolean {
    return this.unsettled === 0;
  }

  /** Comes before the view takes the header. */
  checkHeader(header: Header, tick: number, placed: boolean): void {
    const { view } = this;
    const expected = view.ack.bits === 0 ? FIRST_SEQ : (view.ack.seq + 1) & 0xffff;
    this.unsettled = header.seq !== expected || header.incomplete ? SETTLE_DATAGRAMS : Math.max(this.unsettled - 1, 0);
    if (placed) return;
    const moved = distance(header.pos, view.header.pos);
    if (tick < view.tick) {
      view.fault(`a newer snapshot is of the earlier tick ${tick}`);
    } else if (moved > view.world.max_step * (tick - view.tick) + ROUNDING) {
      view.fault(`the avatar jumped ${moved.toFixed(0)} units without a teleport`);
    }
  }

  /**
   * Holds a keyframe against the one before. Either may be an extrapolation, off by the tolerance, and for a distant
   * entity by as far as it goes while a report travels.
   */
  checkMove(entity: Tracked, to: Keyframe): void {
    if (entity.keyframes.length === 0) return;
    const { world } = this.view;
    const ticks = to.tick - entity.motion.tick + (entity.mine || entity.description.distant ? 6 * (world.far_ticks + REPORT_EVERY) : 0);
    const moved = distance(to.pos, entity.motion.pos);
    if (moved > world.max_step * ticks + 2 * world.tolerance + ROUNDING) {
      this.view.fault(`${entity.kind} ${entity.id} jumped ${moved.toFixed(0)} units without a teleport`);
    }
  }

  checkDespawn(entity: Tracked, reason: Reason): void {
    // A kind's budget and the contest among reports can leave room in the view.
    this.evicted ||= reason === "cap" && !entity.description.distant && !entity.description.max_visible;
    if (entity !== this.view.slots[0] && this.fits(entity, reason)) return;
    const away = distance(entity.pos, this.view.header.pos).toFixed(0);
    this.view.fault(`${entity.kind} ${entity.id}, ${away} units away, was despawned for the reason "${reason}"`);
  }

  /** Makes sure that a view which lost something to the cap is full. */
  checkCap(): void {
    const { byId, slots, world } = this.view;
    const others = byId.size - (slots[0] ? 1 : 0);
    if (this.evicted && this.calm && others < world.max_visible) {
      this.view.fault(`an entity was despawned for the view cap, with ${others} of ${world.max_visible} in view`);
    }
    this.evicted = false;
  }

  private fits(entity: Tracked, reason: Reason): boolean {
    const distant = entity.description.distant === true;
    const canLeave = !entity.mine || entity.description.owner_near_only === true;
    switch (reason) {
      case "range":
        return canLeave && (distant || this.mayBeOutOfRange(entity));
      case "cap":
        return distant ? canLeave : !entity.mine;
      case "sight":
        return distant && canLeave;
      case "filter":
        return !entity.mine && entity.description.filtered === true;
      case "despawn":
      case "owner":
        return !entity.description.avatar;
      case "logout":
        return entity.description.avatar === true;
      default:
        return true; // a teleport, or a reason of a later server
    }
  }

  /**
   * Normally an entity's extrapolation was within the tolerance a snapshot ago. After a disturbance, all that is sure
   * is how fast anything can move.
   */
  private mayBeOutOfRange(entity: Tracked): boolean {
    const { world, header, tick, gap } = this.view;
    const apart = sub(this.calm ? entity.pos : entity.motion.pos, header.pos);
    const doubt = world.tolerance + 2 * world.max_step * (this.calm ? gap : tick - entity.motion.tick) + ROUNDING;
    const leave = entity.description.view_distance * world.leave_factor;
    if (world.sphere) return length(apart) + doubt > leave;
    return (
      Math.hypot(apart.x, apart.y) + doubt > leave ||
      (world.view_height > 0 && Math.abs(apart.z) + doubt > world.view_height * world.leave_factor)
    );
  }
}
