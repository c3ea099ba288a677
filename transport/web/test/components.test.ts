import assert from "node:assert/strict";
import { test } from "node:test";
import { ProtocolError, Writer } from "../src/codec.js";
import { type Handlers, type World, connect } from "../src/index.js";
import { LiveReplica } from "../src/replica.js";
import type { Field, Value } from "../src/values.js";
import { Block, FIRST_SEQ, MessageType, frame } from "../src/wire.js";
import { Network } from "./network.js";
import { Random, encode, writeDifference } from "./random.js";
import { chestSpawn, despawn, flushed, idOf, ownSpawn, snapshot, welcome } from "./vectors.js";

interface Armoury {
  kinds: { hero: { Story: string; Health: number }; sword: object };
  components: { hero: { bag: { Items: readonly string[] } } };
  inputs: object;
  notices: { found: { Value: string } };
  shared: object;
}

const story: Field = { name: "Story", type: "string", size: 0, max: 4096 };
const items: Field = { name: "Items", type: "list", size: 0, max: 500, of: story };
const world: World = {
  ...welcome.world,
  kinds: [
    {
      ...{ name: "hero", view_distance: 1000, avatar: true, large: ["Story"] },
      fields: [story, { name: "Health", type: "uint", size: 1 }],
      components: [{ name: "bag", fields: [items] }],
    },
    { name: "sword", view_distance: 1000 },
  ],
  notices: [{ name: "found", bare: true, reliable: true, fields: [{ ...story, name: "Value" }] }],
};

const block = (type: number, content: Writer): Writer =>
  new Writer()
    .uvarint(0)
    .u8(3 | (type << 2))
    .bytes(content.finish());
const wholeBag = (bag: Value): Writer => block(Block.values, new Writer().u8(1).u8(0).raw(encode(items, bag)));
const bagChange = (old: Value, now: Value): Writer =>
  block(Block.values, writeDifference(new Writer().u8(1).u8(1), items, old, now));
const told = (text: string): Writer => block(Block.values, new Writer().u8(0).u8(0).raw(encode(story, text)));
const health = (n: number): Writer => new Writer().uvarint(0).u8(0x20).u8(1).uvarint(n);

function state(number: number, tick: number, ...records: Writer[]): Uint8Array {
  const out = new Writer()
    .u8(MessageType.state)
    .u16(FIRST_SEQ + number)
    .u16(welcome.tick + tick);
  return records.reduce((all, record) => all.raw(record.finish()), out).finish();
}

const found = (tick: number, source: string, what: string): Uint8Array =>
  new Writer()
    .u8(MessageType.notice)
    .u16(welcome.tick + tick)
    .id(source)
    .u8(1)
    .raw(encode(story, what))
    .finish();

function bagOf({ self }: Pick<LiveReplica<Armoury>, "self">): readonly string[] {
  return self?.kind === "hero" ? self.components.bag.Items : [];
}

function begin(handlers: Handlers<Armoury>): LiveReplica<Armoury> {
  const replica = new LiveReplica<Armoury>(
    { ...welcome, world },
    { viewError: (message) => assert.fail(message), ...handlers },
  );
  replica.receiveMessage(state(0, 0, ownSpawn(), told("once"), wholeBag(["rope"])), 0);
  replica.receiveDatagram(snapshot({ seq: 0, tick: 0, state: 0 }, chestSpawn(1, 0)), 0);
  return replica;
}

test("an entity enters whole, and then each changed field and item is told of once", () => {
  const log: string[] = [];
  const replica = begin({
    enter: (entity) =>
      entity.kind === "hero" && log.push(`enter ${entity.fields.Story} ${entity.components.bag.Items.join()}`),
    change: (_, before) => log.push(`change ${JSON.stringify(before)}`),
    field: (_, { path, before, value }) => log.push(`${path}: ${String(before)} to ${String(value)}`),
    item: (_, change) => log.push(`${change.path}[${change.key}] ${change.op} ${change.value ?? change.before}`),
  });
  const kept = bagOf(replica);
  replica.receiveMessage(state(1, 1, bagChange(["rope"], ["axe", "rope"]), health(5)), 0);
  replica.receiveMessage(state(2, 2, wholeBag(["axe"]), told("twice")), 0);
  replica.receiveDatagram(snapshot({ seq: 2, tick: 2, state: 2 }, health(7)), 0);
  assert.deepEqual(log.splice(0), [
    "enter once rope",
    'change {"Story":"once","Health":0}',
    "Story: once to twice",
    "Health: 0 to 7",
    "bag.Items: rope to axe",
    "bag.Items[0] inserted axe",
    "bag.Items[1] removed rope",
  ]);
  assert.deepEqual(kept, ["rope"]);

  replica.receiveDatagram(snapshot({ seq: 3, tick: 3 }, ownSpawn()), 0);
  assert.deepEqual(
    [replica.self?.fields, bagOf(replica)],
    [{ Story: "twice", Health: 0 }, ["axe"]],
    "after a repeated spawn",
  );
});

test("a snapshot waits for its state message unacknowledged, and a notice for the values of its tick", () => {
  const log: unknown[] = [];
  const replica: LiveReplica<Armoury> = begin({
    notice: ({ source, fields }) => log.push(fields.Value, replica.entity(source)?.kind, ...bagOf(replica)),
    leave: ({ id }) => log.push(replica.entity(id)),
  });
  replica.receiveMessage(found(1, idOf(1), "a sword"), 0);
  replica.receiveDatagram(snapshot({ seq: 1, tick: 1 }, block(Block.behind, new Writer())), 0);
  for (let seq = 2; seq < 50; seq++) replica.receiveDatagram(snapshot({ seq, tick: seq, state: 1 }, despawn(1, 4)), 0);
  assert.deepEqual([log.length, replica.others().length, flushed(replica).datagram], [0, 1, []]);
  assert.ok(replica.receiveMessage(state(1, 2, wholeBag(["sword"])), 0));
  assert.deepEqual(log, ["a sword", "sword", "sword", undefined]);
  assert.deepEqual([replica.tick, replica.stats.snapshots], [welcome.tick + 49, 2 + 32]);
});

