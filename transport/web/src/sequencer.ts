import { ProtocolError, Reader } from "./codec.js";
import { FIRST_SEQ, type Header, ahead, readHeader } from "./wire.js";

const MAX_HELD_SNAPSHOTS = 32;

export interface StateMessage {
  readonly number: number;
  /** Its low 16 bits. */
  readonly tick: number;
  readonly records: Reader;
}

interface Snapshot {
  readonly header: Header;
  readonly records: Reader;
}

/** A snapshot with the state messages that must be applied with it. */
export interface Update extends Snapshot {
  readonly messages: readonly StateMessage[];
}

/** Puts snapshots and state messages, which overtake each other, into the order in which the server made them. */
export class Sequencer {
  /** Both are oldest first. */
  private readonly snapshots: Snapshot[] = [];
  private readonly messages: StateMessage[] = [];
  /** The numbers of the last message to have arrived, and of the last snapshot to have been handed out. */
  private arrived = FIRST_SEQ - 1;
  private applied: number | undefined;

  /** Takes a snapshot after its first byte. It returns false for one that has come late or twice. */
  addSnapshot(records: Reader): boolean {
    const header = readHeader(records);
    const after = this.snapshots.findLastIndex((held) => ahead(held.header.seq, header.seq) <= 0);
    const late = this.applied !== undefined && ahead(header.seq, this.applied) <= 0;
    if (late || this.snapshots[after]?.header.seq === header.seq) return false;
    this.snapshots.splice(after + 1, 0, { header, records });
    if (this.snapshots.length > MAX_HELD_SNAPSHOTS) this.snapshots.shift();
    return true;
  }

  /** Takes a state message after its first byte. */
  addMessage(records: Reader): void {
    const [number, tick] = [records.u16(), records.u16()];
    if (ahead(number, this.arrived) !== 1) throw new ProtocolError(`the state message ${number} is out of turn`);
    this.arrived = number;
    this.messages.push({ number, tick, records });
  }

  /** Returns the oldest snapshot that can be applied. Any before it count as lost. */
  next(): Update | undefined {
    const free = this.snapshots.findIndex(
      ({ header }) => header.state === null || ahead(header.state, this.arrived) <= 0,
    );
    const snapshot = this.snapshots.splice(0, free + 1).at(-1);
    if (!snapshot) return undefined;
    const { seq, state } = snapshot.header;
    this.applied = seq;
    const due = state === null ? 0 : this.messages.findLastIndex(({ number }) => ahead(number, state) <= 0) + 1;
    return { ...snapshot, messages: this.messages.splice(0, due) };
  }
}
