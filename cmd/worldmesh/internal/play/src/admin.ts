// What the page asks of the admin address, which serves it.
import type { Server } from "@worldmesh/client";
import { Kept } from "./dom.js";

const TIMEOUT_MS = 10_000;

export const adminToken = new Kept("worldmesh.admin-token");

export class NeedsToken extends Error {}

export interface Join extends Server {
  guests: boolean;
}

export interface Region {
  id: number;
  node: string;
  cell_size: number;
  rect: { min_x: number; min_y: number; max_x: number; max_y: number };
}

function request(path: string, init?: RequestInit): Promise<Response> {
  return fetch(`../${path}`, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch((cause: unknown) => {
    throw new Error(`the admin address ${location.host} does not answer: is the server running?`, { cause });
  });
}

/** Throws while the server is down, which a proxy in front of it says with a 502 or above. It needs no token. */
export async function checkRunning(): Promise<void> {
  const { status } = await request("healthz");
  if (status >= 502) throw new Error(`the admin address ${location.host} answers ${status}: is the server running?`);
}

async function ask<T>(path: string, body?: object): Promise<T> {
  const token = adminToken.get();
  const headers = new Headers({ "Content-Type": "application/json" });
  try {
    if (token) headers.set("Authorization", `Bearer ${token}`);
  } catch {
    throw new NeedsToken(); // no right token has characters that a header cannot hold
  }
  const response = await request(`v1/${path}`, {
    headers,
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  });
  if (response.status === 401) throw new NeedsToken();
  if (response.ok) return (await response.json()) as T;
  const failure = (await response.json().catch(() => ({}))) as { error?: string };
  throw new Error(failure.error ?? `the admin address answered ${response.status} to /v1/${path}`);
}

/** It needs no token if guests are admitted. */
export async function join(): Promise<Join> {
  const answer = await ask<Join>("join");
  // A server that listens on every interface is where this page came from.
  return { ...answer, address: answer.address.replace(/^(0\.0\.0\.0|\[::\])?(?=:\d+$)/, location.hostname) };
}

export const mintToken = async (name: string): Promise<string> =>
  (await ask<{ token: string }>("token", { name })).token;

export const regions = (): Promise<Region[]> => ask("regions");
