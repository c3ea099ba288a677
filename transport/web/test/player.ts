// The TypeScript client's player for the scripted run. clients/README.md describes its commands and events.
import { createInterface } from "node:readline";
import { type Vec3, add, connect, vec } from "../src/index.js";

interface Arena {
  kinds: { hero: { Score: number } };
  components: { hero: { bag: { Items: readonly number[] } } };
  inputs: { walk: { X: number; Y: number }; give: { N: number }; say: { Text: string }; travel: { Space: string } };
  notices: { said: { Text: string } };
  shared: { speed: number };
  globals: { tally: { Total: number } };
}

const [address = "", , guest, resume] = process.argv.slice(3);
const flat = ({ x, y }: Vec3): number[] => [x, y];
let walk = { X: 0, Y: 0, ticks: 0 };
let resumeToken = "";

function print(event: string, rest: object): void {
  console.log(JSON.stringify({ event, ...rest }));
}

function complain(text: string): void {
  print("error", { text });
}

const client = await connect<Arena>({
  server: { address },
  transport: "websocket",
  ...(resume ? { resume } : { guest }),
  handlers: {
    welcome(replica, token) {
      resumeToken = token;
      const speed = replica.shared("speed");
      replica.predict((body, input) =>
        input.name === "walk"
          ? { ...body, pos: add(body.pos, vec(input.fields.X * speed, input.fields.Y * speed)) }
          : body,
      );
      print("welcome", { avatar: replica.avatar, space: replica.space });
    },
    enter({ id }) {
      print("enter", { id });
    },
    leave({ id }) {
      print("leave", { id });
    },
    notice({ fields }) {
      print("notice", { text: fields.Text });
    },
    tick(replica) {
      if (walk.ticks === 0) return;
      replica.send("walk", { X: walk.X, Y: walk.Y });
      if (--walk.ticks === 0) print("walked", { predicted: flat(replica.predicted.pos) });
    },
    state(state, error) {
      if (state === "closed") print("closed", { code: error?.code });
    },
    viewError: complain,
    mistake: complain,
  },
});

function printView(): void {
  const { replica } = client;
  const tick = replica.screenTick();
  const entities = [...(replica.self ? [replica.self] : []), ...replica.others()].map((entity) => ({
    id: entity.id,
    pos: flat(entity.at(tick).pos),
    score: entity.fields.Score,
    items: entity.components.bag.Items,
  }));
  print("view", {
    avatar: replica.avatar,
    space: replica.space,
    resume_token: resumeToken,
    connected: client.state === "connected",
    transfers: client.stats.transfers,
    predicted: flat(replica.predicted.pos),
    total: replica.global("tally").Total,
    entities,
  });
}

for await (const line of createInterface({ input: process.stdin })) {
  const [command = "", ...words] = line.split(" ");
  const [X = 0, Y = 0, ticks = 0] = words.map(Number);
  if (command === "walk") walk = { X, Y, ticks };
  else if (command === "give") client.replica.send("give", { N: X });
  else if (command === "say") client.replica.send("say", { Text: words.join(" ") });
  else if (command === "travel") client.replica.send("travel", { Space: words.join(" ") });
  else if (command === "view") printView();
  else if (command !== "logout") complain(`there is no command ${command}`);
  else {
    await client.logout();
    break;
  }
}
process.stdout.write("", () => process.exit());
