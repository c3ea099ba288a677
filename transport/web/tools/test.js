// Runs every tree's test/*.test.ts, or those whose file names hold an argument.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { buildSync } from "esbuild";
import { namesIn, root, trees } from "./trees.js";

const words = process.argv.slice(2);
const wanted = (name) => name.endsWith(".test.ts") && (words.length === 0 || words.some((word) => name.includes(word)));
const entryPoints = trees.flatMap((tree) =>
  namesIn(path.join(tree, "test"))
    .filter(wanted)
    .map((name) => path.join(tree, "test", name)),
);

const outdir = mkdtempSync(path.join(tmpdir(), "worldmesh-web-"));
try {
  const { metafile } = buildSync({
    absWorkingDir: root,
    entryPoints,
    outdir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    platform: "node",
    format: "esm",
    sourcemap: "inline",
    metafile: true,
  });
  // Tests read files by their paths from the repository's root.
  const args = ["--enable-source-maps", "--test", "--test-reporter=spec", ...Object.keys(metafile.outputs)];
  process.exitCode = spawnSync(process.execPath, args, { cwd: root, stdio: "inherit" }).status ?? 1;
} finally {
  rmSync(outdir, { recursive: true });
}
