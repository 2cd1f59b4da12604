import { join } from "node:path";
import { build } from "esbuild";
import type { Host } from "./host.ts";
import type { Lab } from "./lab.ts";
import { PROJECT } from "./project.ts";

/** Runs `fixtures/NAME.ts` on a host. It reads `[id, command, argument]`, and answers `id {"value" or "error": ...}`. */
export async function startFixture<Commands extends Record<string, (argument: never) => unknown>>(
  lab: Lab,
  host: Host,
  name: string,
  args: readonly string[],
) {
  const outfile = join(lab.folder, `${name}.mjs`);
  const entryPoints = [join(PROJECT, `test/lab/fixtures/${name}.ts`)];
  // Libraries in CommonJS ask for Node's modules by require.
  const banner = { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' };
  await build({ entryPoints, outfile, banner, bundle: true, format: "esm", platform: "node", external: ["koffi"] });
  const program = host.spawn([process.execPath, outfile, ...args]);
  let id = 0;
  async function ask<C extends keyof Commands>(
    command: C,
    ...argument: Parameters<Commands[C]>
  ): Promise<Awaited<ReturnType<Commands[C]>>> {
    const answer = program.child.next(new RegExp(`^${++id} `));
    program.child.write(`${JSON.stringify([id, command, ...argument])}\n`);
    const { value, error } = JSON.parse((await answer).text.replace(/^\d+ /, ""));
    if (error) throw Object.assign(new Error(error.message), error);
    return value;
  }
  return { program, ask };
}
