import { placeBuildings } from "./buildings.js";
import { Clock } from "./clock.js";
import { type Id, Reader } from "./codec.js";
import { Events } from "./events.js";
import type { Body } from "./geometry.js";
import { PAUSE_TICKS } from "./hold.js";
import { type Encoded, Outbox, type Sink, encodeInput } from "./outbox.js";
import { Prediction, type Step } from "./prediction.js";
import { ReliableQueue } from "./reliable.js";
import { Sequencer, type Update } from "./sequencer.js";
import { Terrain } from "./terrain.js";
import type { AnyGame, Entity, Game, Given, Input, Replica, Stats, ViewHandlers } from "./types.js";
import { View } from "./view.js";
import { DatagramType, MessageType, type Obstacle, type Welcome, type World } from "./wire.js";

/** A replica with the ends that its Client, or a test, feeds and empties. It does no I/O. */
export class LiveReplica<G extends Game = AnyGame> implements Replica<G> {
  readonly player: string;
  readonly avatar: Id;
  readonly space: string;
  readonly instance: string;
  readonly world: World;
  readonly terrain: Terrain;
  /** Called when there is something new to flush. Only a reliable input goes out once the replica has been replaced. */
  onSend: ((reliable: boolean) => void) | undefined;

  private readonly counts: Stats = {
    snapshots: 0,
    stale: 0,
    viewErrors: 0,
    confirmed: 0,
    corrections: 0,
    inputLatencyMs: 0,
  };
  private readonly view: View;
  private readonly sequencer = new Sequencer();
  private readonly clock: Clock;
  private readonly outbox = new Outbox();
  private readonly buildings = new Map<Id, Obstacle>();
  private prediction: Prediction | undefined;
  private leastLatencyMs: number | undefined;

  constructor(
    welcome: Welcome,
    private readonly handlers: ViewHandlers<G> = {},
    private readonly reliable = new ReliableQueue(),
  ) {
    ({ player: this.player, avatar: this.avatar, world: this.world } = welcome);
    [this.space, this.instance] = [welcome.space ?? "world", welcome.instance ?? ""];
    this.view = new View(welcome.world, welcome.tick, new Events(handlers as unknown as ViewHandlers), this.counts);
    this.clock = new Clock(welcome.tick);
    this.terrain = new Terrain(welcome.world.terrain, this.buildings);
  }

  get tick(): number {
    return this.view.tick;
  }

  get periodMs(): number {
    return this.view.periodMs;
  }

  get speed(): number {
    return 1 - this.view.header.slowdown / 256;
  }

  get atRest(): boolean {
    return this.view.restTicks > 0;
  }

  get stats(): Stats {
    return { ...this.counts };
  }

  get self(): Entity<G> | undefined {
    return this.view.slots[0] as Entity<G> | undefined;
  }

  get body(): Body {
    const { pos, vel, yaw } = this.view.header;
    return { pos, vel, yaw };
  }

  entity(id: Id): Entity<G> | undefined {
    const { byId, events } = this.view;
    return (byId.get(id) ?? (events.speaker?.id === id ? events.speaker : undefined)) as Entity<G> | undefined;
  }

  others(): Entity<G>[] {
    return this.view.slots.filter((entity, slot) => entity && slot > 0) as unknown as Entity<G>[];
  }

  shared<K extends keyof G["shared"] & string>(name: K): G["shared"][K] {
    const { shared, game } = this.world;
    if (!shared || !Object.hasOwn(shared, name))
      throw new TypeError(`the game "${game}" shares nothing named "${name}"`);
    return shared[name] as G["shared"][K];
  }

  global<K extends keyof G["globals"] & string>(name: K): Readonly<G["globals"][K]> {
    return this.view.globals.get(name) as G["globals"][K];
  }

  screenTick(now = performance.now()): number {
    return this.clock.screenTick(now);
  }

  serverTick(now = performance.now()): number {
    return this.clock.arrival(now + (this.leastLatencyMs ?? 0) / 2);
  }

  send<K extends keyof G["inputs"] & string>(name: K, fields: Given<G["inputs"][K]>, now = performance.now()): void {
    const input = encodeInput(this.world, name, fields);
    if (input.reliable) this.reliable.add(this.world, input, this.seen);
    else if (this.outbox.hold.offer(input, this.atRest)) this.queue(input, now);
    this.onSend?.(input.reliable);
  }

  relay(data: Uint8Array): void {
    this.outbox.relay(data);
    this.onSend?.(false);
  }

  predict(step: (body: Body, input: Input<G>) => Body): void {
    this.prediction = new Prediction(step as unknown as Step, this.body, this.outbox.unconfirmed);
  }

  get predicted(): Body {
    return this.prediction?.body ?? this.body;
  }

  smoothed(now = performance.now()): Body {
    return this.prediction?.smoothed(now) ?? this.body;
  }

