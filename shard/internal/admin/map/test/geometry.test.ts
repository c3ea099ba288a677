import assert from "node:assert/strict";
import { test } from "node:test";
import { Camera } from "../src/camera.js";
import { Crowd } from "../src/crowd.js";
import { frontiers } from "../src/geometry.js";

test("a node's frontier is its whole outline, and none of its inner borders", () => {
  const block = (node: string, min_x: number, min_y: number, max_x: number, max_y: number) => ({
    node,
    cell_size: 10,
    rect: { min_x, min_y, max_x, max_y },
  });
  const lines = frontiers([
    block("a", 0, 0, 1, 1),
    block("a", 1, 0, 2, 1),
    block("a", 0, 1, 1, 2),
    block("b", 1, 1, 2, 2),
  ]);
  const length = (node: string) =>
    lines
      .filter((f) => f.node === node)
      .reduce((total, { line }) => total + line.right - line.left + line.bottom - line.top, 0);
  assert.deepEqual([length("a"), length("b")], [80, 40]);
  const between = lines.filter(({ line }) => line.left === 10 && line.right === 10);
  assert.deepEqual(
    between.map((f) => [f.node, f.inward.x]),
    [
      ["a", -1],
      ["b", 1],
    ],
  );
});

test("zooming keeps what is under the pointer there, and panning cannot lose the world", () => {
  const camera = new Camera();
  camera.frame({ left: -500, top: -500, right: 500, bottom: 500 }, 540, 540);
  assert.equal(camera.x(-500), 20);
  camera.zoom(4, { x: 120, y: 420 });
  assert.deepEqual([camera.scale, camera.toWorld({ x: 120, y: 420 })], [2, { x: -300, y: 300 }]);
  camera.pan(1e9, 0);
  assert.equal(camera.x(-500), 270);
});

test("a dot glides on from where it was drawn", () => {
  const crowd = new Crowd();
  const scene = (x: number) => ({ ids: ["a"], x: [x], y: [0], kinds: [0], owners: [0], names: {}, ghosts: { 3: [0] } });
  crowd.take(scene(0), 1000);
  crowd.take(scene(100), 1320);
  crowd.advance(1520);
  crowd.take(scene(200), 1520);
  crowd.advance(1520);
  assert.equal(crowd.nearest({ x: 55, y: 0 }, 10)?.x, 50);
  assert.deepEqual(crowd.dots.get("a")?.ghosts, [3]);
  assert.equal(crowd.nearest({ x: 65, y: 0 }, 10), undefined);
});
