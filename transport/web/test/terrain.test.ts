import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { type Obstacle, Terrain, add, distance, vec } from "../src/index.js";
import { LiveReplica } from "../src/replica.js";
import { obstacleAt } from "../src/terrain.js";
import { chestSpawn, despawn, idOf, ownSpawn, snapshot, welcome } from "./vectors.js";

type Pair = [number, number];

const answers = JSON.parse(readFileSync("transport/web/test/terrain.json", "utf8")) as {
  Static: Obstacle[];
  Buildings: { Shape: Obstacle; X: number; Y: number; Yaw: number }[];
  Queries: { From: Pair; To: Pair; End: Pair; Radius: number; Sees: boolean; Free: boolean; Hit: number }[];
};

test("every query answers as the server's does", () => {
  const buildings = answers.Buildings.map((b, i) => [idOf(i + 1), obstacleAt(b.Shape, vec(b.X, b.Y), b.Yaw)] as const);
  const terrain = new Terrain(answers.Static, new Map(buildings.reverse()));
  assert.ok(answers.Queries.length > 100);
  for (const q of answers.Queries) {
    const [from, to, what] = [vec(...q.From), vec(...q.To), JSON.stringify(q)];
    assert.ok(distance(terrain.slide(from, to, q.Radius), vec(...q.End)) < 1e-3, what);
    assert.equal(terrain.sees(from, to), q.Sees, what);
    assert.equal(terrain.free(from, q.Radius), q.Free, what);
    assert.equal(terrain.cast(from, to, q.Radius)?.entity, q.Hit < 0 ? undefined : idOf(q.Hit), what);
  }
});

test("inputs under way meet a building as soon as it is in view, and pass once it has gone", () => {
  const kinds = welcome.world.kinds.map((kind) => ({ ...kind, obstacle: { x: 0, y: 0, width: 40, depth: 400 } }));
  const replica = new LiveReplica({ ...welcome, world: { ...welcome.world, kinds, terrain: [{ x: -50, y: 0 }] } });
  replica.receiveDatagram(snapshot({ seq: 0, tick: 0 }, ownSpawn()), 0);
  replica.predict((body) => ({ ...body, pos: replica.terrain.slide(body.pos, add(body.pos, vec(30)), 10) }));
  for (let i = 0; i < 5; i++) replica.send("walk", {});
  assert.equal(replica.predicted.pos.x, 150);

  replica.receiveDatagram(snapshot({ seq: 1, tick: 1 }, chestSpawn(1, 100)), 33);
  assert.equal(Math.round(replica.predicted.pos.x), 70);
  assert.equal(replica.terrain.obstacles().length, 2);
  replica.receiveDatagram(snapshot({ seq: 2, tick: 2 }, despawn(1, 4)), 66);
  assert.equal(replica.predicted.pos.x, 150);
  assert.equal(replica.stats.corrections, 0);
});
