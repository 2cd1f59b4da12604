// Programs that only the long tests of installing need.
import { execFile, spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { findProgram } from "../../../../src/demo/programs.ts";
import { PROJECT } from "../project.ts";

const HOME = join(process.env.BUOY_TOOLS ?? join(PROJECT, ".tools"), "install");
const FOLDERS = ["conda/bin", "linters/bin", "debian/usr/bin"];
export const SEARCH = [process.env.PATH, ...FOLDERS.map((folder) => join(HOME, folder))].join(":");
const LINTERS =
  "micromamba create --yes --quiet --prefix ./linters --override-channels --channel conda-forge actionlint ansible-lint";

const SOURCES = {
  helm: "micromamba create --yes --quiet --prefix ./conda --override-channels --channel conda-forge kubernetes-helm",
  actionlint: LINTERS,
  "ansible-lint": LINTERS,
  // Installing the package would start a server.
  promtool: "apt-get -qq download prometheus && dpkg -x prometheus_*.deb debian && rm prometheus_*.deb",
};

/** From PATH, else fetched into .tools/. */
export async function needProgram(name: keyof typeof SOURCES): Promise<string> {
  if (!findProgram(name, SEARCH)) {
    mkdirSync(HOME, { recursive: true });
    await promisify(execFile)("sh", ["-c", SOURCES[name]], { cwd: HOME }).catch((error) => console.error(error.stderr));
  }
  const path = findProgram(name, SEARCH);
  if (path === undefined) throw new Error(`This test needs ${name}. Put it on PATH: fetching it failed.`);
  return path;
}

/** For programs that touch no network. Returns the standard output, or throws with all of it. */
export function run(program: string, args: readonly string[], input = ""): string {
  const { status, stdout, stderr, error } = spawnSync(program, args, {
    input,
    encoding: "utf8",
    cwd: PROJECT,
    timeout: 120_000,
  });
  if (error && "code" in error && error.code === "ENOENT") throw new Error(`This test needs ${program}. Install it.`);
  if (status !== 0) throw new Error(`${program} ended with ${status}: ${stdout}${stderr}`);
  return stdout;
}

export function printed(args: readonly string[], input?: string): string {
  return run(process.execPath, ["dist/buoy.js", ...args], input);
}
