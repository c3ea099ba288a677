import { type Bindings, checkBindings } from "./bindings.js";
import type { Transport } from "./channel.js";
import { Connection, type Traffic } from "./connection.js";
import { DialSchedule, awaitRestart } from "./dials.js";
import { ConnectionError, messageOf } from "./errors.js";
import { Preference } from "./fallback.js";
import { Transfer } from "./transfer.js";
import {
  type Credentials,
  MessageType,
  type Nodes,
  type Server,
  type Welcome,
  readInvitation,
  readNodes,
  readWelcome,
} from "./wire.js";

/** A living node is never quiet for this long, and after the second it is worth dialling again. */
const DOUBT_MS = 1000;
const REDIAL_MS = 5000;
const WATCH_MS = 250;
const FIRST_DIAL_MS = 10_000;
const DIAL_MS = 4000;
/** The wait between rounds doubles up to this. A cluster refuses logins while it recovers, so it adds to an outage. */
const LONGEST_WAIT_MS = 2000;
/** How soon after its login a connection must end to count as a failed attempt. */
const SHORT_LIVED_MS = 1000;

/** A value, or a function that is asked for it whenever it is needed, so that it is never out of date. */
export type Fresh<T> = T | (() => T | Promise<T>);

/** Where to connect, and as whom. Give at least one of token, guest and resume. */
export interface Login {
  /**
   * A function is also asked every second or two during an outage. If it throws while the server is down, the client
   * dials as soon as it answers again. Otherwise it must guess, and browsers allow few guesses.
   */
  readonly server: Fresh<Server>;
  /** From the game's login service. */
  readonly token?: Fresh<string> | undefined;
  /** A name, for a server that admits guests. */
  readonly guest?: string | undefined;
  /** The resume token of an earlier session. If that is over, token or guest logs in afresh. */
  readonly resume?: string | undefined;
  /** Uses only this one. By default WebSocket is tried if WebTransport is missing, fails, or is silent for 1.5 s. */
  readonly transport?: Transport | undefined;
  /** How long to keep trying after a connection is lost. The default is two minutes, and 0 never tries. */
  readonly reconnectMs?: number | undefined;
  /**
   * Makes the client wait when the server is full, where it would otherwise be refused. It is told the place every
   * second or two: 1 is next. If it throws, the client leaves the queue, and `connect` rejects with that.
   */
  readonly queued?: ((place: number, length: number) => void) | undefined;
  /** The `connect` of generated bindings sets this. A server that does not fit ends the client with "mismatch". */
  readonly bindings?: Bindings | undefined;
}

/** While "reconnecting" the last view stays, and per-tick inputs are lost. */
export type State = "connected" | "reconnecting" | "closed";

export interface Listener {
  /** `restart` is set if the connection is the same: the world has been recovered, or the player has moved. */
  welcome(welcome: Welcome, restart: boolean): void;
  message(data: Uint8Array): void;
  datagram(data: Uint8Array): void;
  state(state: State, error?: ConnectionError): void;
}

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));
const current = <T extends Server | string>(fresh: Fresh<T>): T | Promise<T> =>
  typeof fresh === "function" ? fresh() : fresh;

/** Keeps a player logged in, over as many connections as it takes. */
export class Session {
  connection: Connection | undefined;
  state: State = "connected";
  resumeToken: string | undefined;
  reconnects = 0;
  transfers = 0;
  readonly traffic: Traffic = { received: 0, sent: 0 };

  private readonly preference: Preference;
  private nodes: Nodes = {};
  private welcome: Welcome | undefined;
  /** The last welcome into each space. A server describes a space only once on a connection. */
  private readonly welcomes = new Map<string | undefined, Welcome>();
  /** The connection that is being made. */
  private candidate: Connection | undefined;
  private transfer: Transfer | undefined;
  /** Set once a hello has gone out that may have displaced the connection. */
  private displacing = false;
  private recovering = false;
  private leaving = false;
  private joinedAt = 0;
  private watchdog: ReturnType<typeof setInterval> | undefined;

  constructor(
    private readonly login: Login,
    private readonly listener: Listener,
  ) {
    this.resumeToken = login.resume;
    this.preference = new Preference(login.transport);
  }

  async start(): Promise<void> {
    const { token, guest, resume, server } = this.login;
    if ((token ?? guest ?? resume) === undefined)
      throw new TypeError("say who the player is: give token, guest or resume");
    await this.join(await current(server), FIRST_DIAL_MS);
    if (this.state !== "closed") this.watchdog = setInterval(this.watch, WATCH_MS);
  }

