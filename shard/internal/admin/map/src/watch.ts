// Keeps the model fresh. The server does nothing for the map but answer these requests, so when
// the signal ends, so does all the cost.
import { Refusal, get, getExact, lines, repeat, sleep } from "./api.js";
import type { Camera } from "./camera.js";
import { showDetails, showEntity } from "./details.js";
import { el } from "./dom.js";
import { type Feed, feedLength } from "./feed.js";
import { sum } from "./format.js";
import { covers } from "./geometry.js";
import type { Model } from "./model.js";
import type { Entity, Handoff, Overview, Scene } from "./types.js";

const overviewMs = 1000;
const sceneMs = 200;
/** A scene takes world.far_ticks to come, so the next is asked for before that. */
const scenesAtOnce = 2;

export interface Watcher {
  model: Model;
  camera: Camera;
  feed: Feed;
  updated: () => void;
  failed: (error: unknown) => void;
}

export function watchWorld(w: Watcher, signal: AbortSignal) {
  let started = false;
  const step = async () => {
    w.model.takeOverview(await get<Overview>("overview", {}, signal), performance.now());
    w.updated();
    if (started) return;
    started = true;
    watchScenes(w, signal);
    const isInstance = w.model.overview?.space.includes("/"); // which is one region, and has no handoffs
    if (!isInstance) repeat(1000, signal, () => followHandoffs(w, signal));
  };
  repeat(overviewMs, signal, step, w.failed);
}

function watchScenes({ model, camera }: Watcher, signal: AbortSignal) {
  let [asked, shown, waiting] = [0, 0, 0];
  const ask = async (serial: number) => {
    // What lies just outside is there already when the view moves.
    const { left, top, right, bottom } = camera.view(100);
    const scene = await get<Scene>("scene", { view: [left, top, right, bottom].join() }, signal);
    if (serial < shown) return;
    shown = serial;
    model.takeScene(scene, performance.now());
  };
  repeat(sceneMs, signal, () => {
    if (waiting < scenesAtOnce) {
      waiting++;
      // The overview says what is wrong.
      void ask(++asked)
        .catch(() => sleep(overviewMs))
        .finally(() => waiting--);
    }
    return Promise.resolve();
  });
}

/** Returns when the stream ends, as it does when the world is recovered. */
async function followHandoffs({ model, feed }: Watcher, signal: AbortSignal) {
  const stream = lines<{ handoff?: Handoff; earlier?: boolean; missed?: number }>(
    "handoffs/follow",
    { limit: String(feedLength) },
    signal,
  );
  for await (const events of stream) {
    if (events.length === 0) feed.clear(performance.now());
    feed.list(events.flatMap((event) => event.handoff ?? []));
    const handoffs = events.flatMap((event) => (event.earlier ? [] : (event.handoff ?? [])));
    feed.count(handoffs.length + sum(events, (event) => event.missed ?? 0), performance.now());
    model.takeHandoffs(handoffs, performance.now());
  }
}

export function watchEntity({ model, camera }: Watcher, idOrName: string, signal: AbortSignal) {
  const step = async () => {
    const entity = await getExact<Entity>("entity", { id: idOrName }, signal);
    const shown = model.overview?.space;
    if (shown !== undefined && entity.space !== shown) {
      const [query, fragment] = [new URLSearchParams({ space: entity.space }), new URLSearchParams({ search: idOrName })];
      location.assign(`/?${query.toString()}#${fragment.toString()}`);
      return;
    }
    const [x, y] = entity.body.pos;
    if (!model.entity && !covers(camera.view(), { x, y })) camera.lookAt({ x, y });
    model.entity = entity;
    showEntity(entity);
  };
  repeat(1000, signal, step, (error) => {
    if (!(error instanceof Refusal) || error.status !== 404) return;
    model.entity = undefined;
    showDetails(idOrName, "", el("p", "faint", "No entity has this id, and no player who is logged in has this name."));
  });
}

export function watchSearch({ feed }: Watcher, name: string, signal: AbortSignal) {
  repeat(1000, signal, async () => {
    feed.found = {
      name,
      handoffs: await get<Handoff[]>("handoffs", { entity: name, limit: String(feedLength) }, signal),
    };
  });
}
