import { missingPrograms, NAMESPACE_PROGRAMS } from "../../../src/demo/programs.ts";

/** A lab that cannot run fails: a skipped test would look like a passed one. */
export function checkRequirements(): void {
  if (process.platform !== "linux") throw new Error("The lab needs Linux, for its network namespaces.");
  if (process.getuid?.() !== 0) throw new Error("The lab needs root. Run scripts/test, which uses sudo for it.");
  const missing = missingPrograms({ ...NAMESPACE_PROGRAMS, nft: "nftables", curl: "curl", mount: "mount" });
  if (missing) throw new Error(`The lab needs ${missing}. Run scripts/test, which installs what is missing.`);
}
