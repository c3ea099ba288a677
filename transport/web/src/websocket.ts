import type { Channel } from "./channel.js";
import type { Server } from "./wire.js";

/** A message's first byte says what the rest is. */
const [STREAM, DATAGRAM] = [0, 1];
/** The stream goes to the socket in such pieces, and only while less waits there, so that datagrams get between them. */
const CHUNK_BYTES = 8192;
const RETRY_MS = 20;
/** A datagram behind so much would be late. */
const CONGESTED_BYTES = 4 * CHUNK_BYTES;
/** More than the server sends without an acknowledgement. Only those that overtake the welcome wait at all. */
const MAX_UNREAD_DATAGRAMS = 32;

/** A browser cannot pin a WebSocket's certificate. Loopback needs none. */
function urlOf({ address, websocket_url: url }: Server): string {
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\]):\d+$/i.test(address);
  return url ?? `${isLoopback ? "ws" : "wss"}://${address}/play`;
}

/** Takes what comes when it comes, for one reader. */
class Queue {
  private readonly items: (Uint8Array | undefined)[] = [];
  private wake: (() => void) | undefined;

  constructor(private readonly limit = Infinity) {}

  push(item: Uint8Array | undefined): void {
    if (this.items.push(item) > this.limit) this.items.shift();
    this.wake?.();
  }

  async shift(): Promise<Uint8Array | undefined> {
    while (this.items.length === 0) await new Promise<void>((resolve) => (this.wake = resolve));
    return this.items.shift();
  }
}

/** One WebSocket. */
export class WebSocketChannel implements Channel {
  readonly transport = "websocket";
  readonly opened: Promise<void>;

  private readonly socket: WebSocket;
  private readonly stream = new Queue();
  private readonly datagrams = new Queue(MAX_UNREAD_DATAGRAMS);
  private readonly unsent: Uint8Array[] = [];
  private retry: ReturnType<typeof setTimeout> | undefined;

  constructor(server: Server) {
    const socket = (this.socket = new WebSocket(urlOf(server), "worldmesh"));
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => {
      const message = new Uint8Array(data as ArrayBuffer);
      if (message[0] === STREAM) this.stream.push(message.subarray(1));
      else if (message[0] === DATAGRAM) this.datagrams.push(message.subarray(1));
    };
    this.opened = new Promise((resolve, reject) => {
      socket.onopen = () => {
        resolve();
      };
      socket.onclose = socket.onerror = () => {
        reject(new Error("the WebSocket did not open"));
        this.stream.push(undefined);
        this.datagrams.push(undefined);
      };
    });
  }

  read(): Promise<Uint8Array | undefined> {
    return this.stream.shift();
  }

  readDatagram(): Promise<Uint8Array | undefined> {
    return this.datagrams.shift();
  }

  write(bytes: Uint8Array): void {
    for (let at = 0; at < bytes.length; at += CHUNK_BYTES) this.unsent.push(bytes.subarray(at, at + CHUNK_BYTES));
    this.flush();
  }

  sendDatagram(data: Uint8Array): boolean {
    if (!this.isOpen || this.socket.bufferedAmount > CONGESTED_BYTES) return false;
    this.send(DATAGRAM, data);
    // A hidden page's timers are slow.
    this.flush();
    return true;
  }

  close(): void {
    clearTimeout(this.retry);
    this.socket.close();
  }

  private get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN;
  }

  private readonly flush = (): void => {
    clearTimeout(this.retry);
    if (!this.isOpen) return;
    for (let next; this.socket.bufferedAmount < CHUNK_BYTES && (next = this.unsent.shift()); ) this.send(STREAM, next);
    if (this.unsent.length > 0) this.retry = setTimeout(this.flush, RETRY_MS);
  };

  private send(type: number, data: Uint8Array): void {
    const message = new Uint8Array(1 + data.length);
    message[0] = type;
    message.set(data, 1);
    this.socket.send(message);
  }
}
