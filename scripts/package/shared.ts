import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import manifest from "../../package.json" with { type: "json" };
import { codeOf, OperatorError } from "../../src/base/errors.ts";

export const PROJECT = fileURLToPath(new URL("../..", import.meta.url));
export const CACHE = join(process.env.BUOY_TOOLS ?? join(PROJECT, ".tools"), "package");
export const VERSION = manifest.version;
/** Where the image keeps Node and the program. */
export const HOME = "/opt/buoy";

export const ARCHITECTURES = ["amd64", "arm64"] as const;
export type Architecture = (typeof ARCHITECTURES)[number];
/** As Node and npm spell them. */
export const CPU: Readonly<Record<Architecture, string>> = { amd64: "x64", arm64: "arm64" };

export function say(message: string): void {
  console.error(`==> ${message}`);
}

/** Runs a program that must succeed, and returns its standard output. */
export function run(program: string, args: readonly string[], cwd?: string): string {
  const { error, status, stdout, stderr } = spawnSync(program, args, { cwd, encoding: "utf8", maxBuffer: 1 << 26 });
  if (error) throw new OperatorError(`cannot run ${program} (${codeOf(error)})`, { fix: "Install it." });
  if (status !== 0)
    throw new OperatorError(`${program} failed: ${(stderr || stdout).trim()}`, { fix: "Mend that, and try again." });
  return stdout;
}

export function put(path: string, content: string | Uint8Array, mode = 0o644): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode });
}