  /**
   * Takes a datagram, and reports whether a snapshot was applied. One that is older than the newest is ignored and never
   * acknowledged, so reordering and duplication look like loss, which the server makes up for. Throws a ProtocolError
   * if it is malformed.
   */
  receiveDatagram(datagram: Uint8Array, now: number): boolean {
    if (datagram[0] !== DatagramType.snapshot) return false; // of a later server
    if (!this.sequencer.addSnapshot(new Reader(datagram.subarray(1)))) this.counts.stale++;
    return this.applyUpdates(now);
  }

  /** Does the same for a message from the stream, other than a welcome. A state message can free snapshots. */
  receiveMessage(message: Uint8Array, now: number): boolean {
    const [{ notices, events }, from] = [this.view, new Reader(message.subarray(1))];
    if (message[0] === MessageType.state) this.sequencer.addMessage(from);
    if (message[0] === MessageType.notice) notices.fromStream(from);
    // After the last count no snapshot will come to release them.
    if (message[0] === MessageType.taken && this.reliable.confirm(from)) notices.releaseAll();
    if (message[0] === MessageType.switch) this.reliable.switchOver(from);
    events.deliver();
    return this.applyUpdates(now);
  }

  /** Reports whether a per-tick input is due, and counts it. */
  takeTick(now: number): boolean {
    return !this.silent(now) && this.outbox.schedule.take(now);
  }

  /** Is undefined if the next input needs another snapshot. */
  msUntilTick(now: number): number | undefined {
    return this.silent(now) ? undefined : this.outbox.schedule.wait(now) * this.tickMs;
  }

  /** Hands over all that is waiting to be sent. */
  flush(now: number, sink: Sink): void {
    this.reliable.flush(sink);
    const [{ outbox, view }, pauseMs] = [this, PAUSE_TICKS * this.tickMs];
    const released = outbox.hold.release(now, pauseMs);
    if (released) this.queue(released, now);
    // At rest there are no snapshots whose acknowledgements would repeat a lost input.
    const repeat = this.atRest && outbox.unconfirmed.length > 0 && now - outbox.sentAt > pauseMs && !this.silent(now);
    // The rest of an incomplete snapshot waits for the acknowledgement.
    outbox.flush(now, view.ack, repeat || (view.header.incomplete && outbox.unacknowledged > 0), sink);
  }

  /** Lets every entity leave, for the reason "reset". Held notices are dropped if the world has undone them. */
  clear(undone: boolean): void {
    if (undone) this.view.notices.dropAll();
    else this.view.notices.releaseAll();
    this.view.events.deliver();
    this.view.clear();
  }

  private get tickMs(): number {
    return this.periodMs / this.speed;
  }

  private get seen(): number {
    return Math.round(this.clock.screen ?? this.tick);
  }

  private silent(now: number): boolean {
    return this.clock.silent(now, this.tick, this.view.restTicks);
  }

  private queue(input: Encoded, now: number): void {
    this.outbox.add(input, this.seen, this.prediction?.advance(input, now, this.tickMs) ?? this.body);
  }

  private applyUpdates(now: number): boolean {
    let applied = false;
    for (let update; (update = this.sequencer.next()); applied = true) this.apply(update, now);
    return applied;
  }

  private apply(update: Update, now: number): void {
    const { view, atRest: rested } = this;
    const { newTick, placed } = view.applyHeader(update.header);
    if (newTick) {
      this.counts.snapshots++;
      // The gaps of a rest are no reason to draw later.
      this.clock.observe(view.tick, rested ? 1 : view.gap, now, this.tickMs);
      this.outbox.schedule.observe(view.tick, now, this.tickMs);
    }
    this.outbox.unacknowledged++;
    view.applyUpdate(update);
    const rebuilt = this.world.kinds.some((kind) => kind.obstacle) && placeBuildings(this.buildings, view.slots);
    this.confirmInputs(placed, now);
    // The inputs under way will meet the new buildings, which their confirmation would show only a round trip later.
    if (rebuilt) this.prediction?.correct(this.body, this.outbox.unconfirmed);
    view.events.deliver();
    this.handlers.snapshot?.();
  }

  private confirmInputs(placed: boolean, now: number): void {
    const { counts, outbox, prediction } = this;
    const confirmed = outbox.confirm(this.view.header.input, this.tick);
    for (const { at } of confirmed) {
      this.leastLatencyMs = Math.min(this.leastLatencyMs ?? Infinity, now - at);
      counts.inputLatencyMs += (now - at - counts.inputLatencyMs) / Math.min(++counts.confirmed, 16);
    }
    if (placed) prediction?.place(this.body, outbox.unconfirmed);
    else if (prediction?.reconcile(this.body, confirmed.at(-1), outbox.unconfirmed, this.periodMs))
      counts.corrections++;
  }
}
