import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, renameSync } from "node:fs";
import { join } from "node:path";
import type { Host } from "./host.ts";
import { PROJECT } from "./project.ts";

/** The last release. Change it after each one. */
export const PREVIOUS_COMMIT = "8bd4861898d3c6dbf658fe7618b1837cb5920228";

const MOUNT = "/run/lab/previous";

/** The folder of the previous release's source and build. It is made from git's history, once. */
export function previousRelease(): string {
  const cache = process.env.BUOY_TOOLS ?? join(PROJECT, ".tools");
  const folder = join(cache, `buoy-${PREVIOUS_COMMIT.slice(0, 12)}`);
  if (existsSync(folder)) return folder;
  if (spawnSync("git", ["cat-file", "-e", `${PREVIOUS_COMMIT}^{commit}`], { cwd: PROJECT }).status !== 0)
    throw new Error(
      `The previous release, commit ${PREVIOUS_COMMIT}, is not in this copy of the project. ` +
        "In a shallow clone, run `git fetch --unshallow`. An unpacked archive has no history, so clone it instead.",
    );
  mkdirSync(cache, { recursive: true });
  const cwd = mkdtempSync(`${folder}.partial-`);
  const input = execFileSync("git", ["archive", PREVIOUS_COMMIT], { cwd: PROJECT, maxBuffer: 1 << 28 });
  execFileSync("tar", ["-x"], { cwd, input });
  execFileSync("npm", ["ci", "--ignore-scripts", "--prefer-offline", "--no-audit"], { cwd, stdio: "inherit" });
  execFileSync(process.execPath, ["--import=tsx", "scripts/build.ts"], { cwd, stdio: "inherit" });
  chmodSync(cwd, 0o755);
  renameSync(cwd, folder);
  return folder;
}

/** Shows the previous release to these hosts, and returns the `program` with which they run it. */
export async function mountPrevious(hosts: readonly Host[]): Promise<string> {
  const script = `mkdir -p ${MOUNT} && mount -n -o bind,ro "$0" ${MOUNT}`;
  const folder = previousRelease();
  await Promise.all(hosts.map((host) => host.run(["sh", "-ec", script, folder])));
  return `${MOUNT}/dist/buoy.js`;
}
