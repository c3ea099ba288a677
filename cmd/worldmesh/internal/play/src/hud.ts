// The panels around the canvas.
import { type Client, type Id, NO_ID, distance } from "@worldmesh/client";
import type { Stage } from "./controls.js";
import { button, capital, make, part, sentence, setText, toast } from "./dom.js";
import { type Entity, type Notice, type Reference, type Replica, Stance } from "./game.js";
import { avatarOf, bagOf, hueOf, nameOf, toMs, viewDistanceOf, vigourOf } from "./game.js";
import type { Scene } from "./scene.js";
import { type Command, commandsOf, doingOf, unitsOf } from "./squad.js";

const ROOM_FOR_HELP = 600;

const rate = (bytes: number): string =>
  bytes < 1000 ? `${bytes.toFixed(0)} B/s` : `${(bytes / 1000).toFixed(1)} kB/s`;

function setBar(bar: HTMLElement, share: number): void {
  bar.style.setProperty("--share", share.toFixed(3));
}

/** Tells the player of what concerns them. */
export function announce(replica: Replica, notice: Notice, find: (id: Id) => Entity | undefined): void {
  const name = (id: Id): string | undefined => {
    const entity = find(id);
    if (!entity) return undefined;
    if (entity.kind === "player") return id === replica.avatar ? "you" : entity.fields.Name;
    return `${entity.mine ? "your" : "the"} ${nameOf(replica, entity)}`;
  };
  if (notice.name === "refused") {
    const { Input, Reason, Unit } = notice.fields;
    toast(
      sentence(Unit === NO_ID ? `${Input} refused: ${Reason}` : `${name(Unit) ?? "a unit"} refused: ${Reason}`),
      "refusal",
    );
  } else if (notice.name === "died" && [notice.source, notice.fields.Killer].some((id) => find(id)?.mine)) {
    const killer = name(notice.fields.Killer) ?? "something";
    const isName = find(notice.fields.Killer)?.kind === "player" && killer !== "you";
    toast(`${isName ? killer : capital(killer)} killed ${name(notice.source) ?? "something"}.`);
  }
}

export class Hud {
  private commands: { command: Command; button: HTMLElement }[] = [];
  private cards: { id: Id; button: HTMLElement; doing: HTMLElement; bar: HTMLElement }[] = [];
  private slots: HTMLButtonElement[] = [];
  private diedAt: number | undefined;

  constructor(private readonly stage: Stage) {
    part("help").toggleAttribute("open", innerHeight >= ROOM_FOR_HELP);
  }

  /** Builds what depends on the game's settings. */
  begin(replica: Replica): void {
    this.commands = commandsOf(replica).map((command) => {
      const choose = (event: MouseEvent): void => {
        this.stage.squad.choose(replica, command, event.shiftKey);
      };
      return {
        command,
        button: button("command", choose, make("kbd", "", command.key.replace(/Key|Digit/, "")), command.name),
      };
    });
    part("commands").replaceChildren(...this.commands.map(({ button }) => button));
    part("map-hint").hidden = !replica.shared("rules").Teleport.Allowed;
    setText(part("name"), replica.player);
  }

  update(scene: Scene, client: Client<Reference>): void {
    this.updateAvatar(scene);
    this.updateBag(scene.replica);
    this.updateSquad(scene.replica);
    this.updateLink(scene, client);
    const { armed } = this.stage.squad;
    const banner =
      this.trouble(scene, client) ?? (armed && `${armed.name}: click ${armed.hint ?? ""}. Hold Shift to queue it.`);
    part("banner").hidden = !banner;
    setText(part("banner"), banner ?? "");
    document.body.classList.toggle("aiming", armed !== undefined);
    document.body.classList.toggle("faded", this.diedAt !== undefined || client.state !== "connected");
  }

  private trouble({ replica, now }: Scene, client: Client<Reference>): string | undefined {
    if (client.state === "reconnecting") return "The connection is lost. Reconnecting…";
    if (this.diedAt === undefined) return undefined;
    const seconds = (this.diedAt + toMs(replica.shared("rules").Combat.Respawn) / replica.speed - now) / 1000;
    return `You have died. Back in ${Math.max(Math.ceil(seconds), 1)} s, with your items.`;
  }

