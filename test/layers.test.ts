// The linter's rules for the layers, tried on made-up files beside a copy of its configuration.
import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, test } from "vitest";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
/** From the top down. */
const LAYERS = [
  ["cli", "daemon", "demo"],
  ["doctor", "manifest"],
  ["elect", "announce", "services"],
  ["linux", "kube", "etcd"],
  ["config", "plan"],
  ["proto"],
  ["base"],
];
const FOLDERS = LAYERS.flat();
const PURE = ["config", "plan", "proto", "base"];
const DRIVERS = ["doctor", "manifest", "elect", "announce", "services"];

const depth = (folder: string) => LAYERS.findIndex((layer) => layer.includes(folder));
const importing = (path: string) => `import { x } from "${path}"; export const y = x;`;
const using = (global: string) => `export const y = ${global};`;

const SYSTEM = ["koffi", "node:net", "node:tls", "node:http", "node:https", "node:dgram", "node:child_process"].map(
  importing,
);
const IMPURE = [
  ...["node:fs", "node:fs/promises", "node:os", "node:timers/promises", "node:perf_hooks", "fs"].map(importing),
  ...["Date.now()", "performance.now()", "process.env", "setTimeout", "setInterval", "setImmediate", "fetch"].map(
    using,
  ),
];
const HARMLESS = ["node:crypto", "node:buffer", "zod/mini"].map(importing);
/** Each way to reach a folder, from one level inside another. */
const reaching = (folder: string) => [
  importing(`../../${folder}/x.ts`),
  importing(`../../${folder}/deep/x.ts`),
  `import type { X } from "../../${folder}/x.ts"; export type Y = X;`,
  `export { x } from "../../${folder}/x.ts";`,
  using(`import("../../${folder}/x.ts")`),
];
const LINES = [...SYSTEM, ...IMPURE, ...HARMLESS, ...FOLDERS.flatMap(reaching)];

const refused = new Map<string, Set<string | undefined>>();

// One run for all: every folder gets a file that holds every line.
beforeAll(() => {
  const cwd = mkdtempSync(join(tmpdir(), "buoy-layers-"));
  try {
    copyFileSync(join(ROOT, "biome.json"), join(cwd, "biome.json"));
    const source = LINES.map((line, n) => line.replace(/\b[xyXY]\b(?!\.ts)/g, `$&${n}`)).join("\n");
    for (const folder of FOLDERS) {
      const path = join(cwd, "src", folder, "inner", "probe.ts");
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, source);
      refused.set(folder, new Set());
    }
    const args = ["lint", "--vcs-enabled=false", "--reporter=github", "--max-diagnostics=none", "src"];
    const { stdout, stderr, error } = spawnSync(join(ROOT, "node_modules/.bin/biome"), args, { cwd, encoding: "utf8" });
    const found = [...stdout.matchAll(/^::(?:error|warning) .*?src\/(\w+)\/inner\/probe\.ts,line=(\d+)/gm)];
    if (found.length === 0) throw new Error(`the linter refused nothing: ${error ?? stderr}`);
    for (const [, folder = "", line] of found) refused.get(folder)?.add(LINES[Number(line) - 1]);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}, 30_000);

function among(lines: string[], folder: string): string[] {
  return lines.filter((line) => refused.get(folder)?.has(line));
}

test("every folder of the source has a layer", () => {
  const folders = readdirSync(join(ROOT, "src"), { withFileTypes: true }).filter((entry) => entry.isDirectory());
  expect(FOLDERS).toEqual(expect.arrayContaining(folders.map(({ name }) => name)));
});

test.each(FOLDERS)("%s may import from its own layer and below, and not from above", (folder) => {
  const above = FOLDERS.filter((other) => depth(other) < depth(folder));
  expect(among(FOLDERS.flatMap(reaching), folder)).toEqual(above.flatMap(reaching));
});

test.each(PURE)("%s has no I/O and no clock", (folder) => {
  expect(among([...SYSTEM, ...IMPURE, ...HARMLESS], folder)).toEqual([...SYSTEM, ...IMPURE]);
});

test.each(DRIVERS)("%s has a clock, but no sockets or system calls", (folder) => {
  expect(among([...SYSTEM, using("setTimeout"), using("performance.now()")], folder)).toEqual(SYSTEM);
});

test.each(["linux", "kube", "etcd"])("%s may talk to the system", (folder) => {
  expect(among([...SYSTEM, importing("node:fs")], folder)).toEqual([]);
});
