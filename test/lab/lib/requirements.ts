import { accessSync, constants } from "node:fs";
import { join } from "node:path";
import { SEARCH_PATH } from "../../../src/demo/child.ts";

const PACKAGES = {
  ip: "iproute2",
  nft: "nftables",
  curl: "curl",
  mount: "mount",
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

/** A lab that cannot run fails: a skipped test would look like a passed one. */
export function checkRequirements(): void {
  if (process.platform !== "linux") throw new Error("The lab needs Linux, for its network namespaces.");
  if (process.getuid?.() !== 0) throw new Error("The lab needs root. Run scripts/test, which uses sudo for it.");
  const missing = Object.entries(PACKAGES).filter(([program]) => findProgram(program) === undefined);
  if (missing.length > 0) {
    const names = missing.map(([program, name]) => `${program} (package ${name})`).join(", ");
    throw new Error(`The lab needs ${names}. Run scripts/test, which installs what is missing.`);
  }
}
