// Turns keys and the pointer into inputs.
import { NO_ID, type Vec3, unit, vec } from "@worldmesh/client";
import type { Borders } from "./borders.js";
import type { ControlInput } from "./bindings.js";
import type { Camera, Pixel } from "./camera.js";
import { part, toast } from "./dom.js";
import type { Effects } from "./effects.js";
import { type Entity, bagOf, toPoint } from "./game.js";
import { colours } from "./palette.js";
import type { Scene } from "./scene.js";
import { ATTACK, type Command, FOLLOW, MOVE, type Squad, colourOfOrder, commandsOf } from "./squad.js";

const WALK_KEYS = [
  ["KeyA", "ArrowLeft"],
  ["KeyD", "ArrowRight"],
  ["KeyW", "ArrowUp"],
  ["KeyS", "ArrowDown"],
];
/** How many pixels the pointer must move for a click to become a drag, and may be off a figure. */
const DRAG = 6;
const PICK = 22;
/** How many world units fit the window's shorter side. */
const SPAN = { least: 900, usual: 2000, most: 7000 };

export interface Stage {
  readonly camera: Camera;
  readonly minimap: Camera;
  readonly squad: Squad;
  readonly effects: Effects;
  readonly borders: Borders;
  /** What is on screen, while the player is in the world. */
  scene: Scene | undefined;
}

const pixelOf = (event: MouseEvent): Pixel => ({ x: event.clientX, y: event.clientY });

export class Controls {
  span = SPAN.usual;
  /** Towards the pointer, or until that has moved, the way of walking. */
  aim: number | undefined;
  private pointer: Pixel | undefined;
  private pressedAt: Pixel | undefined;
  private readonly held = new Set<string>();
  /** Keys that went down since the last tick, so that the briefest tap counts. */
  private readonly tapped = new Set<string>();

  constructor(private readonly stage: Stage) {
    const { canvas } = stage.camera;
    const playing =
      <E>(handle: (scene: Scene, event: E) => void) =>
      (event: E): void => {
        if (stage.scene) handle(stage.scene, event);
      };
    addEventListener("keydown", playing(this.onKey));
    addEventListener("keyup", (event) => this.held.delete(event.code));
    addEventListener("blur", this.held.clear.bind(this.held));
    addEventListener("mousemove", (event) => (this.pointer = pixelOf(event)));
    addEventListener("mouseup", playing(this.onRelease));
    canvas.addEventListener("mousedown", playing(this.onPress));
    canvas.addEventListener("wheel", this.onWheel, { passive: true });
    stage.minimap.canvas.addEventListener("mousedown", playing(this.onMinimap));
    for (const surface of [canvas, stage.minimap.canvas]) {
      surface.addEventListener("contextmenu", (event) => {
        event.preventDefault();
      });
    }
  }

  /** Returns this tick's control. */
  take(yaw: number): ControlInput {
    const down = (code: string): boolean => this.held.has(code) || this.tapped.has(code);
    const [left = 0, right = 0, up = 0, downward = 0] = WALK_KEYS.map((codes) => Number(codes.some(down)));
    const { x, y } = unit(vec(right - left, downward - up));
    const attack = down("Space");
    this.tapped.clear();
    if (this.pointer) this.turn();
    else if (x !== 0 || y !== 0) this.aim = Math.atan2(y, x);
    return { X: x, Y: y, Yaw: this.aim ?? yaw, Attack: attack };
  }

  /** Faces the pointer. The avatar is always in the middle. */
  turn(): void {
    const { width, height } = this.stage.camera;
    if (this.pointer) this.aim = Math.atan2(this.pointer.y - height / 2, this.pointer.x - width / 2);
  }

  hovered(scene: Scene): Entity | undefined {
    const { camera } = this.stage;
    const reach = Math.max(PICK / camera.zoom, scene.replica.shared("walker").Radius);
    return this.pointer && scene.nearest(camera.toWorld(this.pointer), reach, (entity) => entity.kind !== "item");
  }

  /** Draws the selection box, or the area of the ability that is being aimed. */
  draw(): void {
    const { camera, squad } = this.stage;
    const box = this.box();
    const ability = squad.armed?.ability;
    if (box) camera.box(box.min, box.max);
    else if (ability && this.pointer) camera.circle(camera.toWorld(this.pointer), ability.Radius);
    else return;
    camera.fill(box ? colours.self : colours.border, 0.08);
    camera.stroke(box ? colours.self : colours.border, 1, 0.8);
  }

