// The panel of what is selected.
import { type Child, el, facts, fill, link, part, swatch } from "./dom.js";
import { handoffRow } from "./feed.js";
import { gameData } from "./fields.js";
import { count, duration, percent, whole } from "./format.js";
import { nodeColour } from "./palette.js";
import type { Entity, Player, Region } from "./types.js";

const shownViewers = 6;

export function showDetails(title: string, subtitle: string, ...body: Child[]) {
  part("details").hidden = false;
  fill(part("details-title"), [title]);
  fill(part("details-subtitle"), [subtitle]);
  fill(part("details-body"), body);
}

export function hideDetails() {
  part("details").hidden = true;
}

const regionLink = (id: number) => link("region", id, `#${id}`);
const playerLink = (player: Player) => link("entity", player.id, el("bdi", "", player.name ?? player.id));
const onNode = (node: string) => [" on ", swatch(nodeColour(node)), node];
const listed = (items: Child[]) =>
  items.length > 0 ? items.flatMap((item, i) => (i > 0 ? [", ", item] : [item])) : ["none"];

export function showEntity(e: Entity) {
  const owner = e.in_transit
    ? ["none: in transit to ", regionLink(e.in_transit.to)]
    : [regionLink(e.owner ?? 0), ...onNode(e.node), el("span", "faint", `, epoch ${e.epoch}`)];
  const unnamed = e.viewers.length - shownViewers;
  const rows: [string, ...Child[]][] = [
    ["owner", ...owner],
    ["ghosts", ...listed(e.ghosts.map(regionLink))],
    ["seen by", ...listed(e.viewers.slice(0, shownViewers).map(playerLink)), unnamed > 0 ? ` and ${unnamed} more` : ""],
    ["position", e.body.pos.map((v) => Math.round(v)).join(", ")],
    ["speed", `${whole(Math.hypot(...e.body.vel))} a second`],
  ];
  if (e.belongs_to) rows.push(["belongs to", playerLink(e.belongs_to)]);
  const history = e.handoffs.toReversed().map((h) => handoffRow(h, el("span", "subject", h.reason)));
  showDetails(
    e.player ?? e.kind,
    `${e.kind} ${e.id}`,
    facts(rows),
    el("h3", "", "Its handoffs"),
    history.length > 0 ? el("ol", "handoffs", ...history) : el("p", "faint", "None lately."),
    ...gameData(e),
  );
}

export function showRegion(r: Region) {
  const { min_x, min_y, max_x, max_y } = r.rect;
  const figures: [string, string][] = [
    ["owns", `${count(r.entities, "entity", "entities")}, ${count(r.players, "player")}`],
    ["ghosts", `${whole(r.ghosts)}, ringed within its halo`],
    ["load", `${percent(r.load)} of a core`],
    ["tick", `${duration(r.tick_ms_mean)} mean, ${duration(r.tick_ms_p99)} p99`],
  ];
  showDetails(
    `Region #${r.id}`,
    `${max_x - min_x} × ${max_y - min_y} cells${r.pinned ? ", pinned" : ""}`,
    facts([
      ["node", swatch(nodeColour(r.node)), r.node, r.silent ? ", not answering" : ""],
      ...(r.silent ? [] : figures),
    ]),
  );
}
