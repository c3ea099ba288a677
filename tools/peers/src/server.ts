// The Colyseus server's process.

import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { defineRoom, defineServer } from "@colyseus/core";
import { Encoder } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";
import { report } from "./child.js";
import { totals, World } from "./room.js";
import { players } from "./state.js";

// All views of a patch share this buffer, and Colyseus asks for one that need not grow.
Encoder.BUFFER_SIZE = (64 + 4 * players) * 1024;

const http = createServer();
const server = defineServer({
  rooms: { world: defineRoom(World) },
  transport: new WebSocketTransport({ server: http }),
  greet: false,
});
await server.listen(0, "127.0.0.1");
const { port } = http.address() as AddressInfo;
report((usage) => ({ ...usage, ...totals, port }));
