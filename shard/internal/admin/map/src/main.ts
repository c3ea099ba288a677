// The live map: wires the page's parts to the model, and watches while the tab can be seen.
import { Refusal, token } from "./api.js";
import { Camera } from "./camera.js";
import { hideDetails, showDetails, showEntity, showRegion } from "./details.js";
import { byId, el, fill, part } from "./dom.js";
import { Feed } from "./feed.js";
import { showMore, toggle } from "./fields.js";
import { who } from "./format.js";
import type { Point } from "./geometry.js";
import { Model } from "./model.js";
import { paint } from "./paint.js";
import { showTrouble, showWorld } from "./panels.js";
import { steer } from "./pointer.js";
import { showSpaces } from "./spaces.js";
import { type Watcher, watchEntity, watchSearch, watchWorld } from "./watch.js";

/** How many pixels from an entity a click may land. */
const reach = 10;
const frameMs = 30;
const feedMs = 250;

const canvas = byId("map", HTMLCanvasElement);
const search = byId("search", HTMLInputElement);
const login = byId("login", HTMLDialogElement);
const [model, camera, feed] = [new Model(), new Camera(), new Feed()];
const watcher: Watcher = { model, camera, feed, updated, failed };

/** A search is an entity whose handoffs also take over the feed. */
interface Selection {
  entity?: string;
  searched?: boolean;
  region?: number;
}

let selection: Selection = {};
let watching = new AbortController();
let selecting = new AbortController();
let pointer: Point | undefined;

function restart() {
  watching.abort();
  if (document.hidden || login.open) return;
  watching = new AbortController();
  watchWorld(watcher, watching.signal);
  select(selection);
}

function select(next: Selection) {
  selecting.abort();
  selecting = new AbortController();
  const signal = AbortSignal.any([watching.signal, selecting.signal]);
  [selection, model.selectedRegion, model.entity, feed.found] = [next, next.region, undefined, undefined];
  search.value = next.searched ? (next.entity ?? "") : "";
  const fragment = next.searched ? `#${new URLSearchParams({ search: search.value }).toString()}` : "";
  history.replaceState(null, "", `/${location.search}${fragment}`);
  if (next.entity) {
    showDetails(next.entity, "", el("p", "faint", "Asking the regions…"));
    watchEntity(watcher, next.entity, signal);
  }
  if (next.entity && next.searched) {
    feed.found = { name: next.entity };
    watchSearch(watcher, next.entity, signal);
  }
  refresh();
}

function refresh() {
  showWorld(model, feed.perSecond(performance.now()));
  const region = model.region(model.selectedRegion);
  if (region) showRegion(region);
  else if (!selection.entity) hideDetails();
}

function updated() {
  camera.frame(model.bounds, canvas.clientWidth, canvas.clientHeight);
  // The region has been merged away.
  if (!model.region(model.selectedRegion)) model.selectedRegion = undefined;
  refresh();
  showSpaces(model.overview, watching.signal);
  const silent = model.overview?.nodes.filter((node) => !node.answering).map((node) => node.name) ?? [];
  showTrouble(silent.length > 0 ? `The world is waiting for ${silent.join(", ")}.` : "");
}

function failed(error: unknown) {
  if (!(error instanceof Refusal)) {
    showTrouble("The server cannot be reached. The map carries on when it is back.");
  } else if (error.status === 401) {
    fill(part("login-note"), [token.get() ? "The server refused that token." : ""]);
    login.showModal();
    restart();
  } else {
    showTrouble(`Waiting: ${error.message}.`);
    showSpaces(model.overview, watching.signal);
  }
}

const dotAt = (pixel: Point) => model.crowd.nearest(camera.toWorld(pixel), reach / camera.scale);

function showHover() {
  const [dot, tip] = [pointer && dotAt(pointer), part("tip")];
  tip.hidden = !dot;
  canvas.classList.toggle("over", Boolean(dot));
  if (!dot || !pointer) return;
  fill(tip, [
    el("bdi", "", who(dot.id, model.overview?.kinds[dot.kind] ?? "", dot.name)),
    el("span", "faint", ` in #${dot.owner}`),
  ]);
  tip.style.translate = `${pointer.x + 14}px ${pointer.y + 12}px`;
}

let [painted, fed] = [0, 0];

function frame(now: number) {
  requestAnimationFrame(frame);
  const pen = canvas.getContext("2d", { alpha: false });
  if (!pen || now - painted < frameMs) return;
  painted = now;
  camera.frame(model.bounds, canvas.clientWidth, canvas.clientHeight);
  const [width, height] = [Math.round(camera.width * devicePixelRatio), Math.round(camera.height * devicePixelRatio)];
  if (canvas.width !== width || canvas.height !== height) [canvas.width, canvas.height] = [width, height];
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  model.crowd.advance(now);
  paint({ pen, camera, model, now });
  canvas.dataset.shows = model.density ? "density" : String(model.crowd.dots.size);
  showHover();
  if (now - fed < feedMs) return;
  fed = now;
  feed.show();
}

steer(canvas, camera, {
  hover: (at) => (pointer = at),
  click(at) {
    const [dot, region] = [dotAt(at), model.regionAt(camera.toWorld(at))?.id];
    select(dot ? { entity: dot.id } : { region: region === model.selectedRegion ? undefined : region });
  },
});

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  const { showEntity: entity, showRegion: region, zoom, unfold, more } = button?.dataset ?? {};
  if (unfold) toggle(unfold);
  if (more) showMore(more);
  if ((unfold ?? more) && model.entity) showEntity(model.entity);
  else if (entity) select({ entity });
  else if (region) select({ region: Number(region) });
  else if (zoom) camera.zoom(Number(zoom));
  else if (button?.id === "fit") camera.fit();
  else if (button?.id === "close") select({});
  else if (button?.id === "ghosts") button.ariaPressed = String((model.showsGhosts = !model.showsGhosts));
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") select({});
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  search.focus();
});

const searchFor = (name: string | null) => (name?.trim() ? { entity: name.trim(), searched: true } : {});
const searchInAddress = () => searchFor(new URLSearchParams(location.hash.slice(1)).get("search"));

search.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  select(searchFor(search.value));
});
search.addEventListener("input", () => {
  if (!search.value && selection.searched) select({});
});
addEventListener("hashchange", () => {
  select(searchInAddress());
});
login.addEventListener("close", () => {
  const input = byId("token", HTMLInputElement);
  token.set(input.value.trim());
  input.value = "";
  restart();
});
document.addEventListener("visibilitychange", restart);

selection = searchInAddress();
restart();
requestAnimationFrame(frame);
