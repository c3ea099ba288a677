import { type Box, type Point, centre, clamp, nearest } from "./geometry.js";

/** The pixels that are left around the whole world. */
const margin = 20;

/** Maps the world to a canvas, in CSS pixels. */
export class Camera {
  width = 1;
  height = 1;
  /** Pixels for each unit of the world. */
  scale = 1;
  private focus: Point = { x: 0, y: 0 };
  private world: Box = { left: -1, top: -1, right: 1, bottom: 1 };
  /** Until someone moves it, the camera keeps the whole world in view. */
  private moved = false;

  frame(world: Box, width: number, height: number) {
    [this.world, this.width, this.height] = [world, Math.max(width, 1), Math.max(height, 1)];
    if (!this.moved) this.fit();
  }

  fit() {
    [this.focus, this.scale, this.moved] = [centre(this.world), this.fitting(), false];
  }

  private fitting() {
    const { left, top, right, bottom } = this.world;
    const room = (pixels: number) => Math.max(pixels - 2 * margin, 1);
    return Math.min(room(this.width) / (right - left), room(this.height) / (bottom - top));
  }

  lookAt(point: Point) {
    [this.focus, this.moved] = [nearest(this.world, point), true];
  }

  pan(dx: number, dy: number) {
    this.lookAt({ x: this.focus.x - dx / this.scale, y: this.focus.y - dy / this.scale });
  }

  /** Keeps what is at a pixel there. */
  zoom(factor: number, at: Point = { x: this.width / 2, y: this.height / 2 }) {
    const anchor = this.toWorld(at);
    this.scale = clamp(this.scale * factor, this.fitting() / 2, this.fitting() * 20_000);
    this.pan(at.x - this.x(anchor.x), at.y - this.y(anchor.y));
  }

  x(worldX: number) {
    return (worldX - this.focus.x) * this.scale + this.width / 2;
  }

  y(worldY: number) {
    return (worldY - this.focus.y) * this.scale + this.height / 2;
  }

  toScreen(b: Box): Box {
    return { left: this.x(b.left), top: this.y(b.top), right: this.x(b.right), bottom: this.y(b.bottom) };
  }

  toWorld(pixel: Point): Point {
    return {
      x: (pixel.x - this.width / 2) / this.scale + this.focus.x,
      y: (pixel.y - this.height / 2) / this.scale + this.focus.y,
    };
  }

  /** What is in view, and that many pixels beyond. */
  view(beyond = 0): Box {
    const low = this.toWorld({ x: -beyond, y: -beyond });
    const high = this.toWorld({ x: this.width + beyond, y: this.height + beyond });
    return { left: low.x, top: low.y, right: high.x, bottom: high.y };
  }
}
