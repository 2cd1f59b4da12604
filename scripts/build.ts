// Bundles the program into dist/. Chunks of earlier builds stay, since a running daemon may yet load them, unless
// `--clean` is given, as it is for a release.
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { type BuildOptions, build, type OutputFile } from "esbuild";
import { noticesFor } from "./package/notices.ts";

const OUT = "dist";
const PROGRAM = "buoy.js";

const common = {
  outdir: OUT,
  write: false,
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20.20",
  external: ["koffi", "minijinja-js"],
  // Bundled CommonJS packages call require() for Node's own modules.
  banner: {
    js: 'import { createRequire as __require_for } from "node:module"; const require = __require_for(import.meta.url);',
  },
  logLevel: "warning",
} satisfies BuildOptions;

/** A reader sees the old file or the new one, never a part. */
async function publish({ path, contents }: Pick<OutputFile, "path" | "contents">): Promise<void> {
  if ((await readFile(path).catch(() => undefined))?.equals(contents)) return;
  const partial = `${path}.${process.pid}.partial`;
  await writeFile(partial, contents, { mode: basename(path) === PROGRAM ? 0o755 : 0o644 });
  await rename(partial, path);
}

const results = await Promise.all([
  // Each command loads only its own chunk, so `--help` works where koffi has no binary.
  build({ ...common, entryPoints: { buoy: "src/cli/main.ts" }, splitting: true }),
  build({ ...common, entryPoints: { "demo-agent": "src/demo/agent.ts" } }),
  build({ ...common, entryPoints: { "bfd-worker": "src/announce/bgp/bfd-worker.ts" } }),
  build({ ...common, entryPoints: { "vrrp-worker": "src/elect/vrrp/worker.ts" } }),
  build({ ...common, entryPoints: { "web-worker": "src/daemon/web/worker.ts" } }),
  build({
    ...common,
    entryPoints: ["ts", "css", "html", "svg"].map((kind) => `src/daemon/web/page/page.${kind}`),
    loader: { ".html": "copy", ".svg": "copy" },
    platform: "browser",
    target: "es2022",
    banner: {},
  }),
  build({ ...common, entryPoints: { jinja: "src/doctor/read/ansible/jinja/main.ts" } }),
]).catch(() => process.exit(1)); // esbuild has printed the errors
const code = results.flatMap((result) => result.outputFiles);
const files = [...code, { path: join(OUT, "NOTICES.txt"), contents: noticesFor(code) }];

// Chunks are named after their content, so once they are in place, replacing the entry point switches builds at once.
await mkdir(OUT, { recursive: true });
await Promise.all(files.filter(({ path }) => basename(path) !== PROGRAM).map(publish));
await Promise.all(files.filter(({ path }) => basename(path) === PROGRAM).map(publish));

if (process.argv.includes("--clean")) {
  const current = new Set(files.map(({ path }) => basename(path)));
  const stale = (await readdir(OUT)).filter((name) => !current.has(name) && !name.endsWith(".partial"));
  await Promise.all(stale.map((name) => rm(join(OUT, name), { recursive: true, force: true })));
}
