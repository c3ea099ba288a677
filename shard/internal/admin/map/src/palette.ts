import type { Handoff } from "./types.js";

export type RGB = [number, number, number];

export const css = ([r, g, b]: RGB, alpha = 1) => `rgb(${r.toFixed()} ${g.toFixed()} ${b.toFixed()} / ${alpha})`;

/** Blends evenly spaced stops, for a share from 0 to 1. */
function ramp(stops: RGB[], share: number): RGB {
  const at = Math.min(Math.max(share, 0), 1) * (stops.length - 1);
  const channel = (stop: number, i: number) => stops[stop]?.[i] ?? 0;
  const mix = (i: number) => channel(Math.floor(at), i) * (1 - (at % 1)) + channel(Math.ceil(at), i) * (at % 1);
  return [mix(0), mix(1), mix(2)];
}

// It avoids yellow, which turns to mud on a dark ground.
const loadStops: RGB[] = [
  [30, 140, 170],
  [56, 120, 235],
  [140, 100, 240],
  [220, 85, 185],
  [250, 95, 100],
  [255, 110, 40],
];

/** The scale is a square root, since most regions use a few percent of a core. */
export const loadColour = (load: number) => ramp(loadStops, Math.sqrt(load));

const densityStops: RGB[] = [
  [80, 200, 200],
  [130, 225, 170],
  [225, 240, 140],
  [255, 255, 235],
];

export const densityColour = (share: number) => ramp(densityStops, share);

const pick = (colours: string[], index: number) => colours[index % colours.length] ?? "#fff";

const nodeColours = ["#6cb6ff", "#f59ad0", "#8fe08a", "#ffb86b", "#c3a6ff", "#6fe0dc", "#e6df72", "#ff9088"];
const nodesSeen: string[] = [];

/** A node keeps its colour while others come and go. */
export function nodeColour(name: string): string {
  if (!nodesSeen.includes(name)) nodesSeen.push(name);
  return pick(nodeColours, nodesSeen.indexOf(name));
}

const otherKinds = ["#f08a7e", "#8fd6a4", "#d9c27a", "#b8a1f0", "#7cc7e8", "#e79fc9", "#a9b8c9"];

export function kindColours(kinds: string[], avatar: string): string[] {
  const others = kinds.filter((kind) => kind !== avatar);
  return kinds.map((kind) => (kind === avatar ? "#ffffff" : pick(otherKinds, others.indexOf(kind))));
}

export const handoffColours = {
  walked: "#5fe3f0",
  "between nodes": "#ffc94d",
  teleported: "#d59bff",
  rebalanced: "#93a1b8",
};

export function handoffColour(h: Handoff): string {
  if (h.reason === "teleported" || h.reason === "rebalanced") return handoffColours[h.reason];
  return handoffColours[h.from_node === h.to_node ? "walked" : "between nodes"];
}

export const ink = { text: "#e8edf6", faint: "#9aa8bf", ghost: "#b9c8ff", alarm: "#ff6b73", ground: "#0b0f17" };
