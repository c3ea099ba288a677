import type { Transport } from "./channel.js";
import { ConnectionError } from "./errors.js";
import { watchFields } from "./misspelling.js";
import { Pacer } from "./pacer.js";
import { ReliableQueue, type Undelivered } from "./reliable.js";
import { LiveReplica } from "./replica.js";
import { type Login, Session, type State } from "./session.js";
import type { AnyGame, Game, Input, Replica, Stats, ViewHandlers } from "./types.js";
import { decodeText } from "./values.js";
import { MessageType, type Welcome } from "./wire.js";

/** Is told what happens to a client. What a handler throws is reported as uncaught, and harms nothing else. */
export interface Handlers<G extends Game = AnyGame> extends ViewHandlers<G> {
  /**
   * Brings a new, empty replica: at login, after a reconnection or a move, and when the world has been recovered.
   * Set up prediction here. The token gets this session back after a reload, once; keep it secret.
   */
  welcome?(replica: Replica<G>, resumeToken: string): void;
  /** Follows `welcome` when the player is in another space than before: load its scene here. */
  space?(replica: Replica<G>): void;
  /**
   * The moment to send a per-tick input. It comes once for each of the server's ticks, as late as still gets the
   * input there in time. So read the controls here.
   */
  tick?(replica: Replica<G>): void;
  /** Comes when the state changes, with the reason unless it is "connected". */
  state?(state: State, error?: ConnectionError): void;
  /** Gets each reliable input that the client gives up on. Only one that is "in_doubt" may have run. */
  undelivered?(input: Input<G>, why: Undelivered): void;
  /**
   * Gets a mistake of the program's own, once: a misspelt field, an input that the server has dropped, one sent to a
   * replica that has been replaced or, without `undelivered`, one that a new build has refused. By default mistakes go
   * to `console.error`.
   */
  mistake?(message: string): void;
}

export interface Options<G extends Game = AnyGame> extends Login {
  readonly handlers?: Handlers<G>;
}

/** The counts of the current replica, and measures of the last second. */
export interface ClientStats extends Stats {
  /** Undefined over WebSocket, and where a browser hides it. `inputLatencyMs` is then the nearest thing. */
  roundTripMs: number | undefined;
  /** Payload, without QUIC's share. */
  bytesInPerSecond: number;
  bytesOutPerSecond: number;
  reconnects: number;
  /** Changes to the avatar's node, which no handler hears of. */
  transfers: number;
}

/** A player's connection to a world, which mends itself. */
export interface Client<G extends Game = AnyGame> {
  /** Each welcome replaces it. */
  readonly replica: Replica<G>;
  readonly state: State;
  /** What carries the newest connection. */
  readonly transport: Transport | undefined;
  readonly stats: ClientStats;
  /** Resolves with the reason once the client has ended for good. */
  readonly closed: Promise<ConnectionError>;
  /** Takes the avatar out of the world and waits until the server has saved it. Rejects if that is not sure. */
  logout(): Promise<void>;
  /** Drops the connection. The avatar stays in the world for the server's grace period. */
  close(): void;
}

/** Logs in. It rejects with a ConnectionError if the server cannot be reached or refuses. */
export async function connect<G extends Game = AnyGame>(options: Options<G>): Promise<Client<G>> {
  const client = new LiveClient(options);
  await client.start();
  return client;
}

const METER_MS = 1000;

class LiveClient<G extends Game> implements Client<G> {
  /** start sets it before anybody else can look. */
  replica!: LiveReplica<G>;
  readonly closed: Promise<ConnectionError>;

  private readonly handlers: Handlers<G>;
  private readonly session: Session;
  private readonly reliable = new ReliableQueue((input, why, message) => {
    if (this.handlers.undelivered) isolate(() => this.handlers.undelivered?.(input as Input<G>, why));
    else if (why === "changed") this.report(message); // no other handler tells of it
  });
  private readonly reported = new Set<string>();
  private pacer: Pacer | undefined;
  private meter: ReturnType<typeof setInterval> | undefined;
  private rates = { bytesInPerSecond: 0, bytesOutPerSecond: 0 };
  private roundTripMs: number | undefined;

