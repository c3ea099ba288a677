import { Connection, type Traffic } from "./connection.js";
import { ConnectionError } from "./errors.js";
import { Preference } from "./fallback.js";
import { type Invitation, helloMessage } from "./wire.js";

/** How long the server's ticket is good for. */
const TRANSFER_MS = 15_000;

/**
 * A second connection, to the avatar's node, that is to continue the first. Until the first says to switch, snapshots
 * are taken from both and per-tick inputs go on both, but the second's stream is not read.
 */
export class Transfer {
  private second: Connection | undefined;
  private readonly timer = setTimeout(() => {
    this.abandon();
  }, TRANSFER_MS);

  constructor(private readonly first: Connection) {}

  /** If it fails, the first connection goes on as it was. */
  async begin({ to, ticket }: Invitation, traffic: Traffic, onDatagram: (data: Uint8Array) => void): Promise<void> {
    try {
      // A node that can be reached only by a slower transport is not worth the change.
      const second = (this.second = new Connection(to, traffic, new Preference(this.first.transport)));
      await second.open(TRANSFER_MS);
      if (second.error) return;
      second.message(helloMessage({ ticket, capabilities: ["transfer"] }));
      this.first.share(second);
      second.serveDatagrams(onDatagram);
    } catch {
      this.second = undefined;
    }
  }

  /** Returns the second connection, if it has got as far as its hello. */
  complete(): Connection | undefined {
    const { second } = this.first;
    if (second) this.second = undefined;
    this.abandon();
    return second;
  }

  abandon(): void {
    clearTimeout(this.timer);
    if (this.first.second === this.second) this.first.share(undefined);
    this.second?.close(new ConnectionError("closed", "it is not needed"));
  }
}
