import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../../../src/base/errors.ts";
import { findProgram } from "../../../../src/demo/programs.ts";
import { PROJECT } from "../project.ts";
import { downloadReleases, KUBERNETES_PROGRAMS, KUBERNETES_VERSION, MAKERS, type Origins } from "./releases.ts";

const NAMES = [...KUBERNETES_PROGRAMS, "etcd"] as const;
const CONDA_PACKAGES = [`kubernetes=${KUBERNETES_VERSION}`, "etcd=3.4.16"];

/** Each program's path. They are never put on a PATH: conda-forge's package also holds a kubelet, which must not run. */
export type Tools = Readonly<Record<(typeof NAMES)[number], string>>;

export interface Sources {
  readonly searchPath: string;
  readonly cache: string;
  readonly origins: Origins;
  readonly say: (message: string) => void;
}

/** From PATH if all are there, so that versions match; else from conda-forge; else from the makers' releases. */
export async function kubernetesTools({
  searchPath = process.env.PATH ?? "",
  cache = process.env.BUOY_TOOLS ?? join(PROJECT, ".tools"),
  origins = MAKERS,
  say = console.error,
}: Partial<Sources> = {}): Promise<Tools> {
  const home = join(cache, `kubernetes-${KUBERNETES_VERSION}`);
  const present = findAll(searchPath) ?? findAll(join(home, "bin"));
  if (present) return present;

  const micromamba = findProgram("micromamba", searchPath);
  const installers = {
    ...(micromamba && { "conda-forge": (folder: string) => installFromConda(micromamba, folder) }),
    "the makers' releases": (folder: string) => downloadReleases(folder, origins),
  };
  const failures: string[] = [];
  for (const [source, install] of Object.entries(installers)) {
    say(`Fetching ${NAMES.join(", ")} from ${source} into ${home}`);
    await installWhole(home, install).catch((error) => failures.push(`${source}: ${messageOf(error).trim()}`));
    const installed = findAll(join(home, "bin"));
    if (installed) return installed;
  }
  throw new Error(
    [`The lab needs ${NAMES.join(", ")}. Put them on PATH: fetching them failed.`, ...failures].join("\n"),
  );
}

function findAll(searchPath: string): Tools | undefined {
  const entries = NAMES.map((name) => [name, findProgram(name, searchPath)]);
  return entries.every(([, path]) => path !== undefined) ? Object.fromEntries(entries) : undefined;
}

/** `home` appears complete or not at all, even when two runs install at once. */
async function installWhole(home: string, install: (folder: string) => Promise<unknown>): Promise<void> {
  await mkdir(join(home, ".."), { recursive: true });
  const staging = await mkdtemp(`${home}.partial-`);
  try {
    await install(join(staging, "prefix"));
    if (!existsSync(home)) await rename(join(staging, "prefix"), home);
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

function installFromConda(micromamba: string, folder: string): Promise<unknown> {
  const channel = ["--override-channels", "--channel", "conda-forge"];
  return promisify(execFile)(micromamba, [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    folder,
    ...channel,
    ...CONDA_PACKAGES,
  ]);
}
