import { readdirSync, readFileSync } from "node:fs";

/** The fields of /proc/PID/stat that follow the program's name: state, parent and so on. */
function statOf(pid: number): string[] | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    return stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  } catch {
    return undefined;
  }
}

/** A zombie counts as dead: it holds no namespace, and a container may have no init to reap it. */
export function isAlive(pid: number): boolean {
  return (statOf(pid)?.[0] ?? "Z") !== "Z";
}

export function descendantsOf(ancestor: number): number[] {
  const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
  const parents = new Map(pids.map((pid) => [pid, Number(statOf(pid)?.[1])]));
  const below = (parent: number): number[] =>
    pids.filter((pid) => parents.get(pid) === parent).flatMap((pid) => [pid, ...below(pid)]);
  return below(ancestor);
}
