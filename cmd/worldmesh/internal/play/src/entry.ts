// Getting into the world, and what the player is told when that fails.
import { type Code, ConnectionError, type Login, type Server } from "@worldmesh/client";
import * as admin from "./admin.js";
import { Kept, element, part, sentence } from "./dom.js";

/** A link can bring a login token and name the server: #token=JWT&address=HOST:PORT&hash=HEX,HEX&websocket=URL. */
const link = new URLSearchParams(location.hash.slice(1));
const [linked, linkedToken, proxy] = [link.get("address"), link.get("token"), link.get("websocket") ?? undefined];

const name = new Kept("worldmesh.name");
/** It is kept by server and login, so that no link sends it to another server or resumes another player. */
export const resumeToken = new Kept(`worldmesh.resume.${linked ?? ""}.${proxy ?? ""}.${linkedToken?.slice(-16) ?? ""}`);

function inventName(): string {
  const pick = (words: string): string | undefined => words.split(" ").at(Math.random() * 8);
  const first = pick("Amber Bold Calm Keen Lucky Quiet Swift Wild");
  return [first, pick("Badger Crane Fox Hare Heron Lynx Otter Wren"), Math.floor(100 + Math.random() * 900)].join(" ");
}

export async function findLogin(): Promise<Login> {
  const player = name.get() ?? inventName();
  name.set(player);
  const resume = resumeToken.get();
  if (linked !== null) {
    const server = async (): Promise<Server> => {
      await admin.checkRunning();
      return { address: linked, browser_sha256: link.get("hash")?.split(","), websocket_url: proxy };
    };
    return { server, resume, token: linkedToken ?? undefined, guest: player };
  }
  const login = { server: admin.join, resume };
  if (linkedToken !== null) return { ...login, token: linkedToken };
  return (await admin.join()).guests ? { ...login, guest: player } : { ...login, token: () => admin.mintToken(player) };
}

interface Prompt {
  title: string;
  text: string;
  /** The label of the button, if there is anything to do. */
  action?: string;
  asks?: "name" | "token";
}

const TITLES: Partial<Record<Code, string>> = {
  unsupported: "This browser cannot connect",
  unreachable: "Cannot reach the world",
  denied: "The server has turned you away",
  replaced: "You are playing somewhere else",
  full: "The world is full",
  kicked: "You have been removed from the world",
  banned: "You are banned",
  limit: "Too many connections",
  version: "This page is out of date",
  mismatch: "This page is out of date",
  unreadable: "Your character cannot be loaded",
  logged_out: "You have left the world",
};

function explain(error: unknown): Prompt {
  if (error instanceof admin.NeedsToken) {
    const text = admin.adminToken.get()
      ? "That is not this server's admin token. Try again."
      : "Ask the operator for a player's link. If you are the operator, enter the admin token: " +
        "admin.token, or without that the file admin-HOST-PORT.token in the server's data folder.";
    return { title: "This server admits no guests", text, action: "Play", asks: "token" };
  }
  const text = sentence(error instanceof Error ? error.message : String(error));
  const code = error instanceof ConnectionError ? error.code : "unreachable";
  const title = TITLES[code] ?? "The connection has ended";
  if (code === "unsupported") return { title, text };
  if (code === "logged_out")
    return { title, text: "Your character is saved under its name.", action: "Play", asks: "name" };
  const mayBeTheName = !(error instanceof ConnectionError) || ["denied", "unreadable", "replaced"].includes(code);
  return { title, text, action: "Try again", ...(mayBeTheName && { asks: "name" }) };
}

function show({ title, text, action, asks }: Prompt): HTMLInputElement {
  const input = element("gate-input", HTMLInputElement);
  part("gate").hidden = false;
  part("gate-title").textContent = title;
  part("gate-text").textContent = text;
  part("gate-field").hidden = input.disabled = !asks || (asks === "name" && linkedToken !== null);
  part("gate-label").textContent = asks === "token" ? "Admin token" : "Name";
  input.type = asks === "token" ? "password" : "text";
  input.value = asks === "name" ? (name.get() ?? "") : "";
  part("gate-button").hidden = !action;
  part("gate-button").textContent = action ?? "";
  (input.disabled ? part("gate-button") : input).focus();
  return input;
}

export function showConnecting(): void {
  show({ title: "Entering the world…", text: "" });
}

export function showQueue(place: number, length: number): void {
  show({ title: "The world is full", text: `You are number ${place} of ${length} in the queue. Keep this page open.` });
}

export function hideGate(): void {
  part("gate").hidden = true;
}

/** Says why the player is not in the world, and resolves when they want to try again. */
export async function offerRetry(error: unknown): Promise<void> {
  const prompt = explain(error);
  const input = show(prompt);
  await new Promise((resolve) => {
    part("gate-form").addEventListener("submit", resolve, { once: true });
  });
  const answer = input.value.trim();
  if (prompt.asks === "token") admin.adminToken.set(answer);
  if (prompt.asks === "name" && answer !== name.get()) {
    name.set(answer);
    resumeToken.set(undefined);
  }
}

part("gate-form").addEventListener("submit", (event) => {
  event.preventDefault();
});
addEventListener("hashchange", () => {
  location.reload();
});
