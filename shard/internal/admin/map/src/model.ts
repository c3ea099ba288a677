import { Crowd } from "./crowd.js";
import { type Box, type Frontier, type Point, around, boxOf, covers, frontiers, nearest } from "./geometry.js";
import { handoffColour, kindColours } from "./palette.js";
import type { Density, Entity, Handoff, Overview, Region, Scene } from "./types.js";

/** A handoff on the map. heading is the way that it crossed the border, in radians. */
export interface Ripple extends Point {
  began: number;
  colour: string;
  heading?: number;
}

/** A change of layout on the map. */
export interface Flash {
  began: number;
  regions: number[];
  action: string;
}

export const rippleMs = 1600;
export const flashMs = 4000;
const maxRipples = 200;

/** All that the map knows of the world, and what is selected. */
export class Model {
  overview?: Overview;
  bounds: Box = { left: -1, top: -1, right: 1, bottom: 1 };
  frontiers: Frontier[] = [];
  kindColours: string[] = [];
  readonly crowd = new Crowd();
  density?: Density;
  ripples: Ripple[] = [];
  flashes: Flash[] = [];
  entity?: Entity;
  selectedRegion?: number;
  showsGhosts = false;

  takeOverview(overview: Overview, now: number) {
    const known = this.overview?.layout.changes.map((change) => change.time);
    // A silent leader's history is missing, not empty.
    if (this.overview && !overview.nodes[0]?.answering) overview.layout = this.overview.layout;
    const steps = overview.layout.changes
      .filter((change) => known && !known.includes(change.time))
      .flatMap((change) => change.steps);
    this.flashes = this.flashes.filter((flash) => now - flash.began < flashMs);
    this.flashes.push(...steps.map((step) => ({ began: now, regions: step.regions ?? [], action: step.action })));
    this.overview = overview;
    this.bounds = around(overview.regions.map(boxOf));
    this.frontiers = overview.nodes.length > 1 ? frontiers(overview.regions) : [];
    this.kindColours = kindColours(overview.kinds, overview.avatar);
  }

  takeScene(scene: Scene, now: number) {
    this.crowd.take(scene.dots, now);
    this.density = scene.density;
  }

  takeHandoffs(handoffs: Handoff[], now: number) {
    // A new layout moves whole crowds, and has a flash of its own.
    const fresh = handoffs.filter((h) => h.reason !== "rebalanced").slice(-maxRipples);
    const live = this.ripples.filter((ripple) => now - ripple.began < rippleMs);
    this.ripples = [
      ...live,
      ...fresh.map((h) => ({ x: h.x, y: h.y, began: now, colour: handoffColour(h), heading: this.heading(h) })),
    ].slice(-maxRipples);
  }

  private heading(h: Handoff): number | undefined {
    const from = this.region(h.from);
    if (!from || h.reason !== "walked") return undefined;
    const border = nearest(boxOf(from), h);
    return Math.atan2(h.y - border.y, h.x - border.x);
  }

  region(id: number | null | undefined): Region | undefined {
    return this.overview?.regions.find((region) => region.id === id);
  }

  regionAt(point: Point): Region | undefined {
    return this.overview?.regions.find((region) => covers(boxOf(region), point));
  }
}
