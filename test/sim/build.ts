import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";
import type { Simulator } from "./player.ts";
import type { Rule } from "./rules.ts";

const ENTRIES = { ownership: "simulate.ts", services: "services/simulate.ts" };
type Subject = keyof typeof ENTRIES;

function without(subject: Subject, { rule, file, find, put }: Rule): Plugin {
  return {
    name: "without a rule",
    setup: (bundler) =>
      bundler.onLoad({ filter: new RegExp(`plan/${subject}/${file}$`) }, async ({ path }) => {
        const parts = (await readFile(path, "utf8")).split(find);
        if (parts.length !== 2)
          throw new Error(`"${rule}": update rules.ts, whose text is in ${file} ${parts.length - 1} times`);
        return { contents: parts.join(put), loader: "ts" };
      }),
  };
}

/** The simulator as one script, which runs several times faster than through a test runner's module loader. */
export async function simulatorSource(subject: Subject, missing?: Rule): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL(ENTRIES[subject], import.meta.url))],
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    logLevel: "silent",
    plugins: missing ? [without(subject, missing)] : [],
  });
  return outputFiles[0]?.text ?? "";
}

export function loadSimulator(source: string): Simulator {
  const module = { exports: {} };
  new Function("module", "require", source)(module, createRequire(import.meta.url));
  return module.exports as Simulator;
}

export async function buildSimulator(subject: Subject, missing?: Rule): Promise<Simulator> {
  return loadSimulator(await simulatorSource(subject, missing));
}
