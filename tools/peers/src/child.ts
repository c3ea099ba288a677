// The server and its clients are child processes, which answer the parent with their totals.

import { fork } from "node:child_process";
import { once } from "node:events";

export interface Usage {
  cpuMicros: number;
  seconds: number;
}

export type ServerTotals = Usage & Record<"ticks" | "port", number>;
export type ClientTotals = Usage & Record<"inputs" | "bytes" | "patches" | "decoded" | "seen", number>;

/** Makes this process a child. Until it is called, the parent waits. */
export function report(totals: (usage: Usage) => ServerTotals | ClientTotals): void {
  const send = () => {
    const { user, system } = process.cpuUsage();
    process.send?.(totals({ cpuMicros: user + system, seconds: performance.now() / 1000 }));
  };
  process.on("message", send);
  process.on("disconnect", () => process.exit(1));
  send();
}

export interface Child<T> {
  /** The totals when the child became ready. */
  ready: Promise<T>;
  sample(): Promise<T>;
  stop(): Promise<void>;
}

export function start<T extends Usage>(name: string, ...args: number[]): Child<T> {
  const child = fork(new URL(`${name}.js`, import.meta.url), args.map(String), {
    // Like GOMAXPROCS=1, this keeps the garbage collector off other cores.
    execArgv: ["--single-threaded-gc"],
    env: { ...process.env, NODE_ENV: "production" },
  });
  const exited = once(child, "exit");
  const next = () =>
    Promise.race([
      once(child, "message").then(([totals]) => totals as T),
      exited.then(() => Promise.reject(new Error(`the ${name} process ended early: see its message above`))),
    ]);
  return {
    ready: next(),
    sample() {
      child.send("sample", () => undefined); // next reports a child that has gone
      return next();
    },
    async stop() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