  logout(): void {
    this.leaving = true;
    this.candidate?.close(new ConnectionError("closed", "the player is logging out"));
    if (this.connection?.error) this.end(this.connection.error);
    else this.connection?.message(Uint8Array.of(MessageType.logout));
  }

  end(error: ConnectionError): void {
    if (this.state === "closed") return;
    clearInterval(this.watchdog);
    this.connection?.close(error);
    this.candidate?.close(error);
    this.transfer?.abandon();
    this.enter("closed", error);
  }

  private enter(state: State, error?: ConnectionError): void {
    if (this.state === state || this.state === "closed") return;
    this.state = state;
    this.listener.state(state, error);
  }

  /** How long the connection has been of no use, as far as its node's patience goes. */
  private get silentMs(): number {
    return this.connection && !this.connection.error ? this.connection.silentMs : Infinity;
  }

  private needsConnection(): boolean {
    return this.state !== "closed" && !this.leaving && this.silentMs >= DOUBT_MS;
  }

  /** Connects and logs in, unless the old connection comes back to life first. */
  private async join(server: Server, dialMs: number): Promise<void> {
    const fresh = async (): Promise<Credentials | undefined> => {
      const { token, guest } = this.login;
      if (token !== undefined) return { token: await current(token) };
      return guest === undefined ? undefined : { guest };
    };
    const credentials = this.resumeToken === undefined ? await fresh() : { resume: this.resumeToken };
    if (!credentials) throw new ConnectionError("session_ended", "the session is over: log in again");
    if (!this.needsConnection()) return;
    const connection = (this.candidate = new Connection(server, this.traffic, this.preference));
    try {
      await connection.open(dialMs);
      while (this.needsConnection() && this.silentMs < (this.nodes.patience_ms ?? 0)) await sleep(WATCH_MS / 5);
      if (!this.needsConnection()) return;
      this.displacing = true;
      this.transfer?.abandon();
      const capabilities = ["spaces", "transfer", "rest"];
      const hello = { ...credentials, capabilities, world_sha256: this.welcome?.world_sha256 };
      const welcome = readWelcome(await connection.login(hello, this.login.queued), ...this.welcomes.values());
      checkBindings(this.login.bindings ?? [], welcome.world);
      this.adopt(connection, welcome);
    } catch (error) {
      if (!("resume" in credentials && error instanceof ConnectionError && error.code === "session_ended")) throw error;
      this.resumeToken = undefined;
      await this.join(server, dialMs);
    } finally {
      if (connection !== this.connection) connection.close(new ConnectionError("closed", "it is not needed"));
    }
  }

  private adopt(connection: Connection, welcome: Welcome): void {
    if (connection.error) throw connection.error;
    const old = this.connection;
    [this.connection, this.candidate, this.displacing] = [connection, undefined, false];
    old?.close(new ConnectionError("closed", "a newer connection has taken over"));
    if (old) this.reconnects++;
    this.joinedAt = performance.now();
    this.takeWelcome(welcome, false);
    this.enter("connected");
    this.serveMessages(connection);
    connection.serveDatagrams(this.onDatagram);
  }

  private readonly onDatagram = (data: Uint8Array): void => {
    this.listener.datagram(data);
  };

  private serveMessages(connection: Connection): void {
    const onMessage = (message: Uint8Array): void => {
      if (message[0] === MessageType.welcome) {
        connection.beginEra();
        this.takeWelcome(readWelcome(message, ...this.welcomes.values()), true);
      } else if (message[0] === MessageType.nodes) {
        this.nodes = readNodes(message);
      } else if (message[0] === MessageType.transfer) {
        this.transfer?.abandon();
        this.transfer = new Transfer(connection);
        void this.transfer.begin(readInvitation(message), this.traffic, this.onDatagram);
      } else if (message[0] === MessageType.switch) {
        this.switchFrom(connection, message);
      } else {
        this.listener.message(message);
      }
    };
    void connection.serveMessages(onMessage).then((error) => {
      if (connection === this.connection) this.onEnd(error);
    });
  }

  /** Without a second connection, the session resumes as after a drain. */
  private switchFrom(first: Connection, message: Uint8Array): void {
    const second = this.transfer?.complete();
    this.transfer = undefined;
    first.close(new ConnectionError("moved", "the connection goes on at another node"));
    this.connection = second ?? first;
    this.listener.message(message);
    if (!second) return;
    this.transfers++;
    if (this.leaving) second.message(Uint8Array.of(MessageType.logout));
    this.serveMessages(second);
  }

