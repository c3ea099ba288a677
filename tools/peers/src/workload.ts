// The standard workload, as the reference game and its bots play it.

export const tickMs = 33;
export const viewDistance = 3000;
export const leaveDistance = 1.1 * viewDistance;

const neighbours = 50;
const maxSpeed = 600;
const acceleration = 2048;
const braking = 2048;
const friction = 8;
const dt = tickMs / 1000;

export interface Point {
  x: number;
  y: number;
}

export interface Body extends Point {
  vx: number;
  vy: number;
}

/** Returns half the side of the square world, which is centred on the origin. */
export function halfSide(players: number): number {
  return (viewDistance * Math.sqrt((players * Math.PI) / neighbours)) / 2;
}

/** Moves a body by one input. A direction of zero brakes. */
export function walk(body: Body, direction: Point, half: number): void {
  const speed = length(body.vx, body.vy);
  const push = length(direction.x, direction.y);
  let limit = maxSpeed;
  if (push === 0) {
    limit = Math.max(speed - (braking + friction * speed) * dt, 0);
  } else {
    const turned = friction * dt;
    const gain = (turned * speed + acceleration * dt) / push;
    body.vx = body.vx * (1 - turned) + direction.x * gain;
    body.vy = body.vy * (1 - turned) + direction.y * gain;
  }
  const reached = length(body.vx, body.vy);
  const scale = reached > limit ? limit / reached : 1;
  const x = Math.min(Math.max(body.x + body.vx * scale * dt, -half), half);
  const y = Math.min(Math.max(body.y + body.vy * scale * dt, -half), half);
  body.vx = (x - body.x) / dt;
  body.vy = (y - body.y) / dt;
  body.x = x;
  body.y = y;
}

// Math.hypot is several times slower.
function length(x: number, y: number): number {
  return Math.sqrt(x * x + y * y);
}

/** Returns a random heading for 0.5 to 2 s, mirrored if it would leave the world. */
export function nextLeg(from: Point, half: number): Point & { ticks: number } {
  const seconds = 0.5 + 1.5 * Math.random();
  const yaw = 2 * Math.PI * Math.random();
  const mirrored = (at: number, part: number) => (Math.abs(at + part * maxSpeed * seconds) > half ? -part : part);
  return { x: mirrored(from.x, Math.cos(yaw)), y: mirrored(from.y, Math.sin(yaw)), ticks: Math.floor(seconds / dt) };
}
