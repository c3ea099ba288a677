// The list of handoffs. Scripts may rely on the data attributes of its rows.
import { el, fill, link, part, swatch } from "./dom.js";
import { clock, duration, sum, who } from "./format.js";
import { clamp } from "./geometry.js";
import { handoffColour } from "./palette.js";
import type { Handoff } from "./types.js";

export const feedLength = 50;
const rateWindowMs = 5000;

export function handoffRow(
  h: Handoff,
  subject: HTMLElement = link("entity", h.entity, el("bdi", "", who(h.entity, h.kind, h.player))),
) {
  const row = el(
    "li",
    "",
    swatch(handoffColour(h)),
    el("time", "", clock(h.time)),
    subject,
    el("span", "way", `${h.from} → ${h.to}`),
    el("span", "figure", duration(h.latency_us / 1000)),
  );
  row.title = `${h.reason} from ${h.from_node} to ${h.to_node} on tick ${h.tick}, epoch ${h.epoch}`;
  Object.assign(row.dataset, { entity: h.entity, from: h.from, to: h.to, reason: h.reason, player: h.player ?? "" });
  return row;
}

export class Feed {
  private recent: Handoff[] = [];
  private arrivals: { at: number; count: number }[] = [];
  private opened = 0;
  /** Set during a search, whose handoffs are shown in place of the recent ones. */
  found?: { name: string; handoffs?: Handoff[] };

  /** Forgets what a recovery may have undone. */
  clear(now: number) {
    [this.recent, this.arrivals, this.opened] = [[], [], now];
  }

  list(handoffs: Handoff[]) {
    this.recent = [...this.recent, ...handoffs].slice(-feedLength);
  }

  count(handoffs: number, now: number) {
    this.arrivals.push({ at: now, count: handoffs });
  }

  perSecond(now: number) {
    this.arrivals = this.arrivals.filter(({ at }) => now - at < rateWindowMs);
    return sum(this.arrivals, ({ count }) => count) / (clamp(now - this.opened, 1000, rateWindowMs) / 1000);
  }

  show() {
    const list = part("handoffs");
    // Rows keep still under the pointer or the focus, so that one can be chosen.
    const held = !this.found && list.matches(":hover, :has(:focus-visible)") && this.recent.length > 0;
    fill(part("handoffs-of"), [this.found ? el("bdi", "", `of ${this.found.name}`) : held ? "paused" : "live"]);
    if (held) return;
    const handoffs = this.found ? this.found.handoffs : this.recent;
    const rows = (handoffs ?? []).toReversed().map((h) => handoffRow(h));
    fill(list, rows.length > 0 || !handoffs ? rows : [el("li", "faint note", "No recent handoffs.")]);
  }
}
