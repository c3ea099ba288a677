import { type Id, type Pose, type Vec3, distance } from "@worldmesh/client";
import { type Entity, type Replica, Stance, avatarOf } from "./game.js";

/** An entity where it is drawn. */
export interface Figure extends Pose {
  readonly entity: Entity;
}

const LAYERS: readonly string[] = ["item", "unit", "monster", "player"];

/** One frame's picture of the world, which is also what the pointer picks from. */
export class Scene {
  /** From the bottom layer up, with the avatar last. */
  readonly figures: Figure[];
  readonly centre: Vec3;
  private readonly byId: Map<Id, Figure>;

  /** `aim` turns the avatar with the pointer, without waiting for the next tick. */
  constructor(
    readonly replica: Replica,
    readonly now: number,
    aim?: number,
  ) {
    const tick = replica.screenTick(now);
    const body = replica.smoothed(now);
    this.centre = body.pos;
    this.figures = replica.others().map((entity) => ({ entity, ...entity.at(tick) }));
    this.figures.sort((a, b) => LAYERS.indexOf(a.entity.kind) - LAYERS.indexOf(b.entity.kind));
    const avatar = avatarOf(replica);
    if (avatar) {
      const yaw = avatar.fields.Stance === Stance.dead ? body.yaw : (aim ?? body.yaw);
      this.figures.push({ entity: avatar, pos: body.pos, yaw });
    }
    this.byId = new Map(this.figures.map((figure) => [figure.entity.id, figure]));
  }

  find(id: Id): Figure | undefined {
    return this.byId.get(id);
  }

  nearest(to: Vec3, within: number, wanted: (entity: Entity) => boolean): Entity | undefined {
    let best: Entity | undefined;
    for (const { entity, pos } of this.figures) {
      const away = distance(pos, to);
      if (away <= within && wanted(entity)) [best, within] = [entity, away];
    }
    return best;
  }

  /** The item that a request to pick up would take. */
  itemInReach(): Entity | undefined {
    return this.nearest(this.centre, this.replica.shared("rules").Items.Range, (entity) => entity.kind === "item");
  }
}
