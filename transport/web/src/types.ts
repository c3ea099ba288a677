// What a game sees of the replica.
import type { Id } from "./codec.js";
import type { Step } from "./difference.js";
import type { Body, Pose, Vec3 } from "./geometry.js";
import type { Fields, Value } from "./values.js";
import type { Terrain } from "./terrain.js";
import type { Reason, World } from "./wire.js";

/**
 * Describes a game to the type checker: the fields of its kinds, inputs and notices, and its shared data, each by
 * name. It is optional. The `bindings` command writes one, with a `connect` that checks it against the server.
 */
export interface Game {
  kinds: object;
  /** By kind, and then by the name of the component. */
  components?: object;
  inputs: object;
  notices: object;
  shared: object;
  globals?: object;
}

/** A game of which nothing is known. */
export interface AnyGame {
  kinds: Record<string, Fields>;
  components: Record<string, Record<string, Fields>>;
  inputs: Record<string, Fields>;
  notices: Record<string, Fields>;
  shared: Record<string, unknown>;
  globals: Record<string, Fields>;
}

export interface EntityOf<Kind, State, Components = object> extends Pose {
  readonly id: Id;
  readonly kind: Kind;
  /** Set for the player's avatar and the entities that they own. */
  readonly mine: boolean;
  /** A change replaces this object, so one that you keep stays as it was. */
  readonly fields: Readonly<State>;
  /** By name. They are whole from `enter` on, and a change replaces them as it does `fields`. */
  readonly components: { readonly [Name in keyof Components]: Readonly<Components[Name]> };
  /** The position on the newest tick. On a clean link it is within the server's tolerance of the truth. */
  readonly pos: Vec3;
  /** In units per second. */
  readonly vel: Vec3;
  /** The pose at any time, such as `screenTick`: interpolated, or extrapolated a little beyond the newest tick. */
  at(tick: number): Pose;
}

type ComponentsOf<G extends Game, Kind> = Kind extends keyof G["components"] ? G["components"][Kind] : object;

/** Something in view, which its replica keeps up to date. Testing `kind` narrows `fields`. */
export type Entity<G extends Game = AnyGame> = {
  [K in keyof G["kinds"]]: EntityOf<K, G["kinds"][K], ComponentsOf<G, K>>;
}[keyof G["kinds"]];

type ChangesOf<State, Prefix extends string> = {
  [F in keyof State & string]: { readonly path: `${Prefix}${F}`; readonly before: State[F]; readonly value: State[F] };
}[keyof State & string];

type ComponentChangesOf<Components> = {
  [Name in keyof Components & string]: ChangesOf<Components[Name], `${Name}.`>;
}[keyof Components & string];

/** The change of one field. `path` is its name, after its component's if it has one: "bag.Items". Testing it narrows the rest. */
export type FieldChange<G extends Game = AnyGame> = {
  [K in keyof G["kinds"]]: ChangesOf<G["kinds"][K], ""> | ComponentChangesOf<ComponentsOf<G, K>>;
}[keyof G["kinds"]];

type StepOf<V> =
  V extends ReadonlyMap<infer K, infer Item>
    ? Step<K, Item>
    : V extends readonly (infer Item)[]
      ? Step<number, Item>
      : never;

type StepsOf<Change> = Change extends { path: infer Path; value: infer V }
  ? { readonly path: Path } & StepOf<V>
  : never;

/**
 * The change of one item of a field that is an array, a list or a map. `key` is a map's key, or else an index that holds
 * once the changes before it are made, so that a copy of a list can follow with `splice`.
 */
export type ItemChange<G extends Game = AnyGame> = StepsOf<FieldChange<G>>;

/** The change of a global. Testing `name` narrows the rest. */
export type GlobalChange<G extends Game = AnyGame> = {
  [K in keyof G["globals"]]: {
    readonly name: K;
    readonly before: Readonly<G["globals"][K]>;
    readonly value: Readonly<G["globals"][K]>;
  };
}[keyof G["globals"]];

/** What `send` takes: some of an input's fields or, for a bare input, its value. */
export type Given<I> = Partial<I> | (string extends keyof I ? Value : I extends { Value: infer V } ? V : never);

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

