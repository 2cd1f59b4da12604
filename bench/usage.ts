import { readdirSync, readFileSync } from "node:fs";
import { now, sleep } from "../test/lab/lib/index.ts";
import { descendantsOf } from "../test/lab/lib/process-tree.ts";

export const withChildren = (pid: number): number[] => [pid, ...descendantsOf(pid)];

/** From the scheduler's own nanosecond count for each thread, since clock ticks are too coarse for an idle process. */
function cpuMs(pid: number): number {
  const threads = withChildren(pid).flatMap((each) =>
    readdirSync(`/proc/${each}/task`).map((task) => `/proc/${each}/task/${task}`),
  );
  return threads.reduce(
    (sum, thread) => sum + Number(readFileSync(`${thread}/schedstat`, "utf8").split(" ")[0]) / 1e6,
    0,
  );
}

/** Each process's share of one core over `ms`, in percent. */
export async function cpuPercent(pids: readonly number[], ms: number): Promise<number[]> {
  const [began, before] = [now(), pids.map(cpuMs)];
  await sleep(ms);
  return pids.map((pid, index) => ((cpuMs(pid) - (before[index] ?? 0)) / (now() - began)) * 100);
}

export function residentMiB(pid: number): number {
  return statusMiB(pid, /^VmRSS:\s+(\d+)/m);
}

export function peakMiB(pid: number): number {
  return statusMiB(pid, /^VmHWM:\s+(\d+)/m);
}

function statusMiB(pid: number, line: RegExp): number {
  return Number(line.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}
