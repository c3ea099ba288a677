// Times the replica on recorded snapshots, for BenchmarkDecoding in clients/, which describes the file.
//   decoding FILE ROUNDS
import { readFileSync } from "node:fs";
import { Reader } from "../src/codec.js";
import { LiveReplica } from "../src/replica.js";
import { readWelcome } from "../src/wire.js";

const HEADER = 9;
const [path = "", rounds] = process.argv.slice(2);

const packets: { datagram: boolean; now: number; data: Uint8Array }[] = [];
for (let rest = readFileSync(path); rest.length > 0; ) {
  const [datagram, end] = [rest[0] === 1, HEADER + rest.readUInt32LE(5)];
  const data = new Uint8Array(rest.subarray(HEADER, end));
  packets.push({ datagram, now: rest.readUInt32LE(1), data: datagram ? data : new Reader(data).bytes() });
  rest = rest.subarray(end);
}
const welcome = readWelcome(packets.shift()?.data ?? new Uint8Array());
const sink = { datagram: () => undefined, message: () => undefined };

let fastest = Infinity;
let view: number[] = [];
for (let round = 0; round < Number(rounds); round++) {
  const replica = new LiveReplica(welcome);
  const began = performance.now();
  for (const { datagram, now, data } of packets) {
    if (datagram) replica.receiveDatagram(data, now);
    else replica.receiveMessage(data, now);
    replica.flush(now, sink);
  }
  fastest = Math.min(fastest, performance.now() - began);
  view = [replica.stats.snapshots, replica.others().length, replica.stats.viewErrors];
}
console.log([fastest, ...view].join(" "));
