// Type-checks and lints every tree, or those whose folders the arguments name.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import path from "node:path";
import { ESLint } from "eslint";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";
import { circlesFrom } from "./circles.js";
import { root, trees, tsc } from "./trees.js";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];
const config = defineConfig({
  files: ["**/*.ts"],
  extends: [typescript.configs.strictTypeChecked, typescript.configs.stylisticTypeChecked],
  languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: root } },
  rules: {
    eqeqeq: "error",
    "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Text stays text." }))],
    "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    "@typescript-eslint/no-floating-promises": [
      "error",
      { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: ["test", "describe", "it"] }] },
    ],
  },
});

const names = process.argv.slice(2);
const chosen = trees.filter((tree) => names.length === 0 || names.includes(path.basename(tree)));
const within = (...folders) =>
  chosen.flatMap((tree) => folders.map((name) => path.join(tree, name))).filter(existsSync);

for (const project of within(".", "test")) {
  if (spawnSync(process.execPath, [tsc, "-p", project], { stdio: "inherit" }).status !== 0) process.exitCode = 1;
}
const eslint = new ESLint({ cwd: root, overrideConfigFile: true, overrideConfig: config });
const results = await eslint.lintFiles(within("src", "test"));
if (results.some((result) => result.messages.length > 0)) {
  console.error(await (await eslint.loadFormatter()).format(results));
  process.exitCode = 1;
}
for (const circle of circlesFrom(results.map((result) => result.filePath))) {
  const files = circle.map((file) => path.relative(root, file)).join(" -> ");
  console.error(`an import circle: ${files}; move what they share into a file of its own`);
  process.exitCode = 1;
}
