// The choice of the map or instance that the page shows. It is in the address, so a link can name one.
import { get, shownSpace } from "./api.js";
import { byId } from "./dom.js";
import type { Overview, Space } from "./types.js";

const choice = byId("space", HTMLSelectElement);

function offer(spaces: Space[], shown: string) {
  const options = spaces.map(({ space, instance, players }) => {
    const id = instance ? `${space}/${instance}` : space;
    return new Option(`${id} (${players})`, id, false, id === shown);
  });
  if (!options.some((option) => option.value === shown)) options.unshift(new Option(shown, shown, false, true));
  choice.replaceChildren(...options);
}

let askedAt = -Infinity;
const listMs = 5000;

/** A game without spaces has no choice. The list keeps still while someone chooses from it. */
export function showSpaces(overview: Overview | undefined, signal: AbortSignal) {
  if (!overview?.spaces && !shownSpace) return;
  choice.hidden = false;
  if (performance.now() < askedAt + listMs || choice.matches(":focus")) return;
  askedAt = performance.now();
  get<Space[]>("spaces", {}, signal).then(
    (spaces) => {
      offer(spaces, overview?.space ?? shownSpace ?? "");
    },
    () => undefined, // the overview says what is wrong
  );
}

choice.addEventListener("change", () => {
  location.assign(`/?${new URLSearchParams({ space: choice.value }).toString()}`);
});
