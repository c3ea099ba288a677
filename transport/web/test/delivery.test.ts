import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Reader, Writer, fromHex, toHex } from "../src/codec.js";
import { type Client, type Fields, type Handlers, type World, connect } from "../src/index.js";
import { type Field, readFields } from "../src/values.js";
import { MessageType, frame } from "../src/wire.js";
import { Network, type Peer } from "./network.js";
import { chestSpawn, ownSpawn, snapshot, vectors, welcome } from "./vectors.js";

const server = { address: "a:1" };
const MOVED = 11;
const int = (name: string, size = 4): Field => ({ name, type: "int", size });
const reliable = (name: string, ...fields: Field[]): object => ({ name, fields, reliable: true });
const build = (...inputs: object[]): World => ({ ...welcome.world, inputs }) as World;
const shop = build(
  reliable("earn", int("Gold"), int("Tax")),
  reliable("tip", int("Gold")),
  reliable("bet", int("Gold")),
);

interface Stage {
  net: Network;
  client: Client;
  /** What the next login is told. */
  world: World;
  undelivered: string[];
}

async function begin(t: TestContext, handlers: Handlers = {}, world = shop): Promise<Stage> {
  const stage = { net: new Network(t), world, undelivered: [] as string[] };
  stage.net.answer = (peer) => {
    peer.say(MessageType.welcome, JSON.stringify({ ...welcome, world_sha256: undefined, world: stage.world }));
  };
  const undelivered: Handlers["undelivered"] = ({ name, fields }, why) =>
    stage.undelivered.push(`${name} ${JSON.stringify(fields.Gold)} ${why}`);
  const client = await connect({ server, guest: "ada", handlers: { undelivered, ...handlers } });
  t.after(client.close.bind(client));
  await stage.net.pass(1200);
  return Object.assign(stage, { client });
}

/** The inputs that a node has had, as its game reads them. */
const received = (peer: Peer, world: World): string[] =>
  peer.messages.map((message) => {
    const input = world.inputs?.[message[3] ?? -1];
    return `${input?.name ?? ""} ${JSON.stringify(readFields(new Reader(message.subarray(4)), input?.fields))}`;
  });

test("inputs that a draining node has not read go to the next, once and in order", async (t) => {
  const { net, client, undelivered } = await begin(t);
  const first = client.replica;
  for (const Gold of [1, 2, 3, 4]) first.send("tip", { Gold });
  await net.pass(0);
  net.last.say(MessageType.taken, "", [1]);
  net.last.say(MessageType.taken, "", [2, 2]);
  net.down.add("a:1");
  net.last.refuse(MOVED);
  await net.pass(100);
  assert.equal(client.state, "reconnecting");
  first.send("tip", { Gold: 5 });
  net.down.clear();
  await net.pass(5000);
  first.send("tip", { Gold: 6 });
  await net.pass(0);
  assert.deepEqual(
    received(net.last, shop),
    [3, 4, 5, 6].map((n) => `tip {"Gold":${n}}`),
  );
  assert.deepEqual(undelivered, []);
});

test("an input that may have run is not sent again, and the game is told", async (t) => {
  const { net, client, undelivered } = await begin(t);
  for (const Gold of [1, 2, 3]) client.replica.send("tip", { Gold });
  await net.pass(0);
  net.last.say(MessageType.taken, "", [1, 2]);
  net.last.refuse(MOVED);
  await net.pass(100);
  assert.deepEqual(received(net.last, shop), ['tip {"Gold":3}']);
  client.replica.send("tip", { Gold: 4 });
  client.close();
  client.replica.send("tip", { Gold: 5 });
  assert.deepEqual(undelivered, ["tip 2 in_doubt", "tip 3 in_doubt", "tip 4 closed", "tip 5 closed"]);
});

test("an input that outlives a deploy runs as itself or is refused", async (t) => {
  const stage = await begin(t);
  const { net, client, undelivered } = stage;
  const old = client.replica;
  old.send("earn", { Gold: 10, Tax: 1 });
  old.send("tip", { Gold: 2 });
  old.send("bet", { Gold: 3 });
  await net.pass(0);
  const id: Field = { name: "Gold", type: "id", size: 8 };
  stage.world = build(
    reliable("spend", int("Gold")),
    reliable("tip", id),
    reliable("earn", int("Tax"), int("Gold", 1)),
  );
  net.last.say(MessageType.taken, "", [0, 0]);
  net.last.refuse(MOVED);
  await net.pass(100);
  old.send("earn", { Gold: 1000 });
  await net.pass(0);
  assert.deepEqual(received(net.last, stage.world), ['earn {"Tax":1,"Gold":10}']);
  assert.deepEqual(undelivered, ["tip 2 changed", "bet 3 changed", "earn 1000 changed"]);
});

