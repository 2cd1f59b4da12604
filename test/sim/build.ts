import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";
import type { Rule } from "./rules.ts";
import type * as Simulator from "./simulate.ts";

function without({ rule, file, find, put }: Rule): Plugin {
  return {
    name: "without a rule",
    setup: (bundler) =>
      bundler.onLoad({ filter: new RegExp(`plan/ownership/${file}$`) }, async ({ path }) => {
        const parts = (await readFile(path, "utf8")).split(find);
        if (parts.length !== 2)
          throw new Error(`"${rule}": update rules.ts, whose text is in ${file} ${parts.length - 1} times`);
        return { contents: parts.join(put), loader: "ts" };
      }),
  };
}

/** The simulator as one script, which runs several times faster than through a test runner's module loader. */
export async function simulatorSource(missing?: Rule): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL("simulate.ts", import.meta.url))],
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    logLevel: "silent",
    plugins: missing ? [without(missing)] : [],
  });
  return outputFiles[0]?.text ?? "";
}

export function loadSimulator(source: string): typeof Simulator {
  const module = { exports: {} };
  new Function("module", "require", source)(module, createRequire(import.meta.url));
  return module.exports as typeof Simulator;
}
