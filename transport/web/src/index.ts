export type { Bindings } from "./bindings.js";
export type { Transport } from "./channel.js";
export { type Client, type ClientStats, type Handlers, type Options, connect } from "./client.js";
export { type Id, type Integer, NO_ID } from "./codec.js";
export { type Code, ConnectionError } from "./errors.js";
export type { Body, Pose, Vec3 } from "./geometry.js";
export { add, distance, dot, length, lerp, scale, sub, unit, vec } from "./geometry.js";
export type { Undelivered } from "./reliable.js";
export type { Fresh, Login, State } from "./session.js";
export { type Hit, Terrain } from "./terrain.js";
export type {
  AnyGame,
  Entity,
  EntityOf,
  FieldChange,
  Game,
  GlobalChange,
  Input,
  ItemChange,
  Notice,
  Replica,
  Stats,
} from "./types.js";
export type { Fields, Key, Value } from "./values.js";
export type { Obstacle, Reason, Server, World } from "./wire.js";
