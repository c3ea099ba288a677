// Outages under a model of the delay that Chromium puts on a page whose handshakes have failed.
import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { type Client, type Options, type Server, connect } from "../src/index.js";
import { MessageType } from "../src/wire.js";
import { Network } from "./network.js";

const fixed = { address: "a:1" };
const Code = { unavailable: 7, shutdown: 8 };

/** A function that fails while the server is down, as a request to that server does. */
const asking = (net: Network) => (): Server => (net.down.has("a:1") ? assert.fail("no answer") : fixed);

/** Logs in, and then stops every node. The browser's delays are the longest that it draws. */
async function outage(net: Network, t: TestContext, options: Pick<Options, "server" | "reconnectMs">): Promise<Client> {
  net.throttle = 1.5;
  const client = await connect({ guest: "ada", ...options });
  t.after(client.close.bind(client));
  await net.pass(1200);
  net.down.add("a:1").add("b:1");
  net.last.refuse(Code.shutdown);
  return client;
}

async function secondsUntil(net: Network, done: () => boolean): Promise<number> {
  let seconds = 0;
  for (; !done() && seconds < 200; seconds++) await net.pass(1000);
  return seconds;
}

for (const [asks, awaySeconds, failAfterMs, mostSeconds] of [
  [true, 25, 0, 3],
  [true, 25, 4000, 7],
  [true, 115, 0, 10],
  [true, 400, 0, 10],
  [false, 25, 0, 11],
  [false, 25, 4000, 11],
  [false, 115, 0, 45],
] as const) {
  const who = asks ? "that can ask" : "with a fixed address";
  test(`a client ${who} is not locked out by ${awaySeconds} s of dials that fail in ${failAfterMs} ms`, async (t) => {
    const net = new Network(t);
    net.failAfterMs = failAfterMs;
    const client = await outage(net, t, { server: asks ? asking(net) : fixed, reconnectMs: 600_000 });
    await net.pass(awaySeconds * 1000);
    net.down.clear();
    const seconds = await secondsUntil(net, () => client.state === "connected");
    assert.ok(seconds <= mostSeconds, `it took ${seconds} s`);
  });
}

test("a client that can ask is back at once after each of many quick restarts", async (t) => {
  const net = new Network(t);
  net.throttle = 1.5;
  net.answer = (peer) => {
    peer.welcome("token of a lone server");
  };
  const client = await connect({ guest: "ada", server: asking(net) });
  t.after(client.close.bind(client));
  for (let restart = 1; restart <= 12; restart++) {
    await net.pass(5000);
    net.down.add("a:1");
    net.last.refuse(Code.shutdown);
    await net.pass(800);
    net.down.clear();
    await net.pass(400);
    assert.equal(client.state, "connected", `after restart ${restart}`);
  }
});

// With the seed 48 a round of dials begins just before the client's time is up.
for (const [asks, seed, mostSeconds] of [
  [true, 1, 8],
  [false, 1, 31],
  [false, 48, 31],
] as const) {
  test(`connecting again after giving up works, ${asks ? "asking" : "with a fixed address"}, seed ${seed}`, async (t) => {
    const net = new Network(t, seed);
    const server = asks ? asking(net) : fixed;
    const first = await outage(net, t, { server });
    const tried = await secondsUntil(net, () => first.state === "closed");
    assert.ok(tried >= 120 && tried <= 155, `it gave up after ${tried} s`);
    net.down.clear();
    let second: Client | undefined;
    const connecting = connect({ server, guest: "ada" }).then((client) => (second = client));
    const [seconds] = await Promise.all([secondsUntil(net, () => second !== undefined), connecting]);
    second?.close();
    assert.ok(seconds <= mostSeconds, `it took ${seconds} s`);
  });
}

test("a dead node does not slow the logins at a living one that is not ready yet", async (t) => {
  const net = new Network(t);
  const welcome = net.answer;
  const client = await outage(net, t, { server: fixed });
  net.down.delete("b:1");
  net.answer = (peer) => {
    peer.refuse(Code.unavailable);
  };
  await net.pass(31_000);
  net.answer = welcome;
  assert.ok((await secondsUntil(net, () => client.state === "connected")) <= 6);
});

test("a large cluster that is down costs no more dials than one node", async (t) => {
  const net = new Network(t);
  const others = Array.from({ length: 30 }, (_, i) => ({ address: `node${i}:1` }));
  net.answer = (peer) => {
    peer.welcome("token");
    peer.say(MessageType.nodes, JSON.stringify({ others }));
  };
  for (const { address } of others) net.down.add(address);
  const client = await outage(net, t, { server: fixed });
  await net.pass(20_000);
  net.down.clear();
  assert.ok((await secondsUntil(net, () => client.state === "connected")) <= 16);
});
