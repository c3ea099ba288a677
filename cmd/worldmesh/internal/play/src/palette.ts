import type { Entity } from "./game.js";

export const colours = {
  void: "#090d10",
  grass: "#1d312b",
  stone: "#55636b",
  stoneTop: "#697982",
  ink: "#0a100f",
  text: "#e8eef0",
  self: "#5fe0b7",
  stranger: "#72b4ff",
  monster: "#ff7d66",
  item: "#ffd666",
  harm: "#ff6b6b",
  cure: "#8df09b",
  border: "#ffc35c",
} as const;

export function colourOf(entity: Entity): string {
  if (entity.kind === "item" || entity.kind === "monster") return colours[entity.kind];
  return entity.mine ? colours.self : colours.stranger;
}
