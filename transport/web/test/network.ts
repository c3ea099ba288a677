// A network of scripted nodes in fake time, in the place of the browser's WebTransport.
import type { TestContext } from "node:test";
import { Writer } from "../src/codec.js";
import { Frames, MessageType, frame } from "../src/wire.js";
import { Random } from "./random.js";
import { welcome } from "./vectors.js";

function pipe(): { readable: ReadableStream<Uint8Array>; put: (data: Uint8Array) => void } {
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  const writer = writable.getWriter();
  return { readable, put: (data) => void writer.write(data) };
}

/** One session, as its node sees it. */
export class Peer {
  readonly messages: Uint8Array[] = [];
  readonly sent: Uint8Array[] = [];
  hello: object | undefined;
  /** While set, the node sends no heartbeat. */
  silent = false;
  open = true;
  private readonly stream = pipe();
  private readonly incoming = pipe();
  /** Puts bytes on the stream. */
  readonly write = this.stream.put;

  // What the client uses.
  readonly ready: Promise<void>;
  readonly closed = new Promise<never>(() => undefined);
  readonly datagrams = {
    readable: this.incoming.readable,
    writable: new WritableStream<Uint8Array>({ write: (data) => void this.sent.push(data) }),
  };

  constructor(
    readonly address: string,
    readonly pins: number,
    private readonly network: Network,
  ) {
    this.ready = network.handshake(address);
  }

  createBidirectionalStream(): Promise<object> {
    const frames = new Frames();
    const write = (chunk: Uint8Array): void => {
      for (const message of frames.push(chunk)) {
        if (message[0] !== MessageType.hello) this.messages.push(message);
        else
          this.network.answer(this, (this.hello = JSON.parse(new TextDecoder().decode(message.subarray(1))) as object));
      }
    };
    return Promise.resolve({ readable: this.stream.readable, writable: new WritableStream({ write }) });
  }

  close(): void {
    this.open = false;
  }

  say(type: number, text: string, prefix: number[] = []): void {
    this.stream.put(
      frame(
        new Writer()
          .raw(Uint8Array.of(type, ...prefix))
          .raw(new TextEncoder().encode(text))
          .finish(),
      ),
    );
  }

  welcome(token: string): void {
    this.say(MessageType.welcome, JSON.stringify({ ...welcome, resume_token: token }));
  }

  refuse(code: number): void {
    this.say(MessageType.close, `reason ${code}`, [code]);
  }

  datagram(data: Uint8Array): void {
    this.incoming.put(data);
  }

  beat(): void {
    if (this.open && this.hello && !this.silent) this.stream.put(Uint8Array.of(0));
  }
}

// Later versions of Node.js have a real one, which a client would fall back to.
Reflect.deleteProperty(globalThis, "WebSocket");

/** Each network starts long after the one before, so that the client has forgotten its failures. */
let epoch = 0;

export class Network {
  readonly peers: Peer[] = [];
  readonly down = new Set<string>();
  /** What handlers have thrown. */
  readonly uncaught: unknown[] = [];
  /** Set it to hold dials back as Chromium does, times this factor, which Chromium draws from 0.5 to 1.5. */
  throttle = 0;
  /** How long a dial waits for a node that is down. It is 0 where the machine is up and says so. */
  failAfterMs = 0;
  private failures: number[] = [];
  private queue = Promise.resolve();
  private now = (epoch += 3_600_000);

  /** By default each of two nodes welcomes anyone, with the token "token N", and names the other. */
  answer: (peer: Peer, hello: object) => void = (peer) => {
    peer.welcome(`token ${this.peers.indexOf(peer)}`);
    const others = ["a:1", "b:1"].filter((address) => address !== peer.address).map((address) => ({ address }));
    const self = { address: "inside:1", browser_sha256: ["11".repeat(32), "22".repeat(32)] };
    peer.say(MessageType.nodes, JSON.stringify({ self, others, patience_ms: 2000 }));
  };

  /** The seed decides the client's jitter. */
  constructor(
    private readonly t: TestContext,
    seed = 1,
  ) {
    const random = new Random(seed);
    t.mock.method(Math, "random", () => random.below(1_000_000) / 1_000_000);
    t.mock.timers.enable({ apis: ["setTimeout", "setInterval"] });
    t.mock.method(performance, "now", () => this.now);
    const dial = (url: string, options: WebTransportOptions): Peer => {
      this.peers.push(new Peer(new URL(url).host, options.serverCertificateHashes?.length ?? 0, this));
      return this.last;
    };
    Object.assign(globalThis, {
      WebTransport: new Proxy(Object, { construct: (_, args: [string, WebTransportOptions]) => dial(...args) }),
      reportError: (error: unknown) => this.uncaught.push(error),
    });
    t.after(() => Reflect.deleteProperty(globalThis, "WebTransport"));
  }

  /** Dials take turns, and one that the page has given up keeps its turn. */
  async handshake(address: string): Promise<void> {
    const sleep = (ms: number): Promise<void> | undefined =>
      ms > 0 ? new Promise((resolve) => setTimeout(resolve, ms)) : undefined;
    await (this.queue = this.queue.then(() => {
      this.failures = this.failures.filter((at) => this.now - at < 300_000);
      const n = this.failures.length;
      return sleep(n === 0 ? 0 : this.throttle * Math.min(10 * 2 ** (n - 1), 60_000));
    }));
    if (!this.down.has(address)) return;
    await sleep(this.failAfterMs);
    this.failures.push(this.now);
    throw new Error("refused");
  }

  get last(): Peer {
    const peer = this.peers.at(-1);
    if (!peer) throw new Error("nobody has dialled");
    return peer;
  }

  /** Every hello so far, as "ADDRESS KEY=VALUE". */
  get hellos(): string[] {
    return this.peers.flatMap(({ address, hello }) =>
      hello ? [`${address} ${Object.entries(hello)[1]?.join("=") ?? ""}`] : [],
    );
  }

  async pass(ms: number): Promise<void> {
    for (const end = this.now + ms; ;) {
      await new Promise(setImmediate);
      if (this.now >= end) return;
      this.now += 10;
      this.t.mock.timers.tick(10);
      if (this.now % 200 === 0) for (const peer of this.peers) peer.beat();
    }
  }
}
