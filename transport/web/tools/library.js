// Compiles the client into dist/, for `npm pack`.
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import path from "node:path";
import { library, tsc } from "./trees.js";

const dist = path.join(library, "dist");
rmSync(dist, { recursive: true, force: true });
execFileSync(process.execPath, [tsc, "-p", library, "--noEmit", "false", "--declaration", "--outDir", dist], {
  stdio: "inherit",
});
