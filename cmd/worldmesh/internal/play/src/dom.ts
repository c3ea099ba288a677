/** Returns an element of index.html. */
export function element<T extends HTMLElement>(id: string, type: new () => T): T {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

export const part = (id: string): HTMLElement => element(id, HTMLElement);

/** Makes an element. A string among its children is text, never markup. */
export function make<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** A button that never takes the focus from a click, or the space bar would press it again. */
export function button(
  className: string,
  onClick: (event: MouseEvent) => void,
  ...children: (Node | string)[]
): HTMLButtonElement {
  const made = make("button", className, ...children);
  made.addEventListener("mousedown", (event) => {
    event.preventDefault();
  });
  made.addEventListener("click", onClick);
  return made;
}

/** Leaves an unchanged text alone, which spares the browser a layout. */
export function setText(target: HTMLElement, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

export const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text: string): string => capital(text).replace(/[^.?!]$/, "$&.");

/** Keeps a value for this tab, across reloads. Where storage is forbidden, it keeps it until the next. */
export class Kept {
  private value: string | undefined;

  constructor(private readonly key: string) {
    try {
      this.value = sessionStorage.getItem(key) ?? undefined;
    } catch {
      // Forbidden.
    }
  }

  get(): string | undefined {
    return this.value;
  }

  set(value: string | undefined): void {
    this.value = value;
    try {
      if (value === undefined) sessionStorage.removeItem(this.key);
      else sessionStorage.setItem(this.key, value);
    } catch {
      // Forbidden.
    }
  }
}

const TOAST_MS = 5000;
const MAX_TOASTS = 4;

/** Shows a line for a few seconds. */
export function toast(text: string, tone: "news" | "refusal" = "news"): void {
  const list = part("toasts");
  for (const old of [...list.children]) if (old.textContent === text) old.remove();
  const line = list.appendChild(make("li", tone, text));
  if (list.children.length > MAX_TOASTS) list.firstElementChild?.remove();
  setTimeout(line.remove.bind(line), TOAST_MS);
}
