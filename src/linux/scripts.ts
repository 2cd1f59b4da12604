// Other people's programs: finding them, judging who could change them, and running them.
import { spawn } from "node:child_process";
import { accessSync, constants, lstatSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { codeOf } from "../base/errors.ts";
import { tolerating } from "./errors.ts";

const USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const KILL_AFTER_MS = 2000;
const MOST_LINKS = 40;
const MODE = { sticky: 0o1000, groupWrite: 0o020, otherWrite: 0o002 } as const;
const CAP = { kill: 5, setgid: 6, setuid: 7 } as const;

export interface Identity {
  readonly uid: number;
  readonly gid: number;
}

export interface Program extends Identity {
  readonly path: string;
  readonly words: readonly string[];
}

export const ownIdentity = (): Identity => ({ uid: process.geteuid?.() ?? 0, gid: process.getegid?.() ?? 0 });
const searchPath = (): string => process.env.PATH || USUAL_PATH;

function entryIn(file: string, name: string): string[] | undefined {
  const lines = tolerating(["ENOENT"], () => readFileSync(file, "utf8"))?.split("\n");
  return lines?.map((line) => line.split(":")).find(([first, , id = ""]) => first === name && /^\d+$/.test(id));
}

export function findUser(name: string): Identity | undefined {
  const entry = entryIn("/etc/passwd", name) ?? (name === "root" ? ["root", "", "0", "0"] : undefined);
  return entry && { uid: Number(entry[2]), gid: Number(entry[3]) };
}

export function findGroup(name: string): number | undefined {
  const entry = entryIn("/etc/group", name);
  return entry && Number(entry[2]);
}

/** Whether we could start a program as them, and end it. */
export function mayBecome({ uid, gid }: Identity): boolean {
  const own = ownIdentity();
  if (uid === own.uid && gid === own.gid) return true;
  const [, effective = "0"] = /^CapEff:\s*(\w+)/m.exec(readFileSync("/proc/self/status", "utf8")) ?? [];
  return Object.values(CAP).every((bit) => (BigInt(`0x${effective}`) >> BigInt(bit)) & 1n);
}

/** The full path of an executable file. A bare name is looked for along PATH. */
export function findProgram(name: string): string | undefined {
  const folders = name.includes("/")
    ? [""]
    : searchPath()
        .split(":")
        .filter((folder) => folder.startsWith("/"));
  return folders
    .map((folder) => resolve(folder, name))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return statSync(path).isFile();
      } catch {
        return false;
      }
    });
}

/** The first file or folder on the way to `path`, through every symbolic link, that anyone but root could change. */
export function openToOthers(path: string): string | undefined {
  const parts = path.split("/");
  let [at, links] = ["/", 0];
  for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
    at = join(at, part);
    const stats = lstatSync(at);
    const isWritable = stats.mode & MODE.otherWrite || (stats.mode & MODE.groupWrite && stats.gid !== 0);
    const isGuarded = stats.isSymbolicLink() || (stats.isDirectory() && stats.mode & MODE.sticky);
    if (stats.uid !== 0 || (isWritable && !isGuarded) || links > MOST_LINKS) return at;
    if (!stats.isSymbolicLink()) continue;
    const target = readlinkSync(at);
    parts.unshift(...target.split("/"));
    at = target.startsWith("/") ? "/" : dirname(at);
    links++;
  }
  return undefined;
}

export interface Run {
  /** Undefined for exit status 0, else what went wrong. A timeout settles it at once. It never rejects. */
  readonly fault: Promise<string | undefined>;
  readonly ended: Promise<void>;
  /** Sends SIGTERM to its process group, and SIGKILL 2 s later. */
  stop(): void;
}

/** Runs it in a process group of its own, with no shell and no input or output. */
export function runProgram({ path, words, uid, gid }: Program, more: readonly string[] = [], timeoutMs?: number): Run {
  const own = ownIdentity();
  const identity = uid === own.uid && gid === own.gid ? {} : { uid, gid };
  let pid: number | undefined;
  const signal = (name: NodeJS.Signals): void =>
    void (pid && tolerating(["ESRCH", "EPERM"], () => process.kill(-(pid ?? 0), name)));
  const stop = (): void => {
    signal("SIGTERM");
    setTimeout(() => signal("SIGKILL"), KILL_AFTER_MS).unref();
  };
  const exit = new Promise<string | undefined>((settle) => {
    const onError = (error: unknown): void => settle(`cannot be started (${codeOf(error)})`);
    try {
      const env = { ...process.env, PATH: searchPath() };
      const child = spawn(path, [...words.slice(1), ...more], {
        ...identity,
        argv0: words[0],
        env,
        detached: true,
        stdio: "ignore",
      });
      pid = child.pid;
      child.on("error", onError);
      child.on("exit", (status, killer) =>
        settle(status === 0 ? undefined : killer ? `was ended by ${killer}` : `exits with ${status}`),
      );
    } catch (error) {
      onError(error);
    }
  });
  const fault = new Promise<string | undefined>((settle) => {
    const onTimeout = (): void => {
      stop();
      settle("timed out");
    };
    const timer = timeoutMs === undefined ? undefined : setTimeout(onTimeout, timeoutMs);
    void exit.then(settle).finally(() => clearTimeout(timer));
  });
  return { fault, ended: exit.then(() => {}), stop };
}
