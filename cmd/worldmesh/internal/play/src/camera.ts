import { type Vec3, vec } from "@worldmesh/client";

export const FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif";
export const TURN = 2 * Math.PI;

/** A place on a canvas, in CSS pixels. */
export interface Pixel {
  readonly x: number;
  readonly y: number;
}

/** A canvas that shows a part of the ground, with Y pointing down it. */
export class Camera {
  readonly ctx: CanvasRenderingContext2D;
  width = 0;
  height = 0;
  centre = vec();
  /** CSS pixels per world unit. */
  zoom = 1;

  constructor(readonly canvas: HTMLCanvasElement) {
    const ctx = canvas.getContext("2d", { alpha: false });
    if (!ctx) throw new Error("this browser cannot draw on a canvas");
    this.ctx = ctx;
  }

  /** Starts a frame in which `span` units fit the shorter side. The canvas gets one pixel for each of the screen's. */
  begin(centre: Vec3, span: number): void {
    const { canvas } = this;
    [this.width, this.height] = [Math.max(canvas.clientWidth, 1), Math.max(canvas.clientHeight, 1)];
    const [width, height] = [Math.round(this.width * devicePixelRatio), Math.round(this.height * devicePixelRatio)];
    if (canvas.width !== width || canvas.height !== height) [canvas.width, canvas.height] = [width, height];
    this.ctx.setTransform(width / this.width, 0, 0, height / this.height, 0, 0);
    [this.centre, this.zoom] = [centre, Math.min(this.width, this.height) / span];
  }

  toScreen({ x, y }: Pixel): Pixel {
    return {
      x: this.width / 2 + (x - this.centre.x) * this.zoom,
      y: this.height / 2 + (y - this.centre.y) * this.zoom,
    };
  }

  toWorld({ x, y }: Pixel): Vec3 {
    return vec(this.centre.x + (x - this.width / 2) / this.zoom, this.centre.y + (y - this.height / 2) / this.zoom);
  }

  /** The corners of what is shown, widened by a margin in world units. */
  extent(margin = 0): { min: Vec3; max: Vec3 } {
    const [x, y] = [this.width / 2 / this.zoom + margin, this.height / 2 / this.zoom + margin];
    return { min: vec(this.centre.x - x, this.centre.y - y), max: vec(this.centre.x + x, this.centre.y + y) };
  }

  /** Starts a path with a circle, whose centre and radius are in the world. */
  circle(centre: Vec3, radius: number): void {
    const { x, y } = this.toScreen(centre);
    this.ctx.beginPath();
    this.ctx.arc(x, y, radius * this.zoom, 0, TURN);
  }

  /** Starts a path with a line through points of the world. */
  line(...points: Pixel[]): void {
    this.ctx.beginPath();
    for (const { x, y } of points.map((point) => this.toScreen(point))) this.ctx.lineTo(x, y);
  }

  /** Starts a path with a rectangle between two corners in the world. */
  box(min: Pixel, max: Pixel): void {
    const [a, b] = [this.toScreen(min), this.toScreen(max)];
    this.ctx.beginPath();
    this.ctx.rect(a.x, a.y, b.x - a.x, b.y - a.y);
  }

  fill(colour: string, alpha = 1): void {
    Object.assign(this.ctx, { fillStyle: colour, globalAlpha: alpha }).fill();
    this.ctx.globalAlpha = 1;
  }

  stroke(colour: string, width: number, alpha = 1, dash: number[] = []): void {
    this.ctx.setLineDash(dash);
    Object.assign(this.ctx, { strokeStyle: colour, lineWidth: width, globalAlpha: alpha, lineCap: "round" }).stroke();
    this.ctx.setLineDash([]);
    this.ctx.globalAlpha = 1;
  }

  /** Writes centred text with a dark rim, so that it reads on anything. */
  text(text: string, at: Pixel, colour: string, size = 12, alpha = 1): void {
    const { ctx } = this;
    Object.assign(ctx, {
      font: `600 ${size}px ${FONT}`,
      textAlign: "center",
      textBaseline: "middle",
      globalAlpha: alpha,
    });
    Object.assign(ctx, { strokeStyle: "#0a100fcc", lineWidth: 3, lineJoin: "round", fillStyle: colour });
    ctx.strokeText(text, at.x, at.y);
    ctx.fillText(text, at.x, at.y);
    ctx.globalAlpha = 1;
  }
}
