import type { Channel, Transport } from "./channel.js";
import { browserDelayMs, countFailedHandshake } from "./dials.js";
import { ConnectionError, closedByServer, messageOf } from "./errors.js";
import { Dial, type Preference } from "./fallback.js";
import type { Sink } from "./outbox.js";
import { DatagramType, Frames, type Hello, MessageType, type Server, frame, helloMessage, readQueued } from "./wire.js";

/** The server allows as long for a login. The welcome may take longer, while it keeps coming. */
const LOGIN_MS = 10_000;
/** The longest time between two messages about the queue. */
const QUEUE_MS = 2000;

/** Counts payload bytes, without QUIC's share. */
export interface Traffic {
  received: number;
  sent: number;
}

/** One connection to a node, as messages and datagrams. */
export class Connection implements Sink {
  /** Why it has ended, once it has. */
  error: ConnectionError | undefined;
  /** That of a transfer. It keeps this one's era, and repeats its inputs. */
  second: Connection | undefined;
  private heardAt = performance.now();
  /** Counts the welcomes after the first. */
  private era = 0;
  private readonly dial: Dial;
  private readonly ended: Promise<never>;
  private onEnd: ((error: ConnectionError) => void) | undefined;

  /** Set once the server has answered. */
  private channel: Channel | undefined;
  private readonly frames = new Frames();
  private unread: Uint8Array[] = [];

  constructor(
    readonly server: Server,
    private readonly traffic: Traffic,
    preference: Preference,
  ) {
    this.dial = new Dial(server, preference);
    this.ended = new Promise((_, reject) => (this.onEnd = reject));
    this.ended.catch(() => undefined);
  }

  get transport(): Transport | undefined {
    return this.channel?.transport;
  }

  /** How long nothing has arrived. */
  get silentMs(): number {
    return performance.now() - this.heardAt;
  }

  /** Waits until the server has answered. The time that the browser holds the dial back is not the server's. */
  async open(timeoutMs: number): Promise<void> {
    await this.within(timeoutMs + browserDelayMs(), async () => {
      const channel = await this.dial.channel;
      if (this.error) channel.close();
      this.channel = channel;
      channel.ended?.then(this.close.bind(this), this.broke);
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

  /** Passes on the stream's messages, and returns why they have ended. A callback that throws ends the connection. */
  async serveMessages(onMessage: (data: Uint8Array) => void): Promise<ConnectionError> {
    this.heardAt = performance.now();
    this.pump(() => this.nextMessage(), onMessage).catch(this.broke);
    return this.ended.catch((error: unknown) => error as ConnectionError);
  }

  serveDatagrams(onDatagram: (data: Uint8Array) => void): void {
    const ofThisEra = (datagram: Uint8Array): void => {
      const first = datagram[0] ?? 0;
      datagram[0] = first & 15;
      if (first >> 4 === this.era) onDatagram(datagram);
    };
    // The stream alone says why a connection ends, and must get to its last message.
    this.pump(() => this.count(this.channel?.readDatagram()), ofThisEra).catch(() => undefined);
  }

  share(second: Connection | undefined): void {
    this.second = second;
    if (second) second.era = this.era;
  }

  /** Answers a welcome after the first. */
  beginEra(): void {
    this.era = (this.era + 1) & 15;
    this.share(this.second);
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
    if (this.error) return;
    if (data[0] !== DatagramType.relay) this.second?.datagram(data.slice());
    data[0] = (data[0] ?? 0) | (this.era << 4);
    if (this.channel?.sendDatagram(data)) this.traffic.sent += data.length;
  }

  async roundTripMs(): Promise<number | undefined> {
    return this.channel?.roundTripMs?.();
  }

  close(error: ConnectionError): void {
    if (this.error) return;
    this.error = error;
    if (!this.channel) countFailedHandshake();
    this.onEnd?.(error);
    this.dial.cancel();
    this.channel?.close();
  }

  private readonly broke = (cause: unknown): void => {
    const { address } = this.server;
    // Browsers do not tell a page which of these it was.
    const causes = "it is down or blocked, its certificate is not trusted, or it does not allow this page's origin";
    this.close(
      this.channel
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

  private async pump(next: () => Promise<Uint8Array>, receive: (data: Uint8Array) => void): Promise<void> {
    for (let data = await next(); !this.error; data = await next()) {
      try {
        receive(data);
      } catch (cause) {
        this.close(new ConnectionError("protocol", `the server broke the protocol: ${messageOf(cause)}`, { cause }));
      }
    }
  }

  private write(bytes: Uint8Array): void {
    if (this.error || !this.channel) return;
    this.traffic.sent += bytes.length;
    this.channel.write(bytes);
  }

  private async count(next: Promise<Uint8Array | undefined> | undefined): Promise<Uint8Array> {
    const chunk = await next;
    if (!chunk) throw new Error("the server has ended the stream");
    this.heardAt = performance.now();
    this.traffic.received += chunk.length;
    return chunk;
  }

  private async nextMessage(): Promise<Uint8Array> {
    for (;;) {
      const message = this.unread.shift();
      if (!message) {
        this.unread = this.frames.push(await this.count(this.channel?.read()));
      } else if (message[0] === MessageType.close) {
        this.close(closedByServer(message[1] ?? -1, new TextDecoder().decode(message.subarray(2))));
        return this.ended;
      } else {
        return message;
      }
    }
  }
}
