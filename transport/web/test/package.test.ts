import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";

const library = path.resolve("transport/web");

test("the packed client installs alone, runs, and type-checks the README's example", (t) => {
  const project = mkdtempSync(path.join(tmpdir(), "worldmesh-package-"));
  t.after(() => {
    rmSync(project, { recursive: true });
  });
  const run = (command: string, ...args: string[]): string => {
    try {
      return execFileSync(command, args, { cwd: project, encoding: "utf8", stdio: "pipe" });
    } catch (error) {
      return assert.fail(`${String(error)}\n${(error as { stdout?: string }).stdout ?? ""}`);
    }
  };
  const write = (name: string, text: string): void => {
    writeFileSync(path.join(project, name), text);
  };

  write("package.json", `{"type": "module"}`);
  execFileSync("npm", ["pack", "--silent", "--pack-destination", project], { cwd: library });
  const tarball = readdirSync(project).find((name) => name.endsWith(".tgz"));
  run("npm", "install", "--offline", "--no-audit", "--no-fund", `./${tarball ?? "nothing was packed"}`);
  assert.deepEqual(
    readdirSync(path.join(project, "node_modules")).filter((name) => !name.startsWith(".")),
    ["@worldmesh"],
  );

  const script = `import { connect } from "@worldmesh/client";
    delete globalThis.WebSocket;
    await connect({ server: { address: "127.0.0.1:1" }, guest: "ada" }).catch((error) => console.log(error.code));`;
  assert.equal(run(process.execPath, "--input-type=module", "--eval", script), "unsupported\n");

  const readme = readFileSync(path.join(project, "node_modules/@worldmesh/client/README.md"), "utf8");
  const example = /```ts\n(.*?)```/s.exec(readme)?.[1];
  assert.ok(example);
  write("main.ts", `${example}\n// @ts-expect-error\nclient.replica.send("control", { X: "east" });\n`);
  const options = ["--strict", "--noEmit", "--skipDefaultLibCheck", "--module", "nodenext", "--target", "es2022"];
  run(process.execPath, path.join(library, "node_modules/typescript/bin/tsc"), ...options, "main.ts");
});
