// Finds import circles. Imports of types count too, which ESLint's rules for circles pass over.
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import ts from "typescript";

const importsOf = (file) =>
  ts
    .preProcessFile(readFileSync(file, "utf8"))
    .importedFiles.filter(({ fileName }) => fileName.startsWith("."))
    .map(({ fileName }) => path.resolve(path.dirname(file), fileName.replace(/\.js$/, ".ts")))
    .filter(existsSync);

/** Returns circles that the files lead to, each as a list of files that ends with its first. */
export function circlesFrom(files) {
  const [circles, done] = [[], new Set()];
  const visit = (file, chain) => {
    if (chain.includes(file)) circles.push([...chain.slice(chain.indexOf(file)), file]);
    else if (!done.has(file)) for (const next of new Set(importsOf(file))) visit(next, [...chain, file]);
    done.add(file);
  };
  for (const file of files) visit(file, []);
  return circles;
}
