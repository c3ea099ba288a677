// Short animations of what notices tell.
import { type Id, type Pose, add, lerp, vec } from "@worldmesh/client";
import type { Camera } from "./camera.js";
import { type Entity, type Notice, type Replica, fighterOf, fromPoint, toMs } from "./game.js";
import { colourOf, colours } from "./palette.js";
import type { Scene } from "./scene.js";

/** `progress` runs from 0 to 1. */
type Draw = (camera: Camera, scene: Scene, progress: number) => void;

/** Bounds them while a hidden tab draws nothing. */
const MAX_EFFECTS = 400;
const FLASH_MS = 180;

/** Follows an entity on screen, and stays where it was last seen once it has gone. */
function track(entity: Entity): (scene: Scene) => Pose {
  const id: Id = entity.id;
  let last: Pose = { pos: entity.pos, yaw: entity.yaw };
  return (scene) => (last = scene.find(id) ?? last);
}

export class Effects {
  private running: { from: number; lasts: number; draw: Draw }[] = [];

  draw(camera: Camera, scene: Scene): void {
    this.running = this.running.filter(({ from, lasts }) => scene.now < from + lasts);
    for (const { from, lasts, draw } of this.running) {
      if (scene.now >= from) draw(camera, scene, (scene.now - from) / lasts);
    }
  }

  show(replica: Replica, notice: Notice, source: Entity): void {
    switch (notice.name) {
      case "attack": {
        const target = replica.entity(notice.fields.Target);
        if (source.kind === "player") this.swing(replica, source);
        else if (target) this.strike(replica, source, target);
        break;
      }
      case "cast": {
        const ability = fighterOf(replica, source)?.Abilities?.[notice.fields.Ability];
        if (ability)
          this.ring(fromPoint(notice.fields.Point), ability.Radius, ability.Heals ? colours.cure : colours.border, 700);
        break;
      }
      case "hurt":
        this.number(source, `−${notice.fields.Damage}`, source.mine ? colours.harm : colours.text);
        break;
      case "died":
        this.ring(source.pos, 150, colourOf(source), 600);
        break;
      case "refused":
    }
  }

  /** A disc that spreads and fades. */
  ring(centre: Pose["pos"], radius: number, colour: string, lasts: number): void {
    this.add(0, lasts, (camera, _, progress) => {
      camera.circle(centre, radius * (1 - 0.7 * (1 - progress) ** 3));
      camera.fill(colour, 0.25 * (1 - progress));
      camera.stroke(colour, 2, 1 - progress);
    });
  }

  /** A text that rises from an entity. */
  number(entity: Entity, text: string, colour: string): void {
    const [pose, aside] = [track(entity), 18 + 16 * Math.random()];
    this.add(0, 900, (camera, scene, progress) => {
      const { x, y } = camera.toScreen(pose(scene).pos);
      camera.text(text, { x: x + aside, y: y - 4 - 34 * progress }, colour, 15, 1 - progress ** 3);
    });
  }

  private add(delay: number, lasts: number, draw: Draw): void {
    if (this.running.push({ from: performance.now() + delay, lasts, draw }) > MAX_EFFECTS) this.running.shift();
  }

  /** Shows the capsule that a player's attack will sweep, and flashes it when it lands. */
  private swing(replica: Replica, player: Entity): void {
    const { Range, Radius, Delay } = replica.shared("rules").Combat;
    const pose = track(player);
    const capsule = (camera: Camera, scene: Scene, reach: number, alpha: number): void => {
      const { pos, yaw } = pose(scene);
      camera.line(pos, add(pos, vec(reach * Math.cos(yaw), reach * Math.sin(yaw))));
      camera.stroke(colourOf(player), 2 * Radius * camera.zoom, alpha);
    };
    this.add(0, toMs(Delay), (camera, scene, progress) => {
      capsule(camera, scene, Range * progress, 0.16);
    });
    this.add(toMs(Delay), FLASH_MS, (camera, scene, progress) => {
      capsule(camera, scene, Range, 0.55 * (1 - progress));
    });
  }

  /** Shows a monster's or unit's shot on its way, or its blow as it lands. */
  private strike(replica: Replica, attacker: Entity, victim: Entity): void {
    const fighter = fighterOf(replica, attacker);
    if (!fighter) return;
    const [from, to, delay] = [track(attacker), track(victim), toMs(fighter.Delay)];
    this.add(fighter.Ranged ? 0 : delay, fighter.Ranged ? delay : FLASH_MS, (camera, scene, progress) => {
      const [a, b] = [from(scene).pos, to(scene).pos];
      if (fighter.Ranged) {
        camera.line(lerp(a, b, Math.max(progress - 0.1, 0)), lerp(a, b, progress));
      } else {
        const [{ x, y }, angle] = [camera.toScreen(a), Math.atan2(b.y - a.y, b.x - a.x)];
        camera.ctx.beginPath();
        camera.ctx.arc(x, y, (80 + 40 * progress) * camera.zoom, angle - 0.7, angle + 0.7);
      }
      camera.stroke(colourOf(attacker), 3, fighter.Ranged ? 1 : 1 - progress);
    });
  }
}