/** A player's view of the world, from one welcome on. `now` is as from `performance.now()`, which is its default. */
export interface Replica<G extends Game = AnyGame> {
  /** The player's name. */
  readonly player: string;
  /** The id of the player's avatar. */
  readonly avatar: Id;
  /** The name of the space that the player is in. The main one is "world". */
  readonly space: string;
  /** The key of its instance, or empty. */
  readonly instance: string;
  readonly world: World;
  /** The tick of the newest snapshot. */
  readonly tick: number;
  /** The game time that one tick stands for. */
  readonly periodMs: number;
  /** The rate of game time: 1, unless the server is overloaded. */
  readonly speed: number;
  readonly stats: Stats;
  /** The player's avatar, once it has been sent. */
  readonly self: Entity<G> | undefined;
  /** The avatar's body as the server last reported it. */
  readonly body: Body;
  entity(id: Id): Entity<G> | undefined;
  /** Everything in view but the avatar, in an order that depends only on what the server has sent. */
  others(): Entity<G>[];
  /**
   * The game's static obstacles together with the buildings in view, as of the newest snapshot and but for the avatar.
   * Its queries answer as the server's do, so use it in `predict`.
   */
  readonly terrain: Terrain;
  /** The static data that the game shares under a name. */
  shared<K extends keyof G["shared"] & string>(name: K): G["shared"][K];
  /**
   * The game's shared state of that name, as of the newest snapshot, and zero before the first. A change replaces the
   * object. Throws a TypeError if the game sends no such global.
   */
  global<K extends keyof G["globals"] & string>(name: K): Readonly<G["globals"][K]>;
  /**
   * The time to draw other entities at: pass it to `Entity.at`. It trails the newest snapshot by just enough to ride
   * out the link's jitter and loss, and changes that delay gradually. Inputs carry the last value that it returned, so
   * that the server can judge an attack by what was on screen.
   */
  screenTick(now?: number): number;
  /**
   * Whether nothing in view has changed for a while. The server then sends only two or three snapshots a second, so
   * `tick` moves in steps. `serverTick`, `screenTick` and the handler `tick` go on as ever.
   */
  readonly atRest: boolean;
  /** Estimates the tick that the server is at, allowing for half of a round trip. */
  serverTick(now?: number): number;
  /**
   * Sends an input, whose fields go by name and are zero if left out. Send one that is not reliable once a tick.
   * Throws a TypeError if the game has no such input, or a value does not fit its field, and a RangeError if the whole
   * is over the limit of an input, or 1 MiB of reliable inputs wait for the server. A reliable input that is sent
   * between two connections waits for the next.
   */
  send<K extends keyof G["inputs"] & string>(name: K, fields: Given<G["inputs"][K]>): void;
  /** Sends 1 to 400 bytes, such as an emote or a frame of voice, to the players who see the avatar. They can be lost. */
  relay(data: Uint8Array): void;
  /**
   * Applies each per-tick input at once from now on, so that the avatar answers the controls without a round trip.
   * `step` must do to a body what the server does for that input. When a snapshot disagrees, the replica starts again
   * from the server's body and replays the inputs that are still under way.
   */
  predict(step: (body: Body, input: Input<G>) => Body): void;
  /** The avatar's body after the last input. Without `predict` it is `body`. */
  readonly predicted: Body;
  /** `predicted` for drawing: it glides from tick to tick, and blends corrections in over a moment. */
  smoothed(now?: number): Body;
}

/** Is told how a replica has changed, once all of a snapshot has been applied. A handler may use the replica. */
export interface ViewHandlers<G extends Game = AnyGame> {
  /** `enter` and `leave` bracket an entity's time in view. */
  enter?(entity: Entity<G>): void;
  leave?(entity: Entity<G>, reason: Reason): void;
  /** Comes when an entity's fields change, with those from before. */
  change?(entity: Entity<G>, before: Entity<G>["fields"]): void;
  /** Comes for each field of an entity or of its components that has changed since `enter`. */
  field?(entity: Entity<G>, change: FieldChange<G>): void;
  /** Follows `field` for each item that was inserted, changed or removed, if the field is an array, a list or a map. */
  item?(entity: Entity<G>, change: ItemChange<G>): void;
  /** Comes when a global has another value. */
  global?(change: GlobalChange<G>): void;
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
