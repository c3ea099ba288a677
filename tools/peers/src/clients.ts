// The process of the Colyseus clients. All use the SDK and send an input on every tick.

import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@colyseus/sdk";
import { report } from "./child.js";
import { Control, half, players, State } from "./state.js";
import { type Body, nextLeg, tickMs, walk } from "./workload.js";

// Decoding every view would fill a core and hold back the inputs, so most clients only count what
// they receive. The server cannot tell the difference.
const decodeEvery = 10;
// Inputs are spread over the tick in as many phases as those of worldmesh's bots.
const phases = 10;

const totals = { inputs: 0, bytes: 0, patches: 0, decoded: 0, seen: 0 };
const client = new Client(`ws://127.0.0.1:${process.argv[3] ?? ""}`);

/** Joins, and returns what the player does on each tick. */
async function join(index: number): Promise<() => void> {
  // The client predicts its own body, in order to steer.
  const body: Body = { x: half * (2 * Math.random() - 1), y: half * (2 * Math.random() - 1), vx: 0, vy: 0 };
  const room = await client.joinOrCreate("world", { x: body.x, y: body.y, name: `bot${String(index + 1)}` }, State);
  const lost = () => {
    throw new Error(`client ${String(index + 1)} was disconnected`);
  };
  room.onDrop(lost);
  room.onLeave(lost);
  room.onStateChange((state: State) => {
    totals.decoded++;
    totals.seen += state.players.size - 1;
  });

  const socket = (room.connection.transport as unknown as { ws: Socket }).ws;
  const decode = socket.onmessage;
  socket.onmessage = (event) => {
    totals.bytes += event.data.byteLength;
    totals.patches++;
    if (index % decodeEvery === 0) decode(event);
  };

  const control = room.input({ type: Control });
  let leg = nextLeg(body, half);
  return () => {
    if (leg.ticks-- <= 0) leg = nextLeg(body, half);
    control.data.x = leg.x;
    control.data.y = leg.y;
    control.data.yaw = Math.atan2(leg.y, leg.x);
    control.send();
    totals.inputs++;
    walk(body, leg, half);
  };
}

interface Socket {
  onmessage: (event: { data: ArrayBuffer }) => void;
}

async function drive(turns: (() => void)[]): Promise<never> {
  for (let phase = 0, due = performance.now(); ; phase = (phase + 1) % phases) {
    due = Math.max(due + tickMs / phases, performance.now() - 4 * tickMs);
    // Phases that are late go at once, since even a sleep of zero waits for a round of receiving.
    const wait = due - performance.now();
    if (wait > 0 || phase === 0) await sleep(Math.max(wait, 0));
    for (let i = phase; i < turns.length; i += phases) turns[i]?.();
  }
}

const turns: (() => void)[] = [];
while (turns.length < players) turns.push(await join(turns.length));
report((usage) => ({ ...usage, ...totals }));
await drive(turns);
