// Runs the standard workload on Colyseus and on worldmesh, in pairs, and prints what each costs.

import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs, promisify } from "node:util";
import { type ClientTotals, type ServerTotals, start } from "./child.js";

interface Run {
  cpuMicros: number;
  payloadKB: number;
  seen: number;
  updateHz: number;
}

/** How well the Colyseus clients kept up. */
interface Load {
  inputsPerTick: number;
  clientCores: number;
}

const measureSeconds = 5;
// Long enough for V8 to have compiled the hot code.
const warmUpSeconds = 5;

async function runColyseus(players: number): Promise<Run & Load> {
  const server = start<ServerTotals>("server", players);
  const clients = start<ClientTotals>("clients", players, (await server.ready).port);
  try {
    await clients.ready;
    await sleep(warmUpSeconds * 1000);
    const [s0, c0] = await Promise.all([server.sample(), clients.sample()]);
    await sleep(measureSeconds * 1000);
    const [s1, c1] = await Promise.all([server.sample(), clients.sample()]);
    const playerTicks = players * (s1.ticks - s0.ticks);
    const seconds = c1.seconds - c0.seconds;
    return {
      cpuMicros: (s1.cpuMicros - s0.cpuMicros) / playerTicks,
      payloadKB: (c1.bytes - c0.bytes) / 1000 / players / seconds,
      seen: (c1.seen - c0.seen) / (c1.decoded - c0.decoded),
      updateHz: (c1.patches - c0.patches) / players / seconds,
      inputsPerTick: (c1.inputs - c0.inputs) / playerTicks,
      clientCores: (c1.cpuMicros - c0.cpuMicros) / 1e6 / seconds,
    };
  } finally {
    await clients.stop();
    await server.stop();
  }
}

type NetResult = Record<"cpu_us_per_player_tick" | "payload_bytes_per_player_s" | "visible_mean" | "snapshot_hz", number>;

async function runWorldmesh(binary: string, players: number): Promise<Run> {
  const flags = ["--json", "--cores=1", `--players=${String(players)}`, `--duration=${String(measureSeconds)}s`];
  const { stdout } = await promisify(execFile)(binary, ["bench", "net", ...flags]);
  const result = JSON.parse(stdout) as NetResult;
  return {
    cpuMicros: result.cpu_us_per_player_tick,
    payloadKB: result.payload_bytes_per_player_s / 1000,
    seen: result.visible_mean,
    updateHz: result.snapshot_hz,
  };
}

function median(values: number[]): number {
  const middle = values.toSorted((a, b) => a - b).slice((values.length - 1) >> 1, (values.length >> 1) + 1);
  return middle.reduce((sum, value) => sum + value) / middle.length;
}

function printRow(pair: string, server: string, cells: string[]): void {
  console.log(pair.padEnd(8) + server.padEnd(10) + cells.map((cell) => cell.padStart(12)).join(""));
}

/** Prints the medians of a server's runs. */
function printRuns(pair: string, server: string, runs: Run[], ...more: string[]): void {
  const columns = ["cpuMicros", "payloadKB", "seen", "updateHz"] as const;
  printRow(pair, server, [...columns.map((key) => median(runs.map((run) => run[key])).toFixed(1)), ...more]);
}

interface Pair {
  colyseus: Run & Load;
  worldmesh: Run;
}

function printPairs(label: string, pairs: Pair[]): void {
  const ratio = median(pairs.map((pair) => pair.worldmesh.cpuMicros / pair.colyseus.cpuMicros));
  printRuns(label, "Colyseus", pairs.map((pair) => pair.colyseus));
  printRuns("", "worldmesh", pairs.map((pair) => pair.worldmesh), ratio.toFixed(2));
}

function count(name: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${name} is ${JSON.stringify(text)}: give a whole number above 0`);
  return Number(text);
}

async function main(): Promise<void> {
  const { values } = parseArgs({
    options: {
      worldmesh: { type: "string", default: "bin/worldmesh" },
      players: { type: "string", default: "500" },
      pairs: { type: "string", default: "5" },
    },
  });
  const players = count("players", values.players);
  const wanted = count("pairs", values.pairs);

  console.log(`${values.players} players. CPU is per player and tick; the other figures are per player.\n`);
  printRow("pair", "server", ["CPU µs", "kB/s", "seen", "updates/s", "CPU ratio"]);
  const pairs: Pair[] = [];
  while (pairs.length < wanted) {
    // The order alternates, so that a machine that is warming up or slowing down favours neither.
    const pair =
      pairs.length % 2 === 0
        ? { colyseus: await runColyseus(players), worldmesh: await runWorldmesh(values.worldmesh, players) }
        : { worldmesh: await runWorldmesh(values.worldmesh, players), colyseus: await runColyseus(players) };
    printPairs(String(pairs.push(pair)), [pair]);
  }
  printPairs("median", pairs);

  const cores = Math.max(...pairs.map((pair) => pair.colyseus.clientCores));
  const inputs = Math.min(...pairs.map((pair) => pair.colyseus.inputsPerTick));
  console.log(`\nAt worst, the Colyseus clients took ${cores.toFixed(2)} of a core and sent ${inputs.toFixed(2)} inputs a tick each.`);
  if (cores > 0.9 || inputs < 0.95 || pairs.some((pair) => Math.min(pair.colyseus.updateHz, pair.worldmesh.updateHz) < 29)) {
    console.log("A server or its clients fell behind, so not every pair did equal work: use fewer players or a quieter machine.");
  }
}

await main().catch((error: unknown) => {
  console.error(`bench-peers: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
});