  private updateAvatar({ replica, now }: Scene): void {
    const avatar = avatarOf(replica);
    if (!avatar) return;
    const { Health, Stance: stance } = avatar.fields;
    this.diedAt = stance === Stance.dead ? (this.diedAt ?? now) : undefined;
    setBar(part("health-bar"), vigourOf(replica, avatar));
    setText(part("health"), `${Health} / ${replica.shared("rules").Combat.Health}`);
  }

  private updateBag(replica: Replica): void {
    const items = bagOf(replica);
    // A bag can hold more than its size, if that has been lowered since it was filled.
    const length = Math.max(items.length, replica.shared("rules").Items.BagSize);
    if (length !== this.slots.length) {
      this.slots = Array.from({ length }, (_, slot) =>
        button("slot", (event) => {
          if (this.stage.scene) this.letGo(this.stage.scene, slot, event.shiftKey);
        }),
      );
      part("bag").replaceChildren(...this.slots);
    }
    this.slots.forEach((slot, i) => {
      const serial = items[i]?.Serial ?? NO_ID;
      slot.disabled = serial === NO_ID;
      slot.title = slot.disabled
        ? "Empty"
        : `Item ${serial}. Click to drop it, Shift-click to give it to the nearest player.`;
      slot.style.setProperty("--hue", String(hueOf(serial)));
    });
  }

  private letGo(scene: Scene, slot: number, give: boolean): void {
    const { replica } = scene;
    const Serial = bagOf(replica)[slot]?.Serial ?? NO_ID;
    const receiver = scene.nearest(scene.centre, Infinity, (entity) => entity.kind === "player" && !entity.mine);
    if (give) replica.send("give", { Serial, To: receiver?.id ?? NO_ID });
    else replica.send("drop", { Serial });
  }

  private updateSquad(replica: Replica): void {
    const { squad } = this.stage;
    const units = unitsOf(replica);
    part("squad").hidden = units.length === 0;
    part("regroup").hidden = units.every(({ pos }) => distance(pos, replica.body.pos) < viewDistanceOf(replica));
    if (units.map(({ id }) => id).join() !== this.cards.map(({ id }) => id).join()) {
      this.cards = units.map((unit) => {
        const [doing, bar] = [make("span", "doing"), make("span", "bar")];
        const select = (event: MouseEvent): void => {
          squad.select([unit.id], event.shiftKey);
        };
        return { id: unit.id, doing, bar, button: button("unit", select, capital(nameOf(replica, unit)), doing, bar) };
      });
      part("units").replaceChildren(...this.cards.map(({ button }) => button));
    }
    this.cards.forEach((card, i) => {
      const unit = units[i];
      card.button.ariaPressed = String(squad.selected.has(card.id));
      setText(card.doing, unit ? doingOf(unit) : "");
      setBar(card.bar, unit ? vigourOf(replica, unit) : 0);
    });
    for (const { command, button } of this.commands) button.ariaPressed = String(command.key === squad.armed?.key);
  }

  private updateLink({ replica, centre }: Scene, { stats }: Client<Reference>): void {
    const { borders } = this.stage;
    const ms = (value: number): string => `${value.toFixed(value < 10 ? 1 : 0)} ms`;
    // Where the browser hides QUIC's measure, that of an input is the nearest. It includes the wait for a tick.
    setText(part("round-trip-label"), stats.roundTripMs === undefined ? "Input round trip" : "Round trip");
    setText(part("round-trip"), ms(stats.roundTripMs ?? stats.inputLatencyMs));
    setText(part("down"), rate(stats.bytesInPerSecond));
    setText(part("up"), rate(stats.bytesOutPerSecond));
    setText(part("in-view"), String(replica.others().length));
    setText(part("position"), `${Math.round(centre.x)}, ${Math.round(centre.y)}`);
    part("overlay").hidden = !borders.shown;
    setText(part("cell"), [centre.x, centre.y].map((v) => Math.floor(v / replica.world.cell_size)).join(", "));
    setText(part("region"), borders.describe(centre));
  }
}
