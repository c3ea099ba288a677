import type { Region } from "./types.js";

export interface Point {
  x: number;
  y: number;
}

/** A rectangle in world units, with X to the right and Y down. */
export interface Box {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

export const boxOf = ({ rect, cell_size: size }: Pick<Region, "rect" | "cell_size">): Box => ({
  left: rect.min_x * size,
  top: rect.min_y * size,
  right: rect.max_x * size,
  bottom: rect.max_y * size,
});

export const grow = (b: Box, by: number): Box => ({
  left: b.left - by,
  top: b.top - by,
  right: b.right + by,
  bottom: b.bottom + by,
});

export const centre = (b: Box): Point => ({ x: (b.left + b.right) / 2, y: (b.top + b.bottom) / 2 });

export const covers = (b: Box, p: Point) => p.x >= b.left && p.x < b.right && p.y >= b.top && p.y < b.bottom;

export const clamp = (v: number, low: number, high: number) => Math.min(Math.max(v, low), high);

export const nearest = (b: Box, p: Point): Point => ({
  x: clamp(p.x, b.left, b.right),
  y: clamp(p.y, b.top, b.bottom),
});

export function around(boxes: Box[]): Box {
  const each = (side: keyof Box) => boxes.map((box) => box[side]);
  return {
    left: Math.min(...each("left")),
    top: Math.min(...each("top")),
    right: Math.max(...each("right")),
    bottom: Math.max(...each("bottom")),
  };
}

/** Boxes that do not meet give one that is inside out, and those that touch give a line. */
export const overlap = (a: Box, b: Box): Box => ({
  left: Math.max(a.left, b.left),
  top: Math.max(a.top, b.top),
  right: Math.min(a.right, b.right),
  bottom: Math.min(a.bottom, b.bottom),
});

/** A stretch of the edge of a node's territory. inward points into it. */
export interface Frontier {
  node: string;
  line: Box;
  inward: Point;
}

export function frontiers(regions: Pick<Region, "rect" | "cell_size" | "node">[]): Frontier[] {
  const blocks = regions.map((region) => ({ node: region.node, box: boxOf(region) }));
  const world = around(blocks.map((block) => block.box));
  const rim = [{ right: world.left }, { left: world.right }, { bottom: world.top }, { top: world.bottom }].map(
    (side) => ({
      node: undefined,
      box: { ...world, ...side },
    }),
  );
  const others = [...blocks, ...rim];
  return blocks.flatMap(({ node, box }) =>
    others.flatMap((other) => {
      const line = overlap(box, other.box);
      const [width, height] = [line.right - line.left, line.bottom - line.top];
      if (other.node === node || Math.min(width, height) !== 0 || Math.max(width, height) === 0) return [];
      const inward =
        width === 0 ? { x: line.left === box.left ? 1 : -1, y: 0 } : { x: 0, y: line.top === box.top ? 1 : -1 };
      return [{ node, line, inward }];
    }),
  );
}
