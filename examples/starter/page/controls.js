// Turns the keyboard and the pointer into a direction.
const held = new Set();
let pointer;

addEventListener("keydown", (event) => held.add(event.code));
addEventListener("keyup", (event) => held.delete(event.code));
addEventListener("blur", () => held.clear());
for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"])
  addEventListener(type, (event) => (pointer = event.buttons === 1 ? event : undefined));

const pressed = (...codes) => Number(codes.some((code) => held.has(code)));

/** The direction in which the player wants to walk, in radians, or undefined to stand still. */
export function heading() {
  if (pointer) return Math.atan2(innerHeight / 2 - pointer.clientY, pointer.clientX - innerWidth / 2);
  const x = pressed("KeyD", "ArrowRight") - pressed("KeyA", "ArrowLeft");
  const y = pressed("KeyW", "ArrowUp") - pressed("KeyS", "ArrowDown");
  return x === 0 && y === 0 ? undefined : Math.atan2(y, x);
}
