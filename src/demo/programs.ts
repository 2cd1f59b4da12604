import { accessSync, constants } from "node:fs";
import { join } from "node:path";

/** An ordinary user's PATH leaves out the folders that hold `ip` and `nft`. */
export const SEARCH_PATH = `${process.env.PATH ?? "/usr/bin:/bin"}:/usr/sbin:/sbin`;

/** What it takes to build a network of namespaces, each with its package. */
export const NAMESPACE_PROGRAMS = {
  ip: "iproute2",
  unshare: "util-linux",
  nsenter: "util-linux",
  setpriv: "util-linux",
};

export function findProgram(name: string, searchPath = SEARCH_PATH): string | undefined {
  const candidates = searchPath.split(":").map((folder) => join(folder, name));
  return candidates.find((path) => {
    try {
      accessSync(path, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/** As in "ip (package iproute2), nft (package nftables)". Empty when all are there. */
export function missingPrograms(packages: Readonly<Record<string, string>>): string {
  const missing = Object.entries(packages).filter(([program]) => findProgram(program) === undefined);
  return missing.map(([program, name]) => `${program} (package ${name})`).join(", ");
}
