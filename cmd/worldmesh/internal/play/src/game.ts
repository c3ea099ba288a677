// The reference game as its clients see it. docs/reference-game.md describes each part.
import type * as mesh from "@worldmesh/client";
import { type Id, type Obstacle, type Vec3, vec } from "@worldmesh/client";
import type { BagItem, Game, PlayerEntity, Vec3 as Point } from "./bindings.js";

export const Stance = { ready: 0, swinging: 1, recovering: 2, dead: 3 } as const;
export const MonsterState = { idle: 0, chasing: 1, attacking: 2, returning: 3 } as const;
export const OrderType = { move: 1, hold: 2, stop: 3, follow: 4, attackTarget: 5, attackMove: 6, ability: 7 } as const;

export const toPoint = ({ x, y, z }: Vec3): Point => ({ X: x, Y: y, Z: z });
export const fromPoint = ({ X, Y, Z }: Point): Vec3 => vec(X, Y, Z);

/** The rules give durations in nanoseconds. */
export const toMs = (nanoseconds: number): number => nanoseconds / 1e6;

export interface Walker {
  MaxSpeed: number;
  Acceleration: number;
  Braking: number;
  Friction: number;
  TickSeconds: number;
  Radius: number;
  Bounds: { Min: Point; Max: Point };
  Terrain: Obstacle[];
}

export interface Ability {
  Name: string;
  Heals: boolean;
  Range: number;
  Radius: number;
}

export interface Fighter {
  Name: string;
  Health: number;
  Ranged: boolean;
  Delay: number;
  Abilities?: Ability[] | null;
}

export interface Rules {
  Teleport: { Allowed: boolean };
  Combat: { Health: number; Range: number; Radius: number; Delay: number; Respawn: number };
  Items: { Range: number; BagSize: number };
  Monsters: Fighter[] | null;
  Units: Fighter[] | null;
  HasMonsters: boolean;
}

/** Shared data is JSON, whose types the bindings do not have. */
export interface Reference extends Game {
  shared: { walker: Walker; rules: Rules };
}

export type Replica = mesh.Replica<Reference>;
export type Entity = mesh.Entity<Reference>;
export type Notice = mesh.Notice<Reference>;

export function fighterOf(replica: Replica, entity: Entity): Fighter | undefined {
  const rules = replica.shared("rules");
  if (entity.kind === "monster") return rules.Monsters?.[entity.fields.Type];
  return entity.kind === "unit" ? rules.Units?.[entity.fields.Type] : undefined;
}

export function nameOf(replica: Replica, entity: Entity): string {
  return entity.kind === "player" ? entity.fields.Name : (fighterOf(replica, entity)?.Name ?? entity.kind);
}

/** An entity's health as a part of its full health. */
export function vigourOf(replica: Replica, entity: Entity): number {
  if (!("Health" in entity.fields)) return 1;
  return entity.fields.Health / (fighterOf(replica, entity) ?? replica.shared("rules").Combat).Health;
}

/** The player's own avatar, once it has been sent. */
export function avatarOf({ self }: Replica): PlayerEntity | undefined {
  return self?.kind === "player" ? self : undefined;
}

/** What the player carries, oldest first. */
export const bagOf = (replica: Replica): readonly BagItem[] => avatarOf(replica)?.components.bag.Items ?? [];

export const viewDistanceOf = ({ world }: Replica): number =>
  world.kinds.find((kind) => kind.avatar)?.view_distance ?? Infinity;

/** Items differ only in their serial, so that decides their look. */
export const hueOf = (serial: Id): number => parseInt(serial.slice(-4), 16) % 360;
