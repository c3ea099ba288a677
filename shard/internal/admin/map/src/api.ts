// Requests to the admin address that served the page.

const tokenKey = "worldmesh-admin-token";

/** An answer that is no success. Its message is the server's. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** The token is kept for this tab alone, and goes only into a header: never a URL or a cookie. */
export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (value: string) => {
    sessionStorage.setItem(tokenKey, value);
  },
};

/** The map or instance that the page's address names. Without one it shows the main space. */
export const shownSpace = new URLSearchParams(location.search).get("space");

type Query = Record<string, string>;

async function send(path: string, query: Query, signal: AbortSignal): Promise<Response> {
  const bearer = token.get();
  // An entity is looked for in every space, and the page follows it there.
  const parameters = new URLSearchParams(shownSpace && path !== "entity" ? { ...query, space: shownSpace } : query);
  // A header is bytes, and the server compares UTF-8.
  const headers = bearer
    ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(bearer))}` }
    : undefined;
  // A browser's cache would hold a request back until the last for the same URL was answered.
  const response = await fetch(`/v1/${path}?${parameters.toString()}`, {
    headers,
    signal,
    cache: "no-store",
  });
  if (!response.ok) {
    const failure = (await response.json().catch(() => ({}))) as { error?: string };
    throw new Refusal(response.status, failure.error ?? `the server answered with status ${response.status}`);
  }
  return response;
}

/** How long an answer may take. A frozen process accepts connections, and never answers. */
const patienceMs = 10_000;

async function text(path: string, query: Query, signal: AbortSignal): Promise<string> {
  return (await send(path, query, AbortSignal.any([signal, AbortSignal.timeout(patienceMs)]))).text();
}

export async function get<T>(path: string, query: Query, signal: AbortSignal): Promise<T> {
  return JSON.parse(await text(path, query, signal)) as T;
}

/** Like get, but a whole number that a double would round comes as a bigint. */
export async function getExact<T>(path: string, query: Query, signal: AbortSignal): Promise<T> {
  const keep = (_: string, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? BigInt(context?.source ?? 0)
      : value;
  return JSON.parse(await text(path, query, signal), keep) as T;
}

/** Opens a stream of JSON lines, yields none once it is open, and then those of each read that has any. */
export async function* lines<T>(path: string, query: Query, signal: AbortSignal): AsyncGenerator<T[]> {
  const reader = (await send(path, query, signal)).body?.pipeThrough(new TextDecoderStream()).getReader();
  yield [];
  let partial = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const whole = (partial + read.value).split("\n");
    partial = whole.pop() ?? "";
    if (whole.length > 0) yield whole.map((line) => JSON.parse(line) as T);
  }
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Runs a step at most once in everyMs until the signal ends. A failure only goes to failed. */
export function repeat(
  everyMs: number,
  signal: AbortSignal,
  step: () => Promise<void>,
  failed?: (error: unknown) => void,
) {
  const run = async () => {
    while (!signal.aborted) {
      const due = sleep(everyMs);
      await step().catch((error: unknown) => {
        if (!signal.aborted) failed?.(error);
      });
      await due;
    }
  };
  void run();
}
