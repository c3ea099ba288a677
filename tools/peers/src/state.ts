// What the room replicates: the fields that the reference game sends to everyone, quantised.

import { schema, t, type SchemaType } from "@colyseus/schema";
import { halfSide } from "./workload.js";

/** Both child processes get the number of players as their first argument. */
export const players = Number(process.argv[2]);
export const half = halfSide(players);

export const Player = schema(
  {
    x: t.quantized({ min: -half, max: half, bits: 16 }),
    y: t.quantized({ min: -half, max: half, bits: 16 }),
    yaw: t.angle(),
    stance: t.uint8(),
    health: t.int16(),
    name: t.string(),
  },
  "Player",
);
export type Player = SchemaType<typeof Player>;

export const State = schema({ players: t.map(Player).view() }, "State");
export type State = SchemaType<typeof State>;

export const Control = schema({ x: t.float32(), y: t.float32(), yaw: t.angle(), attack: t.boolean() }, "Control");
export type Control = SchemaType<typeof Control>;
