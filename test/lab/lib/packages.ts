import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { PROJECT } from "./project.ts";

/** Makes this machine's tarball, image or rootfs in `folder`, around the Node that runs the test. Returns its path. */
export async function makePackage(kind: "tarball" | "image" | "rootfs", folder: string): Promise<string> {
  const args = ["--import=tsx", "scripts/package.ts", kind, "--node", process.execPath, "--out", folder];
  return (await promisify(execFile)(process.execPath, args, { cwd: PROJECT })).stdout.trim();
}
