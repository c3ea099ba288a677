// The player's units: which are selected, and the orders that they can be given.
import { type Id, NO_ID, type Vec3, vec } from "@worldmesh/client";
import type { Action, UnitEntity } from "./bindings.js";
import type { Camera } from "./camera.js";
import { capital, toast } from "./dom.js";
import { type Ability, type Entity, OrderType, type Replica, avatarOf, fromPoint, toPoint } from "./game.js";
import { colours } from "./palette.js";
import type { Scene } from "./scene.js";

export interface Command {
  readonly name: string;
  /** A KeyboardEvent.code. */
  readonly key: string;
  readonly type: number;
  /** What to click next, unless the command needs nothing more. */
  readonly hint?: string;
  readonly ability?: Ability & { kind: number; index: number };
}

export const MOVE: Command = { name: "Move", key: "KeyM", type: OrderType.move, hint: "a place" };
export const ATTACK: Command = {
  name: "Attack",
  key: "KeyR",
  type: OrderType.attackMove,
  hint: "an enemy, or a place to fight their way to",
};
export const FOLLOW: Command = { name: "Follow", key: "KeyF", type: OrderType.follow, hint: "someone to follow" };
const HOLD: Command = { name: "Hold", key: "KeyH", type: OrderType.hold };
const STOP: Command = { name: "Stop", key: "KeyX", type: OrderType.stop };

const DOINGS = ["idle", "moving", "holding", "stopping", "following", "attacking", "advancing", "casting"];

export function commandsOf(replica: Replica): Command[] {
  const abilities = (replica.shared("rules").Units ?? []).flatMap((type, kind) =>
    (type.Abilities ?? []).map((ability, index) => ({ ...ability, kind, index })),
  );
  const casts = abilities.map((ability, i) => {
    return {
      name: capital(ability.Name),
      key: `Digit${i + 1}`,
      type: OrderType.ability,
      hint: "a place or a target",
      ability,
    };
  });
  return [MOVE, ATTACK, FOLLOW, HOLD, STOP, ...casts];
}

export function unitsOf(replica: Replica): UnitEntity[] {
  return (avatarOf(replica)?.components.squad.Units ?? [])
    .map((id) => replica.entity(id))
    .filter((entity) => entity?.kind === "unit");
}

export function doingOf(unit: UnitEntity): string {
  const { Queue } = unit.components.actions;
  const doing = unit.fields.Health > 0 ? (DOINGS[Queue[0]?.Type ?? 0] ?? "busy") : "down";
  return Queue.length > 1 ? `${doing} +${Queue.length - 1}` : doing;
}

export function colourOfOrder(type: number): string {
  if (type === OrderType.ability) return colours.border;
  return type === OrderType.attackMove || type === OrderType.attackTarget ? colours.harm : colours.self;
}

export class Squad {
  selected = new Set<Id>();
  /** The command that waits for a click. */
  armed: Command | undefined;

  select(ids: readonly Id[], add: boolean): void {
    this.selected = new Set([...(add ? this.selected : []), ...ids]);
  }

  selectAll(replica: Replica): void {
    this.selected = new Set(unitsOf(replica).map((unit) => unit.id));
  }

  /** Gives a command at once, or arms it if it needs a click. */
  choose(replica: Replica, command: Command, queue: boolean): void {
    this.armed = undefined;
    if (!command.hint) this.give(replica, command, vec(), undefined, queue);
    else if (this.hasSelection(replica)) this.armed = command;
  }

  /** Sends an order, and reports whether there was anyone to send it to. The server judges the rest. */
  give(replica: Replica, { type, ability }: Command, point: Vec3, target: Entity | undefined, queue: boolean): boolean {
    if (!this.hasSelection(replica)) return false;
    replica.send("order", {
      Type: type === OrderType.attackMove && target ? OrderType.attackTarget : type,
      Units: [...this.selected],
      Target: type === OrderType.move ? NO_ID : (target?.id ?? NO_ID),
      Point: toPoint(point),
      Queue: queue,
      Ability: ability?.index ?? 0,
      ActiveKind: ability?.kind ?? 0,
    });
    return true;
  }

  /** Draws the way that each selected unit's queue will take it. */
  drawPlans(camera: Camera, scene: Scene): void {
    const goalOf = ({ Type, Target, Point }: Action): Vec3 | undefined => {
      if (Type === OrderType.hold || Type === OrderType.stop || Target === scene.replica.avatar) return undefined;
      return Target === NO_ID ? fromPoint(Point) : scene.find(Target)?.pos;
    };
    for (const unit of unitsOf(scene.replica).filter(({ id }) => this.selected.has(id))) {
      let from = scene.find(unit.id)?.pos ?? unit.pos;
      for (const action of unit.components.actions.Queue) {
        const to = goalOf(action);
        if (!to) continue;
        camera.line(to, from);
        camera.stroke(colourOfOrder(action.Type), 1.5, 0.35, [3, 7]);
        camera.circle(to, 4 / camera.zoom);
        camera.fill(colourOfOrder(action.Type), 0.8);
        from = to;
      }
    }
  }

  private hasSelection(replica: Replica): boolean {
    // A new login brings new units.
    this.selected = new Set(unitsOf(replica).flatMap(({ id }) => (this.selected.has(id) ? [id] : [])));
    if (this.selected.size === 0) toast("Select units first: drag a box around them, or press Q.", "refusal");
    return this.selected.size > 0;
  }
}
