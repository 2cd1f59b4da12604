import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Child, Command, Environment } from "../../../src/demo/child.ts";
import type { Host } from "./host.ts";
import { Process } from "./process.ts";
import { NODE, PROGRAM, PROJECT } from "./project.ts";
import { until } from "./wait.ts";

export interface LogEntry {
  /** When the lab read the line, by `now()`. */
  readonly at: number;
  readonly level: string;
  readonly message: string;
  readonly event?: string;
  readonly state?: string;
  readonly why?: string;
  readonly [field: string]: unknown;
}

export interface BuoyOptions {
  /** The whole environment, but for an empty PATH. */
  readonly env?: Environment;
  /** In setpriv's spelling. The default for root is `["net_admin", "net_raw"]`, and for nobody none. */
  readonly capabilities?: readonly string[];
  readonly user?: "root" | "nobody";
  /** Another build's buoy.js, as the host sees it. */
  readonly program?: string;
}

/** Runs the built program with no more than a container would give it, and no other program to call. */
export function buoyCommand(args: readonly string[], options: BuoyOptions): Command {
  if (!existsSync(join(PROJECT, "dist/buoy.js"))) throw new Error("dist/buoy.js is missing: run `npm run build`.");
  return withCapabilities([NODE, options.program ?? PROGRAM, ...args], options);
}

export function withCapabilities(command: Command, options: BuoyOptions): Command {
  const { env = {}, user = "root", capabilities = user === "root" ? ["net_admin", "net_raw"] : [] } = options;
  const only = ["-all", ...capabilities.map((name) => `+${name}`)].join(",");
  const identity = user === "nobody" ? ["--reuid=65534", "--regid=65534", "--clear-groups"] : [];
  const rights = [`--bounding-set=${only}`, `--inh-caps=${only}`, `--ambient-caps=${only}`, "--no-new-privs"];
  const variables = Object.entries({ PATH: "", ...env }).map(([name, value]) => `${name}=${value}`);
  return ["setpriv", ...identity, ...rights, "--pdeathsig=KILL", "env", "-i", ...variables, ...command];
}

/** A running daemon. */
export class Buoy extends Process {
  readonly host: Host;

  constructor(host: Host, child: Child) {
    super(`${host.name} buoy`, child);
    this.host = host;
  }

  /** The lines that are JSON. `output()` has them all. */
  log(): LogEntry[] {
    return this.child.lines.flatMap(({ at, text }) => (text.startsWith("{") ? [{ ...JSON.parse(text), at }] : []));
  }

  /** Every state that it has logged, in order. */
  states(): string[] {
    return this.log().flatMap(({ event, state }) => (event === "state" && state !== undefined ? [state] : []));
  }

  state(): string | undefined {
    return this.states().at(-1);
  }

  /** Waits until this is the last state logged. */
  async reaches(state: string, withinMs?: number): Promise<void> {
    const isThere = (): true => {
      if (this.state() === state) return true;
      throw new Error(`its states were [${this.states().join(", ")}]${this.running ? "" : ", and it has ended"}`);
    };
    await until(isThere, { what: `${this.label} to be ${state}`, withinMs });
  }

  /** What `buoy status --format json` prints in its host. */
  async status<Status = Record<string, unknown>>(): Promise<Status> {
    const { status, stdout, stderr } = await this.host.cli(["status", "--format", "json"]);
    if (stdout === "") throw new Error(`${this.label} status ended with ${status}: ${stderr}`);
    return JSON.parse(stdout);
  }
}
