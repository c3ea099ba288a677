import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { type Client, type Options, connect } from "../src/index.js";
import { MessageType } from "../src/wire.js";
import { Network } from "./network.js";
import { chestSpawn, ownSpawn, snapshot, vectors } from "./vectors.js";

const server = { address: "a:1", browser_sha256: ["00".repeat(32)] };
const Code = { loggedOut: 0, denied: 3, sessionEnded: 4, replaced: 5, shutdown: 8, moved: 11 };

async function begin(t: TestContext, options: Partial<Options> = {}): Promise<{ net: Network; client: Client }> {
  const net = new Network(t);
  const client = await connect({ server, guest: "ada", ...options });
  t.after(client.close.bind(client));
  await net.pass(1200);
  return { net, client };
}

test("each way of failing to connect has its own error", async (t) => {
  await assert.rejects(connect({ server, guest: "ada" }), { code: "unsupported", retry: false });
  const net = new Network(t);
  await assert.rejects(connect({ server }), /give token, guest or resume/);
  await assert.rejects(connect({ server: { address: "https://a:1" }, guest: "ada" }), /must be HOST:PORT/);
  await assert.rejects(connect({ server: { ...server, browser_sha256: ["0"] }, guest: "ada" }), /64 hexadecimal/);
  net.down.add("c:1");
  await assert.rejects(connect({ server: { address: "c:1" }, guest: "ada" }), { code: "unreachable", retry: true });
  net.answer = (peer) => {
    peer.refuse(Code.denied);
  };
  await assert.rejects(connect({ server, token: "bad" }), { code: "denied", message: "reason 3", retry: false });
  net.answer = () => undefined;
  await Promise.all([assert.rejects(connect({ server, guest: "ada" }), /did not answer in time/), net.pass(11_000)]);
  assert.ok(net.peers.every((peer) => !peer.open));
});

test("a session that is over gives way to a fresh login", async (t) => {
  const net = new Network(t);
  net.answer = (peer, hello) => {
    if ("resume" in hello) peer.refuse(Code.sessionEnded);
    else peer.welcome("new");
  };
  (await connect({ server, resume: "old", token: () => Promise.resolve("minted") })).close();
  assert.deepEqual(net.hellos, ["a:1 resume=old", "a:1 token=minted"]);
  await assert.rejects(connect({ server, resume: "old" }), { code: "session_ended" });
});

test("a moved client resumes on another node, with an empty view", async (t) => {
  const log: string[] = [];
  const { net, client } = await begin(t, {
    handlers: { state: (state) => log.push(state), leave: ({ kind }, reason) => log.push(`${kind} ${reason}`) },
  });
  net.last.datagram(snapshot({ seq: 0, tick: 0 }, ownSpawn(), chestSpawn(1, 0)));
  await net.pass(0);
  net.last.refuse(Code.moved);
  await net.pass(0);
  assert.deepEqual(net.hellos, ["a:1 guest=ada", "b:1 resume=token 0"]);
  assert.deepEqual(log, ["reconnecting", "chest reset", "hero reset", "connected"]);
  assert.deepEqual([client.replica.self, client.stats.reconnects], [undefined, 1]);
});

test("the same node is tried last, with its newest hashes, until the time is up", async (t) => {
  const { net, client } = await begin(t, { reconnectMs: 20_000 });
  net.down.add("a:1").add("b:1");
  net.last.refuse(Code.shutdown);
  await net.pass(19_000);
  assert.deepEqual(
    net.peers.slice(1, 3).map(({ address, pins }) => [address, pins]),
    [
      ["b:1", 0],
      ["a:1", 2],
    ],
  );
  assert.ok(client.state === "reconnecting" && net.peers.length < 50, `${net.peers.length} attempts`);
  await net.pass(4000);
  assert.equal((await client.closed).code, "unreachable");
});

test("a replaced client stays away", async (t) => {
  const { net, client } = await begin(t);
  net.last.refuse(Code.replaced);
  await net.pass(10_000);
  assert.deepEqual([(await client.closed).code, net.peers.length], ["replaced", 1]);
});

test("a silent node is left only after its patience, and its late close is no matter", async (t) => {
  const { net, client } = await begin(t);
  const first = net.last;
  first.silent = true;
  await net.pass(1600);
  assert.deepEqual([client.state, net.last.address, net.hellos.length], ["reconnecting", "b:1", 1]);
  first.silent = false;
  await net.pass(600);
  assert.deepEqual([client.state, net.last.open, net.hellos.length], ["connected", false, 1]);

  const welcome = net.answer;
  net.answer = (peer, hello) => {
    first.refuse(Code.replaced);
    setTimeout(welcome, 100, peer, hello);
  };
  first.silent = true;
  await net.pass(3000);
  assert.deepEqual([client.state, first.open, net.hellos.at(-1)], ["connected", false, "b:1 resume=token 0"]);
});

test("each further welcome starts an era, as the vectors say", async (t) => {
  const { net, client } = await begin(t);
  const peer = net.last;
  const inEra = (first: number, seq: number): Uint8Array => snapshot({ seq, tick: seq }, ownSpawn()).fill(first, 0, 1);
  for (const { restarts, ...first } of vectors.eras) {
    while (peer.messages.length < restarts) {
      peer.welcome("again");
      await net.pass(0);
    }
    peer.datagram(inEra(first.snapshot, 0));
    peer.datagram(inEra(first.snapshot ^ 0x10, 1));
    await net.pass(0);
    assert.equal(client.stats.snapshots, 1);
    client.replica.relay(Uint8Array.of(1));
    client.replica.send("walk", {});
    await net.pass(0);
    assert.deepEqual(
      peer.sent.splice(0).map((datagram) => datagram[0]),
      [first.relay, first.inputs],
    );
  }
  assert.ok(peer.messages.every((message) => message[0] === MessageType.ready));
});

test("ticks follow snapshots, and go on by the clock for a while without them", async (t) => {
  let ticks = 0;
  const { net } = await begin(t, { handlers: { tick: () => ticks++ } });
  const counts = [];
  for (const [seq, tick, wait] of [
    [0, 0, 20],
    [1, 0, 0],
    [2, 1, 700],
    [3, 5, 0],
    [4, 10, 0],
  ] as const) {
    net.last.datagram(snapshot({ seq, tick }, ownSpawn()));
    await net.pass(wait);
    counts.push(ticks);
  }
  assert.deepEqual(counts, [1, 1, 10, 10, 11]);
});

test("a handler that throws loses nothing of the snapshot, but a malformed one ends the client", async (t) => {
  const { net, client } = await begin(t, { handlers: { enter: () => assert.fail("a game's bug") } });
  net.last.datagram(snapshot({ seq: 0, tick: 0 }, ownSpawn(), chestSpawn(1, 0)));
  await net.pass(0);
  assert.deepEqual([net.uncaught.length, client.replica.others().length, client.state], [2, 1, "connected"]);
  net.last.datagram(Uint8Array.of(1, 2));
  assert.equal((await client.closed).code, "protocol");
});

test("a logout follows what was sent, and succeeds only on the server's word", async (t) => {
  const { net, client } = await begin(t);
  client.replica.send("buy", { Item: 1 });
  const left = client.logout();
  await net.pass(0);
  assert.deepEqual(
    net.last.messages.map((message) => message[0]),
    [MessageType.input, MessageType.logout],
  );
  net.last.refuse(Code.loggedOut);
  await left;

  const second = await connect({ server, guest: "ada" });
  net.last.refuse(Code.shutdown);
  await assert.rejects(second.logout(), { code: "shutdown" });
});
