import { chmod, rm } from "node:fs/promises";
import { build } from "esbuild";

await rm("dist", { recursive: true, force: true });
await build({
  entryPoints: { buoy: "src/cli/main.ts" },
  outdir: "dist",
  bundle: true,
  // Each command loads only its own chunk, so `--help` works where koffi has no binary.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.20",
  external: ["koffi"],
  // Bundled CommonJS packages call require() for Node's own modules.
  banner: {
    js: 'import { createRequire as __require_for } from "node:module"; const require = __require_for(import.meta.url);',
  },
  logLevel: "warning",
});
await chmod("dist/buoy.js", 0o755);
