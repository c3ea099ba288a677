// The page is built of elements and text nodes, so nothing that a player wrote is ever parsed.

export type Child = Node | string;

export function el<K extends keyof HTMLElementTagNameMap>(tag: K, className: string, ...children: Child[]) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

export function byId<T extends HTMLElement>(id: string, type: new () => T): T {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no #${id}`);
  return element;
}

export const part = (id: string) => byId(id, HTMLElement);

/** Replaces children only if they differ, so that a click, a selection or the focus outlasts a refresh. */
export function fill(parent: Element, children: Child[]) {
  children.forEach((child, i) => {
    const next = typeof child === "string" ? document.createTextNode(child) : child;
    const old = parent.childNodes[i];
    if (!old) parent.append(next);
    else if (old.isEqualNode(next)) return;
    else if (old instanceof Element && old.cloneNode().isEqualNode(next.cloneNode())) fill(old, [...next.childNodes]);
    else old.replaceWith(next);
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** A button that selects an entity or a region: main.ts listens for them all. */
export function link(what: "entity" | "region", id: string | number, ...label: Child[]) {
  const button = el("button", "link", ...label);
  button.dataset[what === "entity" ? "showEntity" : "showRegion"] = String(id);
  return button;
}

export function swatch(colour: string) {
  const dot = el("i", "swatch");
  dot.style.background = colour;
  return dot;
}

export function meter(share: number, colour: string) {
  const bar = el("i", "");
  bar.style.width = `${Math.min(100 * share, 100).toFixed(1)}%`;
  bar.style.background = colour;
  return el("span", "meter", bar);
}

export function facts(rows: [string, ...Child[]][]) {
  return el("dl", "", ...rows.flatMap(([name, ...value]) => [el("dt", "", name), el("dd", "", ...value)]));
}
