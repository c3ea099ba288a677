// The play page: it connects, and then draws the replica and sends the controls until that ends.
import type { Client, Handlers, Id } from "@worldmesh/client";
import { connect } from "./bindings.js";
import { Borders } from "./borders.js";
import { Camera } from "./camera.js";
import { Controls, type Stage } from "./controls.js";
import { element, part, toast } from "./dom.js";
import { Effects } from "./effects.js";
import { findLogin, hideGate, offerRetry, resumeToken, showConnecting, showQueue } from "./entry.js";
import { drawFigures } from "./figures.js";
import type { Entity, Reference } from "./game.js";
import { drawFog, drawGround } from "./ground.js";
import { Hud, announce } from "./hud.js";
import { drawMinimap } from "./minimap.js";
import { colours } from "./palette.js";
import { Scene } from "./scene.js";
import { Squad } from "./squad.js";
import { predictWalking } from "./walk.js";

/** How often the panels and the minimap are redrawn. */
const PANELS_MS = 100;
const REMEMBERED = 64;

const stage: Stage = {
  camera: new Camera(element("world", HTMLCanvasElement)),
  minimap: new Camera(element("minimap", HTMLCanvasElement)),
  squad: new Squad(),
  effects: new Effects(),
  borders: new Borders(),
  scene: undefined,
};
const controls = new Controls(stage);
const hud = new Hud(stage);
let client: Client<Reference> | undefined;
let regrouping = false;
let panelsAt = -Infinity;

/** Those who left last. The news of a death travels on the stream, and can come after the despawn. */
const departed: Entity[] = [];
const find = (id: Id): Entity | undefined =>
  client?.replica.entity(id) ?? departed.findLast((entity) => entity.id === id);

const handlers: Handlers<Reference> = {
  welcome(replica, token) {
    resumeToken.set(token);
    if (stage.scene) hideGate(); // a reconnection may have had to wait in the queue
    predictWalking(replica);
    hud.begin(replica);
  },
  tick(replica) {
    replica.send("control", controls.take(replica.predicted.yaw));
  },
  enter(entity) {
    if (entity.kind === "unit" && entity.mine) stage.squad.select([entity.id], true);
  },
  leave(entity) {
    if (departed.push(entity) > REMEMBERED) departed.shift();
  },
  change(entity, before) {
    const healed =
      "Health" in before && before.Health > 0 && "Health" in entity.fields && entity.fields.Health - before.Health;
    if (healed && healed > 0) stage.effects.number(entity, `+${healed}`, colours.cure);
  },
  notice(notice) {
    if (!client) return;
    const source = find(notice.source);
    if (source) stage.effects.show(client.replica, notice, source);
    announce(client.replica, notice, find);
  },
  viewError(message) {
    console.error(`view error: ${message}`);
  },
};

function drawWorld(scene: Scene): void {
  const { camera, borders, squad, effects } = stage;
  camera.begin(scene.centre, controls.span);
  drawGround(camera, scene.replica);
  if (borders.shown) {
    borders.drawCells(camera, scene.replica.world.cell_size);
    borders.drawRegions(camera, scene.centre, 3);
    borders.drawNames(camera, scene.centre);
  }
  drawFog(camera, scene.replica);
  squad.drawPlans(camera, scene);
  drawFigures(camera, scene, squad.selected, controls.hovered(scene));
  effects.draw(camera, scene);
  controls.draw();
}

function frame(now: number): void {
  requestAnimationFrame(frame);
  // Between a welcome and its first snapshot the last picture stays.
  if (!client?.replica.self) return;
  if (!stage.scene) arrive(client);
  controls.turn();
  const scene = (stage.scene = new Scene(client.replica, now, controls.aim));
  drawWorld(scene);
  if (now < panelsAt + PANELS_MS) return;
  panelsAt = now;
  stage.borders.refresh(now);
  drawMinimap(stage.minimap, stage.camera, scene, stage.borders);
  hud.update(scene, client);
}

function arrive({ replica }: Client<Reference>): void {
  hideGate();
  part("hud").hidden = false;
  const { HasMonsters, Teleport } = replica.shared("rules");
  const alone = !replica.others().some((entity) => entity.kind === "monster");
  if (alone && HasMonsters && Teleport.Allowed)
    toast("Monsters live near the middle of the map. Click it to go there.");
}

async function play(): Promise<never> {
  for (;;) {
    let reason: unknown;
    try {
      showConnecting();
      client = await connect({ ...(await findLogin()), handlers, queued: showQueue });
      const ended = (reason = await client.closed);
      // After minutes of trying the session is over, and to find that out would cost a dial that the browser delays.
      if (ended.retry) resumeToken.set(undefined);
    } catch (error) {
      reason = error;
    }
    client = stage.scene = undefined;
    part("hud").hidden = true;
    if (!regrouping) await offerRetry(reason);
    regrouping = false;
  }
}

// A teleport leaves the units behind, and a login brings new ones.
for (const id of ["leave", "regroup"]) {
  part(id).addEventListener("click", () => {
    regrouping = id === "regroup";
    // Whether it succeeds or not, play hears of it.
    client?.logout().catch(() => undefined);
  });
}
requestAnimationFrame(frame);
void play();
