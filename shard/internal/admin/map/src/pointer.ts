import type { Camera } from "./camera.js";
import type { Point } from "./geometry.js";

/** How many pixels a click may slip before it is a drag. */
const slip = 4;

export interface Gestures {
  click(at: Point): void;
  hover(at: Point | undefined): void;
}

/** Lets mouse, touch and keyboard move the camera. */
export function steer(canvas: HTMLCanvasElement, camera: Camera, gestures: Gestures) {
  const down = new Map<number, Point>();
  let travelled = 0;
  const place = (event: MouseEvent): Point => ({ x: event.offsetX, y: event.offsetY });
  const apart = (a: Point, b: Point) => Math.hypot(a.x - b.x, a.y - b.y);

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    travelled = down.size > 0 ? Infinity : 0;
    down.set(event.pointerId, place(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    const [before, now] = [down.get(event.pointerId), place(event)];
    gestures.hover(before ? undefined : now);
    if (!before) return;
    const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
    travelled += apart(before, now);
    if (other) camera.zoom(apart(now, other) / Math.max(apart(before, other), 1), other);
    else if (travelled > slip) camera.pan(now.x - before.x, now.y - before.y);
    down.set(event.pointerId, now);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (down.delete(event.pointerId) && travelled <= slip) gestures.click(place(event));
  });
  canvas.addEventListener("pointercancel", (event) => down.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => {
    gestures.hover(undefined);
  });
  const wheel = (event: WheelEvent) => {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 32 * event.deltaY;
    camera.zoom(Math.exp(-pixels / 400), place(event));
  };
  canvas.addEventListener("wheel", wheel, { passive: false });

  const steps: Record<string, [number, number]> = {
    ArrowLeft: [1, 0],
    ArrowRight: [-1, 0],
    ArrowUp: [0, 1],
    ArrowDown: [0, -1],
  };
  const zooms: Record<string, number> = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };
  canvas.addEventListener("keydown", (event) => {
    const [step, zoom] = [steps[event.key], zooms[event.key]];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (step) camera.pan(80 * step[0], 80 * step[1]);
    else if (zoom) camera.zoom(zoom);
    else if (event.key === "0") camera.fit();
    else return;
    event.preventDefault();
  });
}
