import { fromHex } from "./codec.js";
import { browserDelayMs, countFailedHandshake } from "./dials.js";
import { ConnectionError, closedByServer, messageOf } from "./errors.js";
import type { Sink } from "./outbox.js";
import { Frames, type Hello, MessageType, type Server, frame, helloMessage, readQueued } from "./wire.js";

/** The server allows as long for a login. The welcome may take longer, while it keeps coming. */
const LOGIN_MS = 10_000;
/** The longest time between two messages about the queue. */
const QUEUE_MS = 2000;
/** Few, since a late datagram is worth less than the next, which makes up for it. */
const MAX_WAITING_DATAGRAMS = 16;

/** The parts of WebTransport that only some browsers have. */
interface Optional {
  getStats?(): Promise<{ smoothedRtt?: number }>;
  datagrams: { createWritable?(): WritableStream };
}

/** Counts payload bytes, without QUIC's share. */
export interface Traffic {
  received: number;
  sent: number;
}

function newTransport({ address, browser_sha256: hashes }: Server): WebTransport {
  if (typeof WebTransport === "undefined") {
    const insecure = typeof isSecureContext !== "undefined" && !isSecureContext;
    throw new ConnectionError(
      "unsupported",
      insecure
        ? "browsers offer WebTransport only to secure pages: open this one over https, or on localhost"
        : "this browser has no WebTransport: use a current Chrome, Edge or Firefox",
    );
  }
  if (!/^(\[[0-9a-f:.]+\]|[^\s/:@?#]+):\d+$/i.test(address)) {
    throw new TypeError(`the server's address must be HOST:PORT, not "${address}"`);
  }
  const pins = (hashes ?? []).map((hash) => {
    if (!/^[0-9a-f]{64}$/i.test(hash)) throw new TypeError("a certificate's hash must be 64 hexadecimal digits");
    return { algorithm: "sha-256", value: fromHex(hash) };
  });
  return new WebTransport(`https://${address}/play`, pins.length > 0 ? { serverCertificateHashes: pins } : {});
}

/** One WebTransport session, as messages and datagrams. */
export class Connection implements Sink {
  /** Why it has ended, once it has. */
  error: ConnectionError | undefined;
  private heardAt = performance.now();
  /** Counts the welcomes after the first. */
  private era = 0;
  private readonly transport: WebTransport & Optional;
  private readonly ended: Promise<never>;
  private onEnd: ((error: ConnectionError) => void) | undefined;

  private stream: { reader: ReadableStreamDefaultReader<Uint8Array>; writer: WritableStreamDefaultWriter } | undefined;
  private datagrams: WritableStreamDefaultWriter | undefined;
  private readonly frames = new Frames();
  private unread: Uint8Array[] = [];
  private unsentDatagrams = 0;

  constructor(
    readonly server: Server,
    private readonly traffic: Traffic,
  ) {
    this.transport = newTransport(server);
    this.ended = new Promise((_, reject) => (this.onEnd = reject));
    this.ended.catch(() => undefined);
    this.transport.closed.then(({ closeCode = 0, reason = "" }) => {
      // A close that says nothing is not the server's "logged_out", which has a reason.
      if (closeCode === 0 && reason === "") this.broke("the session was closed");
      else this.close(closedByServer(closeCode, reason));
    }, this.broke);
  }

  /** How long nothing has arrived. */
  get silentMs(): number {
    return performance.now() - this.heardAt;
  }

  /** Waits until the server has answered. The time that the browser holds the dial back is not the server's. */
  async open(timeoutMs: number): Promise<void> {
    await this.within(timeoutMs + browserDelayMs(), async () => {
      await this.transport.ready;
      const { readable, writable } = await this.transport.createBidirectionalStream();
      const { datagrams } = this.transport;
      // By default a browser holds as few as one each way, which is too few for a busy page.
      for (const way of ["incoming", "outgoing"]) {
        const limit = `${way}MaxBufferedDatagrams` in datagrams ? "MaxBufferedDatagrams" : "HighWaterMark";
        Object.assign(datagrams, { [way + limit]: MAX_WAITING_DATAGRAMS });
      }
      this.datagrams = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();
      this.stream = { reader: (readable as ReadableStream<Uint8Array>).getReader(), writer: writable.getWriter() };
    });
  }

  /** Says hello, and returns the answer. With `queued` it waits for its turn at a server that is full. */
  async login(hello: Hello, queued?: (place: number, length: number) => void): Promise<Uint8Array> {
    this.message(helloMessage(queued ? { ...hello, capabilities: [...(hello.capabilities ?? []), "queue"] } : hello));
    for (let allowedMs = LOGIN_MS; ; allowedMs = LOGIN_MS + QUEUE_MS) {
      const message = await this.within(allowedMs, () => this.nextMessage());
      if (!queued || message[0] !== MessageType.queue) return message;
      const { place, length } = readQueued(message);
      queued(place, length);
    }
  }

  /** Passes on all that arrives, and returns why that has ended. A callback that throws ends it. */
  async serve(onMessage: (data: Uint8Array) => void, onDatagram: (data: Uint8Array) => void): Promise<ConnectionError> {
    const datagrams = (this.transport.datagrams.readable as ReadableStream<Uint8Array>).getReader();
    const pump = async (next: () => Promise<Uint8Array>, receive: (data: Uint8Array) => void): Promise<void> => {
      for (let data = await next(); !this.error; data = await next()) {
        try {
          receive(data);
        } catch (cause) {
          this.close(new ConnectionError("protocol", `the server broke the protocol: ${messageOf(cause)}`, { cause }));
        }
      }
    };
    const ofThisEra = (datagram: Uint8Array): void => {
      const first = datagram[0] ?? 0;
      datagram[0] = first & 15;
      if (first >> 4 === this.era) onDatagram(datagram);
    };
    pump(() => this.nextMessage(), onMessage).catch(this.broke);
    // The stream alone says why a connection ends, and must get to its last message.
    pump(() => this.read(datagrams), ofThisEra).catch(() => undefined);
    return this.ended.catch((error: unknown) => error as ConnectionError);
  }

  /** Answers a welcome after the first. */
  beginEra(): void {
    this.era = (this.era + 1) & 15;
    this.message(Uint8Array.of(MessageType.ready));
  }

  message(data: Uint8Array): void {
    this.write(frame(data));
  }

  /** Sends empty frames, enough of which make a restarted server reset the connection. */
  pad(): void {
    this.write(new Uint8Array(48));
  }

  datagram(data: Uint8Array): void {
    if (this.error || !this.datagrams || this.unsentDatagrams >= MAX_WAITING_DATAGRAMS) return;
    data[0] = (data[0] ?? 0) | (this.era << 4);
    this.traffic.sent += data.length;
    this.unsentDatagrams++;
    const done = (): number => this.unsentDatagrams--;
    this.datagrams.write(data).then(done, done);
  }

  /** QUIC's own measure, which not every browser gives away. */
  async roundTripMs(): Promise<number | undefined> {
    return (await this.transport.getStats?.().catch(() => undefined))?.smoothedRtt;
  }

  close(error: ConnectionError): void {
    if (this.error) return;
    this.error = error;
    if (!this.stream) countFailedHandshake();
    this.onEnd?.(error);
    try {
      this.transport.close();
    } catch {
      // Some browsers refuse to close a session that is still connecting.
    }
  }

  private readonly broke = (cause: unknown): void => {
    const { address } = this.server;
    // Browsers do not tell a page which of these it was.
    const causes = "it is down, UDP is blocked, its certificate has changed, or it does not allow this page's origin";
    this.close(
      this.stream
        ? new ConnectionError("lost", `the connection to ${address} was lost: ${messageOf(cause)}`, { cause })
        : new ConnectionError("unreachable", `cannot reach the server at ${address}: ${causes}`, { cause }),
    );
  };

  /** Runs a task, and if that fails or is late with no message arriving, ends the connection and throws the reason. */
  private async within<T>(timeoutMs: number, task: () => Promise<T>): Promise<T> {
    const check = (): void => {
      if (!this.frames.midway || this.silentMs >= timeoutMs) this.broke("it did not answer in time");
      else timer = setTimeout(check, timeoutMs - this.silentMs);
    };
    let timer = setTimeout(check, timeoutMs);
    try {
      return await Promise.race([this.ended, task()]);
    } catch (cause) {
      this.broke(cause);
      return await this.ended;
    } finally {
      clearTimeout(timer);
    }
  }

  private write(bytes: Uint8Array): void {
    if (this.error || !this.stream) return;
    this.traffic.sent += bytes.length;
    // The reader learns why it has failed.
    this.stream.writer.write(bytes).catch(() => undefined);
  }

  private async read(reader: ReadableStreamDefaultReader<Uint8Array> | undefined): Promise<Uint8Array> {
    const chunk = (await reader?.read())?.value;
    if (!chunk) throw new Error("the server has ended the stream");
    this.heardAt = performance.now();
    this.traffic.received += chunk.length;
    return chunk;
  }

  private async nextMessage(): Promise<Uint8Array> {
    for (;;) {
      const message = this.unread.shift();
      if (!message) {
        this.unread = this.frames.push(await this.read(this.stream?.reader));
      } else if (message[0] === MessageType.close) {
        this.close(closedByServer(message[1] ?? -1, new TextDecoder().decode(message.subarray(2))));
        return this.ended;
      } else {
        return message;
      }
    }
  }
}
