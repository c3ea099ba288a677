import type { Id } from "./codec.js";
import { type Step, stepsBetween } from "./difference.js";
import type { Tracked } from "./entity.js";
import type { Notice, ViewHandlers } from "./types.js";
import { type Field, type Fields, sameValue } from "./values.js";
import type { Reason } from "./wire.js";

/** An entity as the game last saw it, and what has happened since to the items of its large values. */
interface Before {
  readonly fields: Fields;
  readonly components: Tracked["components"];
  readonly steps: Map<Field, Step[]>;
}

/**
 * Keeps the calls to the game's handlers until a snapshot and its state messages have all been applied. In between, an
 * item can be in a bag and on the ground at once.
 */
export class Events {
  /** The source of the notice that is being delivered, which may have left in the same snapshot. */
  speaker: Tracked | undefined;
  private readonly calls: (() => void)[] = [];
  /** Null stands for an entity that has only just entered. */
  private readonly touched = new Map<Tracked, Before | null>();
  private readonly left = new Map<Id, Tracked>();
  private readonly globals = new Set<string>();

  constructor(private readonly handlers: ViewHandlers) {}

  enter(entity: Tracked): void {
    this.touched.set(entity, null);
    this.calls.push(() => this.handlers.enter?.(entity));
  }

  leave(entity: Tracked, reason: Reason): void {
    this.left.set(entity.id, entity);
    this.calls.push(() => {
      this.left.delete(entity.id);
      this.handlers.leave?.(entity, reason);
    });
  }

  notice(notice: Notice): void {
    this.speak(notice.source, () => this.handlers.notice?.(notice));
  }

  relay(source: Tracked, data: Uint8Array): void {
    this.speak(source.id, () => this.handlers.relay?.(source, data));
  }

  /** Comes when a global is sent. `now` gives its value once all is applied. */
  global(name: string, before: Fields, now: () => Fields): void {
    if (this.globals.has(name)) return;
    this.globals.add(name);
    this.calls.push(() => {
      if (!sameValue(before, now())) this.handlers.global?.({ name, before, value: now() });
    });
  }

  viewError(message: string): void {
    this.calls.push(() => this.handlers.viewError?.(message));
  }

  /** Comes before an entity changes. It returns where to note the steps of its collections, unless nobody will be told. */
  willChange(entity: Tracked): Before["steps"] | undefined {
    if (!this.touched.has(entity)) {
      const before: Before = { fields: entity.fields, components: entity.components, steps: new Map() };
      this.touched.set(entity, before);
      this.calls.push(() => {
        this.tellChanges(entity, before);
      });
    }
    return this.touched.get(entity)?.steps;
  }

  deliver(): void {
    this.touched.clear();
    this.globals.clear();
    for (const call of this.calls.splice(0)) call();
  }

  private speak(source: Id, call: () => void): void {
    this.calls.push(() => {
      this.speaker = this.left.get(source);
      call();
      this.speaker = undefined;
    });
  }

  private tellChanges(entity: Tracked, before: Before): void {
    const { handlers } = this;
    const tell = (prefix: string, fields: readonly Field[] | null | undefined, old?: Fields, now?: Fields): void => {
      if (old === now) return;
      for (const field of fields ?? []) {
        const [was = null, value = null] = [old?.[field.name], now?.[field.name]];
        if (sameValue(was, value)) continue;
        const path = prefix + field.name;
        handlers.field?.(entity, { path, before: was, value });
        for (const step of before.steps.get(field) ?? stepsBetween(field, was, value))
          handlers.item?.(entity, { path, ...step });
      }
    };
    if (sameValue(entity.fields, before.fields)) entity.fields = before.fields;
    else handlers.change?.(entity, before.fields);
    tell("", entity.description.fields, before.fields, entity.fields);
    for (const { name, fields } of entity.layout.components)
      tell(`${name}.`, fields, before.components[name], entity.components[name]);
  }
}
