// Draws the world from above, with the avatar in the middle and Y pointing up.
const canvas = document.getElementById("world");
const pen = canvas.getContext("2d");

/** How many units the longer side of the window shows. */
const SPAN = 3000;
const GRID = 500;

export function draw(replica, now) {
  [canvas.width, canvas.height] = [innerWidth * devicePixelRatio, innerHeight * devicePixelRatio];
  const zoom = Math.max(canvas.width, canvas.height) / SPAN;
  const centre = replica.smoothed(now).pos;
  pen.setTransform(zoom, 0, 0, zoom, canvas.width / 2 - centre.x * zoom, canvas.height / 2 + centre.y * zoom);

  drawGround(replica.world);
  const tick = replica.screenTick(now);
  for (const entity of replica.others()) {
    const { pos } = entity.at(tick);
    if (entity.kind === "player") drawPlayer(pos, entity.fields, "#e07a5f");
    if (entity.kind === "coin" && !entity.fields.Taken) drawDisc(pos, 22, "#f2c14e");
  }
  drawPlayer(centre, replica.self.fields, "#5fb0e0");
}

function drawGround({ min: [left, bottom], max: [right, top] }) {
  pen.fillStyle = "#2c3e50";
  for (let x = left; x <= right; x += GRID) pen.fillRect(x - 2, -top, 4, top - bottom);
  for (let y = bottom; y <= top; y += GRID) pen.fillRect(left, -y - 2, right - left, 4);
}

function drawPlayer(pos, { Name, Score }, colour) {
  drawDisc(pos, 45, colour);
  Object.assign(pen, { font: "36px system-ui, sans-serif", textAlign: "center", fillStyle: "#e8eef4" });
  pen.fillText(`${Name} (${Score})`, pos.x, -pos.y - 65);
}

function drawDisc(pos, radius, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(pos.x, -pos.y, radius, 0, 2 * Math.PI);
  pen.fill();
}
