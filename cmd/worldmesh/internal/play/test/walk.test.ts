import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { type Body, distance, vec } from "@worldmesh/client";
import type { Walker } from "../src/game.js";
import { step } from "../src/walk.js";

test("the page walks as the server does, among obstacles and along the world's edge", () => {
  const { Walker, Legs } = JSON.parse(readFileSync("cmd/worldmesh/internal/play/test/walks.json", "utf8")) as {
    Walker: Walker;
    Legs: { X: number; Y: number; Ticks: number; End: [number, number] }[];
  };
  assert.ok(Legs.length > 0);
  let body: Body = { pos: vec(), vel: vec(), yaw: 0 };
  Legs.forEach(({ X, Y, Ticks, End }, leg) => {
    for (let tick = 0; tick < Ticks; tick++) body = step(Walker, body, { X, Y, Yaw: 0 });
    assert.ok(
      distance(body.pos, vec(...End)) < 1e-3,
      `leg ${leg} ends at ${JSON.stringify(body.pos)}, not ${End.join()}`,
    );
  });
});
