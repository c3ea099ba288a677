import type { Id } from "./codec.js";
import type { Tracked } from "./entity.js";
import { obstacleAt } from "./terrain.js";
import type { Obstacle } from "./wire.js";

/** Makes buildings the obstacles of the entities in slots, but for the avatar. Reports whether any has changed. */
export function placeBuildings(buildings: Map<Id, Obstacle>, slots: readonly (Tracked | undefined)[]): boolean {
  const gone = new Set(buildings.keys());
  let changed = false;
  for (const entity of slots.slice(1)) {
    const shape = entity?.description.obstacle;
    if (!entity || !shape) continue;
    const [was, now] = [buildings.get(entity.id), obstacleAt(shape, entity.pos, entity.yaw)];
    changed ||= was?.x !== now.x || was.y !== now.y || was.width !== now.width;
    buildings.set(entity.id, now);
    gone.delete(entity.id);
  }
  for (const id of gone) buildings.delete(id);
  return changed || gone.size > 0;
}
