import { type Channel, MAX_WAITING_DATAGRAMS } from "./channel.js";
import { fromHex } from "./codec.js";
import { type ConnectionError, closedByServer } from "./errors.js";
import type { Server } from "./wire.js";

/** The parts of WebTransport that only some browsers have. */
interface Optional {
  getStats?(): Promise<{ smoothedRtt?: number }>;
  datagrams: { createWritable?(): WritableStream };
}

interface Ends {
  reader: ReadableStreamDefaultReader<Uint8Array>;
  writer: WritableStreamDefaultWriter;
}

/** One WebTransport session. */
export class WebTransportChannel implements Channel {
  readonly transport = "webtransport";
  readonly opened: Promise<void>;
  readonly ended: Promise<ConnectionError>;

  private readonly session: WebTransport & Optional;
  private stream: Ends | undefined;
  private datagrams: Ends | undefined;
  private unsentDatagrams = 0;

  constructor({ address, browser_sha256: hashes }: Server) {
    const pins = (hashes ?? []).map((hash) => ({ algorithm: "sha-256", value: fromHex(hash) }));
    this.session = new WebTransport(
      `https://${address}/play`,
      pins.length > 0 ? { serverCertificateHashes: pins } : {},
    );
    this.ended = this.session.closed.then(({ closeCode = 0, reason = "" }) => {
      // A close that says nothing is not the server's "logged_out", which has a reason.
      if (closeCode === 0 && reason === "") throw new Error("the session was closed");
      return closedByServer(closeCode, reason);
    });
    this.opened = Promise.race([this.open(), this.ended.then((error) => Promise.reject(error))]);
  }

  private async open(): Promise<void> {
    await this.session.ready;
    const { readable, writable } = await this.session.createBidirectionalStream();
    const { datagrams } = this.session;
    // By default a browser holds as few as one each way, which is too few for a busy page.
    for (const way of ["incoming", "outgoing"]) {
      const limit = `${way}MaxBufferedDatagrams` in datagrams ? "MaxBufferedDatagrams" : "HighWaterMark";
      Object.assign(datagrams, { [way + limit]: MAX_WAITING_DATAGRAMS });
    }
    this.datagrams = {
      reader: (datagrams.readable as ReadableStream<Uint8Array>).getReader(),
      writer: (datagrams.createWritable?.() ?? datagrams.writable).getWriter(),
    };
    this.stream = { reader: (readable as ReadableStream<Uint8Array>).getReader(), writer: writable.getWriter() };
  }

  async read(): Promise<Uint8Array | undefined> {
    return (await this.stream?.reader.read())?.value;
  }

  async readDatagram(): Promise<Uint8Array | undefined> {
    return (await this.datagrams?.reader.read())?.value;
  }

  write(bytes: Uint8Array): void {
    this.stream?.writer.write(bytes).catch(() => undefined);
  }

  sendDatagram(data: Uint8Array): boolean {
    if (this.unsentDatagrams >= MAX_WAITING_DATAGRAMS) return false;
    this.unsentDatagrams++;
    const done = (): number => this.unsentDatagrams--;
    this.datagrams?.writer.write(data).then(done, done);
    return true;
  }

  /** QUIC's own measure, which not every browser gives away. */
  async roundTripMs(): Promise<number | undefined> {
    return (await this.session.getStats?.().catch(() => undefined))?.smoothedRtt;
  }

  close(): void {
    try {
      this.session.close();
    } catch {
      // Some browsers refuse to close a session that is still connecting.
    }
  }
}
