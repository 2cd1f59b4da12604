// How the image is started. The Dockerfile repeats `configOf`, and a test compares them.
import { join } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import type { ImageConfig } from "./oci.ts";
import { HOME, put } from "./shared.ts";

/** Each path, and the arguments that it puts before the caller's. */
const ENTRY_POINTS: Readonly<Record<string, readonly string[]>> = {
  "/usr/local/bin/buoy": [],
  "/kube-vip": [],
  "/kube-vip-cloud-provider": ["cloud-provider"],
};

/** The image has no shell, so Node is the interpreter. */
const script = (args: readonly string[]): string => `#!${HOME}/node
// The kernel names a process after its script, and buoy takes one named kube-vip for a rival.
try {
  require("node:fs").writeFileSync("/proc/self/comm", "buoy");
} catch {}
process.argv.splice(2, 0, ...${JSON.stringify(args)});
import("${HOME}/dist/buoy.js");
`;

export function addEntryPoints(root: string): void {
  for (const [path, args] of Object.entries(ENTRY_POINTS)) put(join(root, path), script(args), 0o755);
}

export function configOf(): ImageConfig {
  return {
    Entrypoint: ["/usr/local/bin/buoy"],
    Env: ["PATH=/usr/local/bin:/usr/sbin"],
    Labels: {
      "org.opencontainers.image.title": "buoy",
      "org.opencontainers.image.description": manifest.description,
      "org.opencontainers.image.licenses": manifest.license,
      "org.opencontainers.image.version": manifest.version,
    },
  };
}
