import { lerp } from "@worldmesh/client";
import type { Borders } from "./borders.js";
import type { Camera } from "./camera.js";
import { fromPoint } from "./game.js";
import { outline } from "./ground.js";
import { colourOf, colours } from "./palette.js";
import type { Scene } from "./scene.js";

/** Draws the whole world, with what the player sees of it and the part that `main` shows. */
export function drawMinimap(map: Camera, main: Camera, scene: Scene, borders: Borders): void {
  const { Bounds, Terrain } = scene.replica.shared("walker");
  const [min, max] = [fromPoint(Bounds.Min), fromPoint(Bounds.Max)];
  map.begin(lerp(min, max, 0.5), Math.max(max.x - min.x, max.y - min.y));
  map.ctx.fillStyle = colours.void;
  map.ctx.fillRect(0, 0, map.width, map.height);
  map.box(min, max);
  map.fill(colours.grass);
  if (borders.shown) borders.drawRegions(map, scene.centre, 1);
  for (const obstacle of Terrain) {
    outline(map, obstacle);
    map.fill(colours.stoneTop);
  }
  for (const { entity, pos } of scene.figures) {
    map.circle(pos, (entity === scene.replica.self ? 3 : 1.3) / map.zoom);
    map.fill(colourOf(entity));
  }
  const shown = main.extent();
  map.box(shown.min, shown.max);
  map.stroke(colours.text, 1, 0.6);
}
