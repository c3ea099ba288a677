import type { Id } from "./codec.js";
import type { Tracked } from "./entity.js";
import type { Events } from "./events.js";
import type { Ack, Header, World } from "./wire.js";

/** What a view shows to its own parts, the audit and the notices. */
export interface ViewState {
  readonly world: World;
  readonly tick: number;
  readonly gap: number;
  readonly header: Header;
  readonly ack: Ack;
  readonly slots: readonly (Tracked | undefined)[];
  readonly byId: ReadonlyMap<Id, Tracked>;
  readonly events: Events;
  readonly audit: { readonly calm: boolean };
  fault(message: string): void;
}
