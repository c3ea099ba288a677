// The repository's TypeScript, which this one toolchain builds, lints and tests. A tree has its
// source in src/, may have tests in test/, and has a tsconfig.json beside each.
import { existsSync, readdirSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const library = fileURLToPath(new URL("..", import.meta.url));
export const root = path.join(library, "../..");
export const tsc = path.join(library, "node_modules/typescript/bin/tsc");

export const pages = ["cmd/worldmesh/internal/play", "shard/internal/admin/map", "shard/internal/admin/client"]
  .map((page) => path.join(root, page))
  .filter((page) => existsSync(path.join(page, "src")));

export const trees = [library, ...pages];

/** The names in a folder, which need not exist. */
export const namesIn = (folder) => (existsSync(folder) ? readdirSync(folder).sort() : []);
