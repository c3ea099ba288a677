// What a game sees of the replica.
import type { Id } from "./codec.js";
import type { Pose, Vec3 } from "./geometry.js";
import type { Fields } from "./values.js";

/**
 * Describes a game to the type checker: the fields of its kinds, inputs and notices, and its shared data, each by
 * name. It is optional, and nothing checks it against the server.
 */
export interface Game {
  kinds: object;
  inputs: object;
  notices: object;
  shared: object;
}

/** A game of which nothing is known. */
export interface AnyGame {
  kinds: Record<string, Fields>;
  inputs: Record<string, Fields>;
  notices: Record<string, Fields>;
  shared: Record<string, unknown>;
}

export interface EntityOf<Kind, State> extends Pose {
  readonly id: Id;
  readonly kind: Kind;
  /** Set for the player's avatar and the entities that they own. */
  readonly mine: boolean;
  /** A change replaces this object, so one that you keep stays as it was. */
  readonly fields: Readonly<State>;
  /** The position on the newest tick. On a clean link it is within the server's tolerance of the truth. */
  readonly pos: Vec3;
  /** In units per second. */
  readonly vel: Vec3;
  /** The pose at any time, such as `screenTick`: interpolated, or extrapolated a little beyond the newest tick. */
  at(tick: number): Pose;
}

/** Something in view, which its replica keeps up to date. Testing `kind` narrows `fields`. */
export type Entity<G extends Game = AnyGame> = {
  [K in keyof G["kinds"]]: EntityOf<K, G["kinds"][K]>;
}[keyof G["kinds"]];

/** An event that an entity told its viewers or this player. Testing `name` narrows `fields`. */
export type Notice<G extends Game = AnyGame> = {
  [K in keyof G["notices"]]: {
    readonly name: K;
    /** NO_ID if the world itself spoke. A reliable notice comes even if its source is not in view. */
    readonly source: Id;
    readonly tick: number;
    readonly fields: Readonly<G["notices"][K]>;
  };
}[keyof G["notices"]];

/** An input as the server will see it, after rounding. */
export type Input<G extends Game = AnyGame> = {
  [K in keyof G["inputs"]]: { readonly name: K; readonly fields: Readonly<G["inputs"][K]> };
}[keyof G["inputs"]];

/** Why an entity left the view. "reset" is the client's own: a welcome has replaced the whole view. */
export type Reason = "range" | "cap" | "filter" | "despawn" | "teleport" | "logout" | "reset" | "unknown";

/** Is told how a replica changes. A handler may use the replica. */
export interface ViewHandlers<G extends Game = AnyGame> {
  /** `enter` and `leave` bracket an entity's time in view. */
  enter?(entity: Entity<G>): void;
  leave?(entity: Entity<G>, reason: Reason): void;
  /** Comes when an entity's fields change, with those from before. */
  change?(entity: Entity<G>, before: Entity<G>["fields"]): void;
  notice?(notice: Notice<G>): void;
  /** Gets another player's message to their viewers. */
  relay?(from: Entity<G>, data: Uint8Array): void;
  /** Comes after each snapshot has been applied. */
  snapshot?(): void;
  /** Gets anything that the server said and the client can prove wrong. */
  viewError?(message: string): void;
}

/** Counts what a replica has been through. */
export interface Stats {
  /** The ticks that were heard of. */
  snapshots: number;
  /** Datagrams that came late or twice, and were ignored. */
  stale: number;
  viewErrors: number;
  /** Inputs that the server has confirmed, and predictions that it has overruled. */
  confirmed: number;
  corrections: number;
  /** The smoothed time from sending an input to the snapshot that shows its effect. */
  inputLatencyMs: number;
}
