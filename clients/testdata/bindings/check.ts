// Plays the game of bindings_game_test.go through its bindings.
import type { ConnectionError } from "@worldmesh/client";
import { type EchoInput, type Handlers, type HeroEntity, type Replica, connect } from "./bindings.js";

declare const process: { argv: string[]; exit(code: number): never };

const sword = { Name: "sword", Count: 2 };
const sample: EchoInput = {
  Items: [sword],
  Flag: true,
  I8: -128,
  I16: -32768,
  I32: -2147483648,
  I64: -(2n ** 63n),
  U8: 255,
  U16: 65535,
  U32: 4294967295,
  U64: 2n ** 64n - 1n,
  F32: 1.25,
  F64: 0.1,
  Who: "00000000000000ab",
  Due: 0,
  Label: "label",
  Words: "wörds",
  Blob: Uint8Array.of(0, 1),
  Slots: [4, 5],
  Grid: [[], ["a", "b"]],
  Counts: new Map([["x", 1]]),
  ByID: new Map([["00000000000000ab", sword]]),
  Lists: new Map([[-1, [null, 3]]]),
  Maybe: 0,
  Never: null,
  Note: "",
  Some: [{ X: 1, Y: 2, Z: 3 }],
  Awkward: {
    ...{ class: 1, Equals: 2, Fill: 3, Größe: 4, _1: 5, Errno: 6, Int32T: 7, 名前: 8 },
    Pair: { First: sword, Second: { Name: "", Count: 0 } },
    Inline: { Nothing: {} },
  },
};

/** Whether got has all that want has. A later server adds fields. */
function has(got: unknown, want: unknown): boolean {
  if (want instanceof Map) return got instanceof Map && has([...got], [...want]);
  if (typeof want !== "object" || !want) return got === want;
  if ("length" in want && (got as unknown[]).length !== want.length) return false;
  return Object.entries(want).every(([key, value]) => has((got as Record<string, unknown>)[key], value));
}

export function mistakes(replica: Replica, hero: HeroEntity): unknown[] {
  // @ts-expect-error: no such field
  replica.send("step", { Too: 1 });
  // @ts-expect-error: the wrong type
  replica.send("echo", { Flag: 1 });
  // @ts-expect-error: 64 bits can be a bigint
  const big: number = hero.components.pack.All.I64;
  // @ts-expect-error: no such global
  return [big, replica.global("tallies")];
}

async function play(address: string): Promise<void> {
  const awaited = new Set(["start", "notice", "component", "score", "name", "global", "predict", "steps"]);
  let finish: () => void;
  const finished = new Promise<void>((resolve) => (finish = resolve));
  const see = (what: string, right: boolean): void => {
    if (!right) fail(`the ${what} is wrong`);
    if (awaited.delete(what) && awaited.size === 0) finish();
  };
  const handlers: Handlers = {
    welcome(replica) {
      replica.predict((body, input) => (see("predict", input.name === "step" && input.fields.To.Y === 2), body));
    },
    tick(replica) {
      replica.send("step", { To: { X: 1, Y: 2, Z: 3 }, Keys: [false, true] });
      if (!awaited.delete("start")) return;
      replica.send("set name", "ada");
      replica.send("new", {});
      replica.send("echo", sample);
    },
    notice: (notice) => see("notice", notice.name === "echoed" && has(notice.fields, sample)),
    global: (change) => see("global", change.name === "tally" && change.before.Total === 0 && change.value.Total === 9),
    field(hero, change) {
      if (hero.kind !== "hero") return;
      if (change.path === "Score") see("score", change.before === 0 && hero.fields.Score === 7);
      if (change.path === "Name") see("name", change.before === "" && hero.fields.Name === "ada");
      if (change.path === "pack.All") see("component", !change.before.Flag && has(hero.components.pack.All, sample));
      if (change.path === "Steps") see("steps", change.value > change.before);
    },
    mistake: fail,
    viewError: fail,
  };
  const client = await connect({ server: { address }, guest: "ada", transport: "websocket", handlers });
  await finished;
  await client.logout();
}

function fail(message: string): never {
  console.error(message);
  process.exit(1);
}

for (const address of process.argv.slice(2).filter((_, i) => i % 2 === 0)) {
  const ended = (error: ConnectionError): string => `${error.code}: ${error.message}`;
  console.log(await play(address).then(() => "played", ended));
}
process.exit(0);