  private takeWelcome(welcome: Welcome, restart: boolean): void {
    [this.welcome, this.resumeToken] = [welcome, welcome.resume_token];
    this.welcomes.set(welcome.space, welcome);
    this.listener.welcome(welcome, restart);
  }

  private onEnd(error: ConnectionError): void {
    this.transfer?.abandon();
    if (error.code === "session_ended") this.resumeToken = undefined;
    const worthIt = error.retry || error.code === "session_ended" || (error.code === "replaced" && this.displacing);
    if (worthIt && !this.leaving && this.login.reconnectMs !== 0) void this.recover(error);
    else this.end(error);
  }

  private readonly watch = (): void => {
    // The server repeats a close that was lost only in answer to a packet.
    if (this.leaving || this.silentMs >= DOUBT_MS) this.connection?.pad();
    if (this.silentMs < DOUBT_MS) {
      this.displacing &&= this.recovering;
      this.enter("connected");
    } else if (this.login.reconnectMs !== 0) {
      void this.recover(new ConnectionError("lost", "the server has gone silent"));
    }
  };

  private async recover(cause: ConnectionError): Promise<void> {
    if (!this.needsConnection()) return;
    this.enter("reconnecting", cause);
    if (this.recovering) return;
    this.recovering = true;
    const deadline = performance.now() + (this.login.reconnectMs ?? 120_000);
    let [error, waitMs] = [cause, WATCH_MS];
    const shortLived = performance.now() - this.joinedAt < SHORT_LIVED_MS && cause.code !== "moved";
    if (shortLived || cause.code === "limit") await sleep(LONGEST_WAIT_MS * (0.5 + Math.random() / 2));
    const schedule = new DialSchedule();
    // A browser can hold a dial back for a minute, so the first that fails after the deadline is the last.
    let failedAt = -Infinity;
    const dial = async (server: Server): Promise<void> => {
      if (!this.needsConnection() || failedAt >= deadline) return;
      const began = performance.now();
      const failure = await this.attempt(() => this.join(server, DIAL_MS));
      schedule.record(server, began, failure?.code !== "unreachable");
      if (failure) [error, failedAt] = [failure, performance.now()];
    };
    // Where the game points may be another node, or it may know of a new address or certificate.
    const { server: given } = this.login;
    let pointed = typeof given === "function" ? undefined : given;
    let down = false;
    if (typeof given === "function" && this.connection?.error?.code === "shutdown" && !this.nodes.others?.length)
      await awaitRestart(given, () => this.needsConnection());
    while (this.needsConnection()) {
      const timeIsUp = performance.now() >= deadline;
      const servers = schedule.order(this.candidates(pointed));
      for (const server of servers) {
        if (schedule.due(server, down) || (timeIsUp && !down && server === servers[0])) await dial(server);
      }
      if (typeof given === "function" && this.needsConnection() && this.silentMs >= REDIAL_MS) {
        const wasDown: boolean = down;
        const failure = await this.attempt(async () => (pointed = await given()));
        [down, error] = [failure !== undefined, failure ?? error];
        if (pointed && !down && (wasDown || timeIsUp)) await dial(pointed);
      }
      if (!this.needsConnection()) break;
      if (timeIsUp || failedAt >= deadline) this.end(error);
      else await sleep(waitMs * (0.5 + Math.random() / 2));
      if (servers.length > 0) waitMs = Math.min(2 * waitMs, LONGEST_WAIT_MS);
    }
    this.recovering = false;
  }

  /** Runs a step of a reconnection, and returns why it failed, if so. */
  private async attempt(step: () => Promise<unknown>): Promise<ConnectionError | undefined> {
    try {
      await step();
      return undefined;
    } catch (cause) {
      // Anything else comes from the game's own functions, whose service may be down for the moment too.
      const error =
        cause instanceof ConnectionError ? cause : new ConnectionError("unreachable", messageOf(cause), { cause });
      if (!error.retry && this.needsConnection()) this.end(error);
      return error;
    }
  }

  /** The other nodes in random order, then the same one, and then the one that the game points to. */
  private candidates(pointed: Server | undefined): Server[] {
    const servers: Server[] = [];
    for (const other of this.nodes.others ?? [])
      servers.splice(Math.floor(Math.random() * (servers.length + 1)), 0, other);
    if (this.connection && this.silentMs >= REDIAL_MS) {
      const dialled = this.connection.server;
      servers.push({ ...dialled, browser_sha256: (this.nodes.self ?? dialled).browser_sha256 });
      // A fixed value's hashes are older than the node's own.
      if (pointed && (pointed !== this.login.server || pointed.address !== dialled.address)) servers.push(pointed);
    }
    return servers;
  }
}
