import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { type Client, type Options, connect } from "../src/index.js";
import { Frames, MessageType, frame } from "../src/wire.js";
import { Network } from "./network.js";
import { welcome } from "./vectors.js";

const server = { address: "a:1" };

/** A WebSocket to a node that welcomes anyone. */
class Socket {
  static all: Socket[] = [];
  static down = false;
  readonly OPEN = 1;
  readyState = 0;
  bufferedAmount = 0;
  readonly sent: Uint8Array[] = [];
  onopen?: () => void;
  onclose?: () => void;
  onmessage?: (event: { data: ArrayBufferLike }) => void;
  private readonly frames = new Frames();

  constructor(readonly url: string) {
    Socket.all.push(this);
    queueMicrotask(() => {
      this.readyState = Socket.down ? 3 : 1;
      (Socket.down ? this.onclose : this.onopen)?.();
    });
  }

  send(message: Uint8Array): void {
    this.sent.push(message);
    if (message[0] === 0 && this.frames.push(message.subarray(1)).some(([type]) => type === MessageType.hello))
      this.say(MessageType.welcome, ...new TextEncoder().encode(JSON.stringify(welcome)));
  }

  say(...message: number[]): void {
    this.onmessage?.({ data: Uint8Array.of(0, ...frame(Uint8Array.from(message))).buffer });
  }

  close(): void {
    this.readyState = 3;
    this.onclose?.();
  }
}

function network(t: TestContext): Network {
  [Socket.all, Socket.down] = [[], false];
  Object.assign(globalThis, { WebSocket: Socket });
  return new Network(t);
}

async function join(t: TestContext, net: Network, ms: number, options: Partial<Options> = {}): Promise<Client> {
  const [client] = await Promise.all([connect({ server, guest: "ada", ...options }), net.pass(ms)]);
  t.after(client.close.bind(client));
  return client;
}

test("no WebSocket is opened where UDP works", async (t) => {
  const net = network(t);
  const client = await join(t, net, 3000);
  assert.deepEqual([client.transport, Socket.all], ["webtransport", []]);
});

test("a network that drops UDP costs one wait, and none at a reconnection", async (t) => {
  const net = network(t);
  net.down.add("a:1");
  net.failAfterMs = 60_000;
  const client = await join(t, net, 1600);
  assert.deepEqual([client.transport, Socket.all[0]?.url, net.last.open], ["websocket", "wss://a:1/play", false]);
  Socket.all[0]?.close();
  await net.pass(2100);
  assert.deepEqual([client.stats.reconnects, Socket.all.length, net.peers.length], [1, 2, 1]);
});

test("a slow WebTransport is waited for where TCP is refused", async (t) => {
  const net = network(t);
  Socket.down = true;
  t.mock.method(net, "handshake", () => new Promise((resolve) => setTimeout(resolve, 3000)));
  assert.equal((await join(t, net, 3100)).transport, "webtransport");
  t.mock.method(net, "handshake", () => Promise.reject(new Error("refused")));
  await assert.rejects(connect({ server, guest: "ada" }), { code: "unreachable" });
});

test("only loopback is dialled without TLS, and a proxy where there is one", async (t) => {
  const net = network(t);
  const proxied = { address: "a:1", websocket_url: "wss://proxy/a" };
  for (const at of [{ address: "127.0.0.1:1" }, { address: "127.0.0.1.example:1" }, proxied])
    await join(t, net, 0, { server: at, transport: "websocket" });
  assert.deepEqual(
    Socket.all.map(({ url }) => url),
    ["ws://127.0.0.1:1/play", "wss://127.0.0.1.example:1/play", "wss://proxy/a"],
  );
});

test("the reason for a close is not lost to the socket's end behind it", async (t) => {
  const client = await join(t, network(t), 0, { transport: "websocket" });
  Socket.all[0]?.say(MessageType.close, 13);
  Socket.all[0]?.close();
  assert.equal((await client.closed).code, "kicked");
});
