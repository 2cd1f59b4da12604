import { readdirSync, readFileSync, statSync } from "node:fs";

/** Finds a live process of one of these names in our network namespace. A container sees only its own. */
export function findProcess(names: readonly string[]): string | undefined {
  const ours = networkOf("self");
  for (const pid of readdirSync("/proc")) {
    if (!/^\d+$/.test(pid) || Number(pid) === process.pid) continue;
    try {
      const name = readFileSync(`/proc/${pid}/comm`, "utf8").trim();
      if (names.includes(name) && networkOf(pid) === ours) return `${name} (process ${pid})`;
    } catch {
      // It ended meanwhile.
    }
  }
  return undefined;
}

/** /proc/PID/ns/net would need SYS_PTRACE. This file is open to all, and has an inode for each namespace. */
function networkOf(pid: string): number {
  return statSync(`/proc/${pid}/net/dev`).ino;
}
