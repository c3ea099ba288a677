// Which transport carries a connection. A network that drops UDP says nothing, so only waiting shows it.
import type { Channel, Transport } from "./channel.js";
import { ConnectionError } from "./errors.js";
import { WebSocketChannel } from "./websocket.js";
import { WebTransportChannel } from "./webtransport.js";
import type { Server } from "./wire.js";

/** How long the preferred transport has before the other is tried beside it. That allows for one lost packet. */
const HEAD_START_MS = 1500;
const NAMES = { webtransport: "WebTransport", websocket: "WebSocket" };

/** The transports that this browser has of those wanted, in their order. */
function available(wanted: readonly Transport[]): Transport[] {
  const has = { webtransport: typeof WebTransport !== "undefined", websocket: typeof WebSocket !== "undefined" };
  const found = wanted.filter((transport) => has[transport]);
  if (found.length > 0) return found;
  const insecure = typeof isSecureContext !== "undefined" && !isSecureContext && wanted.includes("webtransport");
  throw new ConnectionError(
    "unsupported",
    insecure
      ? "browsers offer WebTransport only to secure pages: open this one over https, or on localhost"
      : `this browser has no ${wanted.map((transport) => NAMES[transport]).join(" or ")}: use a current one`,
  );
}

function check({ address, browser_sha256: hashes }: Server): void {
  if (!/^(\[[0-9a-f:.]+\]|[^\s/:@?#]+):\d+$/i.test(address)) {
    throw new TypeError(`the server's address must be HOST:PORT, not "${address}"`);
  }
  if (hashes?.some((hash) => !/^[0-9a-f]{64}$/i.test(hash))) {
    throw new TypeError("a certificate's hash must be 64 hexadecimal digits");
  }
}

/** Remembers what has worked for one client. */
export class Preference {
  private readonly worked = new Set<Transport>();

  constructor(private readonly only: Transport | undefined) {}

  /** WebSocket comes first only where UDP has never worked, so that one bad moment does not last a session. */
  get order(): Transport[] {
    if (this.only) return [this.only];
    const lacksUdp = this.worked.has("websocket") && !this.worked.has("webtransport");
    return lacksUdp ? ["websocket", "webtransport"] : ["webtransport", "websocket"];
  }

  record(transport: Transport): void {
    this.worked.add(transport);
  }
}

/** Dials one server, with the next transport as soon as one has failed or is slow. */
export class Dial {
  /** The first that has opened. It rejects once all have failed. */
  readonly channel: Promise<Channel>;

  private readonly untried: Transport[];
  private readonly pending = new Set<Channel>();
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(server: Server, preference: Preference) {
    this.untried = available(preference.order);
    check(server);
    this.channel = new Promise((resolve, reject) => {
      const attempt = async (transport: Transport): Promise<void> => {
        let channel: Channel | undefined;
        try {
          // This throws too, for one if a page's security policy forbids the address.
          channel = transport === "websocket" ? new WebSocketChannel(server) : new WebTransportChannel(server);
          this.pending.add(channel);
          await channel.opened;
          if (!this.pending.has(channel)) throw new Error("the dial was given up");
          this.pending.delete(channel);
          this.cancel();
          preference.record(transport);
          resolve(channel);
        } catch (cause) {
          if (channel) this.pending.delete(channel);
          channel?.close();
          if (this.untried.length > 0) next();
          else if (this.pending.size === 0) reject(cause instanceof Error ? cause : new Error(String(cause)));
        }
      };
      const next = (): void => {
        clearTimeout(this.timer);
        const transport = this.untried.shift();
        if (this.untried.length > 0) this.timer = setTimeout(next, HEAD_START_MS);
        if (transport) void attempt(transport);
      };
      next();
    });
  }

  /** Gives up all that has not opened. */
  cancel(): void {
    clearTimeout(this.timer);
    this.untried.length = 0;
    for (const channel of this.pending) channel.close();
    this.pending.clear();
  }
}