  private box(): { min: Vec3; max: Vec3 } | undefined {
    const { pressedAt: a, pointer: b } = this;
    if (!a || !b || Math.hypot(a.x - b.x, a.y - b.y) < DRAG) return undefined;
    const corner = (pick: typeof Math.min): Vec3 => this.stage.camera.toWorld({ x: pick(a.x, b.x), y: pick(a.y, b.y) });
    return { min: corner(Math.min), max: corner(Math.max) };
  }

  private readonly onKey = (scene: Scene, event: KeyboardEvent): void => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { code } = event;
    if (code === "Space" || WALK_KEYS.flat().includes(code)) {
      this.held.add(code);
      this.tapped.add(code);
    } else if (event.repeat || !this.act(scene, code, event.shiftKey)) {
      return;
    }
    event.preventDefault();
  };

  /** Does what a key stands for, and reports whether it stands for anything. */
  private act(scene: Scene, code: string, queue: boolean): boolean {
    const { replica } = scene;
    const { squad, borders, camera } = this.stage;
    switch (code) {
      case "KeyE": {
        const item = scene.itemInReach();
        if (item) replica.send("pick up", { Item: item.id });
        else toast("There is no item within reach.", "refusal");
        return true;
      }
      case "KeyG":
        replica.send("drop", { Serial: bagOf(replica).at(-1)?.Serial ?? NO_ID });
        return true;
      case "KeyT":
        if (this.pointer) replica.send("teleport", { To: toPoint(camera.toWorld(this.pointer)) });
        return true;
      case "KeyQ":
        squad.selectAll(replica);
        return true;
      case "KeyB":
        borders.toggle();
        return true;
      case "KeyC":
        part("help").toggleAttribute("open");
        return true;
      case "Escape":
        if (!squad.armed) squad.select([], false);
        squad.armed = undefined;
        return true;
    }
    const command = commandsOf(replica).find(({ key }) => key === code);
    if (command) squad.choose(replica, command, queue);
    return command !== undefined;
  }

  private readonly onWheel = ({ deltaY, deltaMode }: WheelEvent): void => {
    const pixels = deltaMode === WheelEvent.DOM_DELTA_PIXEL ? deltaY : 30 * deltaY;
    this.span = Math.min(Math.max(this.span * Math.exp(pixels / 800), SPAN.least), SPAN.most);
  };

  private readonly onPress = (scene: Scene, event: MouseEvent): void => {
    this.pointer = pixelOf(event);
    const { camera, squad } = this.stage;
    const [point, target] = [camera.toWorld(this.pointer), this.hovered(scene)];
    if (event.button === 0 && squad.armed) {
      this.order(scene, squad.armed, point, target, event.shiftKey);
    } else if (event.button === 0) {
      this.pressedAt = this.pointer;
    } else if (event.button === 2) {
      const onSomeone = target?.mine ? FOLLOW : ATTACK;
      if (!squad.armed) this.order(scene, target ? onSomeone : MOVE, point, target, event.shiftKey);
      squad.armed = undefined;
    }
  };

  private readonly onRelease = (scene: Scene, event: MouseEvent): void => {
    if (event.button !== 0 || !this.pressedAt) return;
    const [box, clicked] = [this.box(), this.hovered(scene)];
    this.pressedAt = undefined;
    const chosen = scene.figures.filter(({ entity, pos: { x, y } }) => {
      const inside = box ? x >= box.min.x && x <= box.max.x && y >= box.min.y && y <= box.max.y : entity === clicked;
      return inside && entity.kind === "unit" && entity.mine;
    });
    const ids = chosen.map(({ entity }) => entity.id);
    if (box || ids.length > 0) this.stage.squad.select(ids, event.shiftKey);
    else this.tapped.add("Space");
  };

  private readonly onMinimap = (scene: Scene, event: MouseEvent): void => {
    const { minimap, squad } = this.stage;
    const point = minimap.toWorld({ x: event.offsetX, y: event.offsetY });
    if (event.button === 2) this.order(scene, MOVE, point, undefined, event.shiftKey);
    else if (squad.armed) this.order(scene, squad.armed, point, undefined, event.shiftKey);
    else if (event.button === 0) scene.replica.send("teleport", { To: toPoint(point) });
  };

  private order(scene: Scene, command: Command, point: Vec3, target: Entity | undefined, queue: boolean): void {
    const { squad, effects } = this.stage;
    if (squad.give(scene.replica, command, point, target, queue))
      effects.ring(point, 70, colourOfOrder(command.type), 400);
    squad.armed = undefined;
  }
}
