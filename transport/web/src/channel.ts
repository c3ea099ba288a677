import type { ConnectionError } from "./errors.js";

/** What carries a connection. */
export type Transport = "webtransport" | "websocket";

/** Few, since a late datagram is worth less than the next, which makes up for it. */
export const MAX_WAITING_DATAGRAMS = 16;

/** One stream and datagrams, over either transport. Its constructor starts to dial. */
export interface Channel {
  readonly transport: Transport;
  /** Resolves once the server has answered. Until then only `close` may be called. */
  readonly opened: Promise<void>;
  /** Settles if the transport learns of the end apart from its stream, with the server's reason if there is one. */
  readonly ended?: Promise<ConnectionError>;
  /** Returns the next bytes of the stream, or undefined after the last. */
  read(): Promise<Uint8Array | undefined>;
  readDatagram(): Promise<Uint8Array | undefined>;
  /** A failure shows in `read`. */
  write(bytes: Uint8Array): void;
  /** Returns false if it has dropped the datagram. */
  sendDatagram(data: Uint8Array): boolean;
  roundTripMs?(): Promise<number | undefined>;
  close(): void;
}
