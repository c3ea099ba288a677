// The overlay of cells and regions. The game's protocol knows nothing of regions, so it asks the admin address.
import type { Vec3 } from "@worldmesh/client";
import * as admin from "./admin.js";
import type { Camera, Pixel } from "./camera.js";
import { Kept } from "./dom.js";
import { colours } from "./palette.js";

const POLL_MS = 1500;
/** Cells smaller than this many pixels are not drawn. */
const LEAST_CELL = 12;

function cornersOf({ rect, cell_size: size }: admin.Region): [Pixel, Pixel] {
  return [
    { x: rect.min_x * size, y: rect.min_y * size },
    { x: rect.max_x * size, y: rect.max_y * size },
  ];
}

export class Borders {
  private readonly setting = new Kept("worldmesh.borders");
  private regions: admin.Region[] = [];
  private problem = "…";
  private asking = false;
  private askedAt = -Infinity;

  get shown(): boolean {
    return this.setting.get() !== undefined;
  }

  toggle(): void {
    this.setting.set(this.shown ? undefined : "shown");
    this.askedAt = -Infinity;
  }

  /** Keeps the layout fresh, for as long as the overlay is drawn. */
  refresh(now: number): void {
    if (!this.shown || this.asking || now < this.askedAt + POLL_MS) return;
    [this.asking, this.askedAt] = [true, now];
    admin
      .regions()
      .then((regions) => (this.regions = regions))
      .catch((error: unknown) => {
        const locked = error instanceof admin.NeedsToken;
        [this.regions, this.problem] = [[], locked ? "needs admin token" : "unknown"];
        if (locked) this.askedAt = Infinity;
      })
      .finally(() => (this.asking = false));
  }

  /** Names the region whose ground a point is on. */
  describe(pos: Vec3): string {
    const region = this.regionAt(pos);
    return region ? [region.id, region.node].filter((part) => part !== "").join(" on ") : this.problem;
  }

  drawCells(camera: Camera, size: number): void {
    if (size * camera.zoom < LEAST_CELL) return;
    const { min, max } = camera.extent();
    for (let x = Math.ceil(min.x / size) * size; x < max.x; x += size) {
      camera.line({ x, y: min.y }, { x, y: max.y });
      camera.stroke(colours.text, 1, 0.16);
    }
    for (let y = Math.ceil(min.y / size) * size; y < max.y; y += size) {
      camera.line({ x: min.x, y }, { x: max.x, y });
      camera.stroke(colours.text, 1, 0.16);
    }
  }

  drawRegions(camera: Camera, avatar: Vec3, width: number): void {
    const own = this.regionAt(avatar);
    for (const region of this.regions) {
      camera.box(...cornersOf(region));
      if (region === own) camera.fill(colours.border, width > 1 ? 0.02 : 0.1);
      camera.stroke(colours.border, width, 0.45);
    }
  }

  /** Names each neighbouring region that shows, on its side of the border. */
  drawNames(camera: Camera, avatar: Vec3): void {
    const own = this.regionAt(avatar);
    const middle = (low: number, high: number, size: number, inset: number): number | undefined => {
      const [from, to] = [Math.max(low, 0) + inset, Math.min(high, size) - inset];
      return from < to ? Math.min(Math.max(0.32 * size, from), to) : undefined;
    };
    const drawn = this.regions.flatMap((region) => {
      const [a, b] = cornersOf(region).map((corner) => camera.toScreen(corner));
      const [x, y] = a && b ? [middle(a.x, b.x, camera.width, 46), middle(a.y, b.y, camera.height, 16)] : [];
      return x === undefined || y === undefined ? [] : [{ region, x, y }];
    });
    for (const { region, ...at } of drawn.length > 1 ? drawn : []) {
      camera.text(`region ${region.id}`, at, colours.border, 12, region === own ? 1 : 0.7);
    }
  }

  private regionAt({ x, y }: Vec3): admin.Region | undefined {
    return this.regions.find((region) => {
      const [min, max] = cornersOf(region);
      return x >= min.x && x < max.x && y >= min.y && y < max.y;
    });
  }
}