test("a client that gets far ahead of the server is refused an input, and keeps its connection", async (t) => {
  const { net, client } = await begin(t, {}, build(reliable("write", { name: "Gold", type: "text", size: 8000 })));
  const write = (): void => {
    client.replica.send("write", { Gold: "x".repeat(8000) });
  };
  for (let n = 0; n < 130; n++) write();
  assert.throws(write, RangeError);
  await net.pass(0);
  net.last.say(MessageType.taken, "", [1]);
  await net.pass(0);
  write();
  assert.equal(client.state, "connected");
});

test("a large welcome on a slow link arrives, and is not sent a second time", async (t) => {
  const net = new Network(t);
  const heights = "7".repeat(5_200_000);
  const long = { ...welcome, world_sha256: "ab", world: { ...shop, shared: { heights } } };
  const bytes = frame(
    new Writer()
      .u8(MessageType.welcome)
      .raw(Buffer.from(JSON.stringify(long)))
      .finish(),
  );
  net.answer = (peer) => {
    peer.silent = true;
    for (let n = 0; n * 200_000 < bytes.length; n++)
      setTimeout(peer.write, 1000 * n, bytes.subarray(n * 200_000, (n + 1) * 200_000));
  };
  const [client] = await Promise.all([connect({ server, guest: "ada" }), net.pass(26_500)]);
  t.after(client.close.bind(client));
  net.answer = (peer) => {
    peer.say(MessageType.welcome, JSON.stringify({ ...long, world: undefined }));
  };
  net.last.refuse(MOVED);
  await net.pass(100);
  const capabilities = ["spaces", "transfer", "rest"];
  const hello = { version: 2, resume: welcome.resume_token, capabilities, world_sha256: "ab" };
  assert.deepEqual(net.last.hello, hello);
  assert.ok(client.stats.reconnects === 1 && client.replica.shared("heights") === heights);
});

test("a move changes the scene on the same connection, and a space is described only once", async (t) => {
  const scenes: string[] = [];
  const { net, client, undelivered } = await begin(t, {
    space: (replica) => scenes.push(`${replica.space}/${replica.instance} ${String(replica.shared("floor"))}`),
  });
  client.replica.send("tip", { Gold: 1 });
  const enter = async (space: string, instance: string, floor?: string): Promise<void> => {
    const world = floor && { ...shop, shared: { floor } };
    net.last.say(MessageType.welcome, JSON.stringify({ ...welcome, space, instance, world_sha256: space, world }));
    await net.pass(0);
  };
  await enter("crypt", "1", "bones");
  await enter("desert", "", "sand");
  await enter("desert", ""); // a recovery
  await enter("crypt", "2");
  assert.deepEqual(scenes, ["crypt/1 bones", "desert/ sand", "crypt/2 bones"]);
  assert.ok(net.peers.length === 1 && undelivered.length === 0);
});

test("a misspelt field is reported by name, and one of another kind or of the server's is not", async (t) => {
  const logged = t.mock.method(console, "error", () => undefined);
  const { net, client } = await begin(t, {}, { ...shop, unsent: [vectors.unsent.hash] });
  net.last.datagram(snapshot({ seq: 0, tick: 0 }, ownSpawn(), chestSpawn(1, 0)));
  await net.pass(0);
  const [hero, chest] = [client.replica.self, ...client.replica.others()].map((entity) => entity?.fields ?? {});
  assert.deepEqual([hero?.Open, hero?.[vectors.unsent.name], chest?.Open], [undefined, undefined, false]);
  assert.deepEqual(structuredClone(hero), JSON.parse(JSON.stringify(await Promise.resolve(hero))) as Fields);
  assert.equal(logged.mock.callCount(), 0);

  assert.deepEqual([chest?.Opne, chest?.Opne], [undefined, undefined]);
  net.last.datagram(snapshot({ seq: 1, tick: 1 }, new Writer().raw(fromHex("01200101"))));
  await net.pass(0);
  const changed = client.replica.others()[0]?.fields;
  assert.deepEqual([changed?.Open, changed?.open], [true, undefined]);
  const names = logged.mock.calls.map((call) => /no kind has a field "(\w+)"/.exec(String(call.arguments[0]))?.[1]);
  assert.deepEqual(names, ["Opne", "open"]);
});

test("confirmations and a resume are as the vectors say", async (t) => {
  const { resume, taken, welcome: first } = vectors;
  const { hello, next_welcome: next } = resume;
  const net = new Network(t);
  net.answer = (peer) => {
    peer.write(frame(fromHex((net.peers.length === 1 ? first : next).hex)));
  };
  const client = await connect({ server, guest: "ada" });
  t.after(client.close.bind(client));
  await net.pass(1200);
  const input = client.replica.world.inputs?.find((input) => input.reliable)?.name ?? "";
  for (let n = 0; n < 310; n++) client.replica.send(input, {});
  await net.pass(0);
  for (const { hex } of taken) net.last.write(frame(fromHex(hex)));
  net.last.refuse(MOVED);
  await net.pass(100);
  assert.equal("01" + toHex(Buffer.from(JSON.stringify(net.last.hello))), hello.hex);
  assert.equal(net.last.messages.length, 310 - (taken.at(-1)?.means.read ?? 0));
  assert.deepEqual(client.replica.world, first.means.world);
});