test("garbage in a state message is applied or refused as a ProtocolError", () => {
  const parts = block(Block.part, new Writer().u8(3).raw(told("in parts").finish()));
  const whole = state(1, 1, bagChange(["rope"], ["axe", "rope"]), health(5), parts, despawn(1, 4), chestSpawn(2, 0));
  let refused = 0;
  for (let seed = 0; seed < 2000; seed++) {
    const [random, garbage, replica] = [new Random(seed), [...whole], begin({ viewError: () => undefined })];
    garbage.splice(
      1 + random.below(garbage.length),
      random.below(3),
      ...random.upTo(3, () => random.below(random.pick([16, 256]))),
    );
    try {
      replica.receiveMessage(Uint8Array.from(garbage), 0);
      replica.receiveDatagram(snapshot({ seq: 1, tick: 1, state: 1 }), 0);
      encode(items, bagOf(replica));
    } catch (error) {
      assert.ok(error instanceof ProtocolError, `seed ${seed}: ${String(error)}`);
      refused++;
    }
  }
  assert.ok(refused > 500 && refused < 1900, `${refused}`);
});

test("through loss, delay and reconnections the bag is right, and the sword is in exactly one place", async (t) => {
  const net = new Network(t);
  net.answer = (peer) => {
    peer.say(MessageType.welcome, JSON.stringify({ ...welcome, world }));
  };
  let [copy, looks] = [[] as string[], 0];
  const look = (): void => {
    if (!client.replica.self) return;
    looks++;
    assert.equal(bagOf(client.replica).filter((item) => item === "sword").length + client.replica.others().length, 1);
  };
  const handlers: Handlers<Armoury> = {
    ...{ field: look, snapshot: look, tick: look },
    enter: (entity) => {
      if (entity.kind === "hero") copy = [...entity.components.bag.Items];
      look();
    },
    item: (_, { op, key, value }) => copy.splice(key, op === "inserted" ? 0 : 1, ...(op === "removed" ? [] : [value])),
    viewError: (message) => assert.fail(message),
  };
  const client = await connect<Armoury>({ server: { address: "a:1" }, guest: "ada", handlers });
  t.after(client.close.bind(client));

  const random = new Random(13);
  let bag = ["sword", ...Array.from({ length: 400 }, (_, i) => `stone ${i}`)];
  for (let connection = 0; connection < 3; connection++) {
    const peer = net.last;
    let [number, slot, streamDue] = [-1, 1, 0];
    // One in five datagrams is lost, and the rest overtake each other and the stream.
    for (let tick = 0; tick < 120; tick++) {
      const old = bag;
      const records =
        tick > 0 ? [] : [ownSpawn(), wholeBag(bag), ...(bag.includes("sword") ? [] : [chestSpawn(slot, 0)])];
      if (tick > 0 && tick < 100 && random.below(3) === 0) {
        const dropping = old.includes("sword");
        bag = dropping ? old.slice(1) : ["sword", ...old.with(random.below(old.length), `gem ${tick}`)];
        // The sword is in both places in the middle of each message.
        records.push(
          ...(dropping ? [chestSpawn(++slot, 0), bagChange(old, bag)] : [bagChange(old, bag), despawn(slot, 4)]),
        );
      }
      if (records.length > 0) {
        streamDue = Math.max(streamDue + 1, 10 * tick + random.below(80));
        setTimeout(peer.write, streamDue - 10 * tick, frame(state(++number, tick, ...records)));
      }
      const datagram = snapshot({ seq: tick, tick, state: number });
      if (random.below(5) > 0) setTimeout(peer.datagram.bind(peer), random.below(40), datagram);
      await net.pass(10);
    }
    await net.pass(100);
    assert.deepEqual([bagOf(client.replica), copy, client.stats.reconnects], [bag, bag, connection]);
    bag = [...bag, "found while away"];
    peer.refuse(11);
    await net.pass(100);
  }
  assert.deepEqual(net.uncaught, []);
  assert.ok(looks > 300, `${looks}`);
});

test("a refusal and a misspelt component reach the developer", async (t) => {
  const [net, mistakes] = [new Network(t), [] as string[]];
  net.answer = (peer) => {
    peer.say(MessageType.welcome, JSON.stringify({ ...welcome, world }));
    peer.write(frame(state(0, 0, ownSpawn(), wholeBag(["rope"]))));
    peer.datagram(snapshot({ seq: 0, tick: 0, state: 0 }));
    peer.say(MessageType.refused, "it is too long");
  };
  const client = await connect({
    server: { address: "a:1" },
    guest: "ada",
    handlers: { mistake: (m) => mistakes.push(m) },
  });
  t.after(client.close.bind(client));
  await net.pass(10);
  const { bag, bgg } = client.replica.self?.components ?? {};
  assert.deepEqual([bag?.Items, bag?.Itmes, bgg], [["rope"], undefined, undefined]);
  assert.match(
    mistakes.join("|"),
    /^the server has dropped an input: it is too long\|.*"components.bgg".*\|.*"components.bag.Itmes"/,
  );
});