  constructor(options: Options<G>) {
    this.handlers = options.handlers ?? {};
    let onClosed: (error: ConnectionError) => void;
    this.closed = new Promise((resolve) => (onClosed = resolve));
    this.session = new Session(options, {
      welcome: (welcome, restart) => {
        this.begin(welcome, restart);
      },
      message: (data) => {
        if (data[0] === MessageType.refused)
          this.report(`the server has dropped an input: ${decodeText(data.subarray(1))}`);
        else if (this.replica.receiveMessage(data, performance.now())) this.afterSnapshot();
        // The inputs that are sent again go before a logout that is.
        if (data[0] === MessageType.switch) this.flush();
      },
      datagram: (data) => {
        if (this.replica.receiveDatagram(data, performance.now())) this.afterSnapshot();
      },
      state: (state, error) => {
        if (state === "closed" && error) {
          this.pacer?.stop();
          clearInterval(this.meter);
          this.reliable.end();
          onClosed(error);
        }
        isolate(() => this.handlers.state?.(state, error));
      },
    });
  }

  get state(): State {
    return this.session.state;
  }

  get transport(): Transport | undefined {
    return this.session.connection?.transport;
  }

  get stats(): ClientStats {
    const { reconnects, transfers } = this.session;
    return { ...this.replica.stats, ...this.rates, roundTripMs: this.roundTripMs, reconnects, transfers };
  }

  async start(): Promise<void> {
    await this.session.start();
    let last = { ...this.session.traffic, at: performance.now() };
    if (this.state === "closed") return;
    this.meter = setInterval(() => {
      const now = { ...this.session.traffic, at: performance.now() };
      const rate = (key: "received" | "sent"): number => ((now[key] - last[key]) * 1000) / (now.at - last.at);
      this.rates = { bytesInPerSecond: rate("received"), bytesOutPerSecond: rate("sent") };
      last = now;
      void this.session.connection?.roundTripMs().then((ms) => (this.roundTripMs = ms));
    }, METER_MS);
  }

  async logout(): Promise<void> {
    this.flush();
    this.session.logout();
    const reason = await this.closed;
    if (reason.code !== "logged_out") throw reason;
  }

  close(): void {
    this.session.end(new ConnectionError("closed", "the client has closed"));
  }

  private begin(welcome: Welcome, restart: boolean): void {
    const { handlers } = this;
    const last = this.pacer && this.replica;
    if (this.pacer) {
      this.pacer.stop();
      this.replica.clear(restart);
      this.replica.onSend = (reliable) => {
        if (reliable) queueMicrotask(this.flush);
        else this.report("an input was sent to a replica that a welcome has replaced: use the newest, client.replica");
      };
    }
    watchFields(welcome.world, this.report);
    const call = (handler: () => void): void => {
      if (this.state !== "closed") isolate(handler);
    };
    const guard =
      <A extends unknown[]>(handler: (...args: A) => void) =>
      (...args: A): void => {
        call(() => {
          handler(...args);
        });
      };
    const guarded: ViewHandlers<G> = {
      enter: guard((entity) => handlers.enter?.(entity)),
      leave: guard((entity, reason) => handlers.leave?.(entity, reason)),
      change: guard((entity, before) => handlers.change?.(entity, before)),
      field: guard((entity, change) => handlers.field?.(entity, change)),
      item: guard((entity, change) => handlers.item?.(entity, change)),
      global: guard((change) => handlers.global?.(change)),
      notice: guard((notice) => handlers.notice?.(notice)),
      relay: guard((from, data) => handlers.relay?.(from, data)),
      snapshot: guard(() => handlers.snapshot?.()),
      viewError: guard((message) => handlers.viewError?.(message)),
    };
    const replica = new LiveReplica<G>(welcome, guarded, this.reliable);
    // What is sent in one turn of the event loop goes out together.
    replica.onSend = () => {
      queueMicrotask(this.flush);
    };
    this.replica = replica;
    this.pacer = new Pacer(replica, () => {
      call(() => handlers.tick?.(replica));
      this.flush(); // the server takes two new inputs in a datagram for loss
    });
    this.reliable.begin(welcome, restart);
    queueMicrotask(this.flush);
    call(() => handlers.welcome?.(replica, welcome.resume_token));
    if (last && (last.space !== replica.space || last.instance !== replica.instance))
      call(() => handlers.space?.(replica));
  }

  private afterSnapshot(): void {
    if (this.replica.self && this.state !== "closed") this.pacer?.run();
    this.flush();
  }

  private readonly flush = (): void => {
    const { connection } = this.session;
    if (connection && !connection.error) this.replica.flush(performance.now(), connection);
  };

  private readonly report = (message: string): void => {
    if (this.reported.has(message)) return;
    this.reported.add(message);
    if (this.handlers.mistake) isolate(() => this.handlers.mistake?.(message));
    else console.error(`worldmesh: ${message}`);
  };
}

/** A handler that threw in the middle of a snapshot would leave the rest of it acknowledged but not applied. */
function isolate(handler: () => void): void {
  try {
    handler();
  } catch (error) {
    reportError(error);
  }
}
