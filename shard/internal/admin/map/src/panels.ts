// What the page says about the world as a whole.
import { el, fill, meter, part, swatch } from "./dom.js";
import { clock, count, duration, percent, sum, whole } from "./format.js";
import type { Model } from "./model.js";
import { css, handoffColours, loadColour, nodeColour } from "./palette.js";
import type { Overview, Region, WorldNode } from "./types.js";

export function showWorld(model: Model, handoffsPerSecond: number) {
  const world = model.overview;
  if (!world) return;
  document.title = `${world.game}: live map`;
  fill(part("title"), [el("b", "", world.game), el("span", "", `${world.world}, seen from ${world.node}`)]);
  const totals: [string, string][] = [
    ["players", whole(sum(world.regions, (r) => r.players))],
    ["entities", whole(sum(world.regions, (r) => r.entities))],
    ["ghosts", whole(sum(world.regions, (r) => r.ghosts))],
    ["regions", whole(world.regions.length)],
    ["handoffs/s", handoffsPerSecond.toFixed(handoffsPerSecond < 10 ? 1 : 0)],
    ["tick", String(world.tick)],
  ];
  fill(
    part("totals"),
    totals.map(([name, figure]) => el("div", "", el("b", "", figure), " ", el("span", "", name))),
  );
  fill(part("nodes"), world.nodes.map(nodeRow));
  showPhases(world, model.region(model.selectedRegion));
  showChanges(world);
  showLegend(model, world);
}

function nodeRow(node: WorldNode) {
  const heading = [
    swatch(nodeColour(node.name)),
    el("b", "", node.name),
    el("span", "tag", node.leader ? "leader" : ""),
  ];
  if (!node.answering) return el("li", "", el("div", "row", ...heading, el("span", "figure alarm", "not answering")));
  const share = node.load / Math.max(node.cores, 1);
  const row = el(
    "li",
    "",
    el("div", "row", ...heading, el("span", "figure", `${percent(share)} of ${count(node.cores, "core")}`)),
    meter(share, css(loadColour(share))),
    el(
      "div",
      "faint",
      `${count(node.regions, "region")} · ${count(node.players, "player")} · ${count(node.entities, "entity", "entities")}`,
    ),
  );
  row.title = `${count(node.connections, "connection")} at ${node.address}`;
  return row;
}

function showPhases(world: Overview, selected: Region | undefined) {
  const regions = selected ? [selected] : world.regions;
  const phases = new Map<string, number>();
  for (const { name, ms } of regions.flatMap((region) => region.phases)) phases.set(name, (phases.get(name) ?? 0) + ms);
  const longest = Math.max(...phases.values(), 1e-6);
  const slowest = Math.max(...regions.map((region) => region.tick_ms_p99));
  fill(part("phases-of"), [selected ? `region #${selected.id}` : "all regions"]);
  fill(
    part("phases"),
    [...phases].map(([name, ms]) =>
      el("li", "", el("span", "", name), meter(ms / longest, "#6f93e8"), el("span", "figure", duration(ms))),
    ),
  );
  fill(part("budget"), [
    `${selected ? "Its" : "Worst"} p99 is ${duration(slowest)} of a ${duration(world.period_ms)} tick.`,
  ]);
}

function showChanges({ layout }: Overview) {
  fill(part("layout-mode"), [layout.automatic ? "follows the load" : "fixed"]);
  const rows = layout.changes
    .toReversed()
    .flatMap((change) =>
      change.steps.map((step) =>
        el("li", "", el("time", "", clock(change.time)), el("div", "", step.what, el("div", "faint", step.why))),
      ),
    );
  fill(part("changes"), rows.length > 0 ? rows.slice(0, 30) : [el("li", "faint", "No splits or merges yet.")]);
}

function showLegend(model: Model, world: Overview) {
  const scale = el("i", "scale");
  scale.style.background = `linear-gradient(to right, ${[0, 0.04, 0.16, 0.36, 0.64, 1].map((load) => css(loadColour(load))).join()})`;
  const ring = (colour: string) => {
    const mark = el("i", "swatch ring");
    mark.style.color = colour;
    return mark;
  };
  const present = new Set([...model.crowd.dots.values()].map((dot) => dot.kind));
  const kinds = world.kinds.flatMap((kind, i) =>
    present.has(i) ? [el("span", "", swatch(model.kindColours[i] ?? ""), kind)] : [],
  );
  const handoffs = Object.entries(handoffColours).filter(
    ([name]) => name !== "rebalanced" && (name !== "between nodes" || world.nodes.length > 1),
  );
  fill(part("legend"), [
    el("span", "", "load 0", scale, "1 core"),
    ...(model.density ? [el("span", "", "density: zoom in for entities")] : kinds),
    ...handoffs.map(([name, colour]) => el("span", "", ring(colour), name)),
  ]);
}

/** Says what is wrong, or with no text that nothing is. */
export function showTrouble(text: string) {
  fill(part("trouble"), [text]);
  part("trouble").hidden = !text;
  document.body.dataset.state = text ? "troubled" : "live";
}
