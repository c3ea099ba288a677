// Logs in as a guest, sends the controls on each tick, and draws the world on each frame.
import { add, connect, vec } from "../client.js";
import { heading } from "./controls.js";
import { draw } from "./draw.js";
import { reloadIfEdited } from "./reload.js";

const status = document.getElementById("status");

// Each tab is a player of its own, who is the same after a reload.
sessionStorage.guest ??= `guest${Math.floor(Math.random() * 1e6)}`;

async function findServer() {
  const response = await fetch("../v1/join");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const handlers = {
  // Comes again after each restart of the server.
  welcome(replica) {
    void reloadIfEdited();
    // The same rule as in game.go, so that walking does not wait for the server.
    const step = replica.shared("step");
    replica.predict((body, { name, fields }) => {
      if (name !== "walk") return body;
      const { x, y } = add(body.pos, vec(step * Math.cos(fields.Yaw), step * Math.sin(fields.Yaw)));
      const within = (value, axis) => Math.min(Math.max(value, replica.world.min[axis]), replica.world.max[axis]);
      return { ...body, pos: vec(within(x, 0), within(y, 1)), yaw: fields.Yaw };
    });
  },
  tick(replica) {
    const yaw = heading();
    if (yaw !== undefined) replica.send("walk", { Yaw: yaw });
  },
};

try {
  const client = await connect({ server: findServer, guest: sessionStorage.guest, handlers });
  requestAnimationFrame(function frame(now) {
    const { replica, state } = client;
    if (state === "closed") return;
    requestAnimationFrame(frame);
    if (!replica.self) return;
    draw(replica, now);
    const text = state === "connected" ? `${replica.player}, score ${replica.self.fields.Score}` : "Reconnecting…";
    if (status.textContent !== text) status.textContent = text;
  });
  throw await client.closed;
} catch (error) {
  status.textContent = `Not connected: ${error.message}. Reload the page to try again.`;
}
