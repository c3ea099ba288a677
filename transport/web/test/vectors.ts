import { readFileSync } from "node:fs";
import { fromHex, toHex } from "../src/codec.js";
import type { Replica } from "../src/index.js";
import type { Fields, Type, Value } from "../src/values.js";
import { type Ack, type Welcome, readWelcome } from "../src/wire.js";

export interface Step {
  name: string;
  from: "server" | "client";
  via: "datagram" | "stream";
  hex: string;
  means: {
    events?: unknown[];
    header?: object;
    tick?: number;
    view?: unknown[];
    ack?: Ack;
    inputs?: { name: string; fields: Fields }[];
    newest?: number;
    seen?: number;
    relay?: string;
  };
}

export const vectors = JSON.parse(readFileSync("docs/vectors.json", "utf8")) as {
  values: { type: Type; value: Value; hex: string }[];
  hello: { hex: string; frame_prefix: string; means: { guest: string } };
  welcome: { hex: string; frame_prefix: string; means: Welcome };
  session: Step[];
  invalid: { name: string; hex: string }[];
};

export const welcome = readWelcome(fromHex(vectors.welcome.hex));

/** What a replica has to say, in hexadecimal. */
export function flushed(replica: Replica, now = 0): { datagram: string[]; stream: string[] } {
  const said = { datagram: [] as string[], stream: [] as string[] };
  replica.flush(now, {
    datagram: (data) => said.datagram.push(toHex(data)),
    message: (data) => said.stream.push(toHex(data)),
  });
  return said;
}
