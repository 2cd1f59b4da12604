import type { Command } from "../../../../src/demo/child.ts";
import type { Host } from "../host.ts";
import type { Process } from "../process.ts";
import { until } from "../wait.ts";

const READY_WITHIN_MS = 90_000;

/** `{ a: 1 }` as `["--a=1"]`. */
export function flags(values: Readonly<Record<string, string | number | boolean>>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

/** An etcd member or an API server, which can be stopped and started again. */
export abstract class Server {
  readonly host: Host;
  #process: Process | undefined;

  constructor(host: Host) {
    this.host = host;
  }

  protected abstract command(): Command;
  /** Rejects, saying why, unless the server is ready. */
  protected abstract probe(): Promise<void>;

  get running(): boolean {
    return this.#process?.running ?? false;
  }

  get process(): Process {
    if (this.#process === undefined) throw new Error(`${this.command()[0]} was never started in ${this.host.name}`);
    return this.#process;
  }

  /** Starts it unless it runs, and does not wait. */
  launch(extraFlags: readonly string[] = []): void {
    // Memory is plentiful and cores are not: collect garbage less often.
    if (!this.running) this.#process = this.host.spawn([...this.command(), ...extraFlags], { env: { GOGC: "400" } });
  }

  async ready(): Promise<void> {
    const { label } = this.process;
    const outcome = async (): Promise<string> => (this.running ? this.probe().then(() => "ready") : "ended");
    if ((await until(outcome, { what: `${label} to be ready`, withinMs: READY_WITHIN_MS, everyMs: 200 })) === "ended") {
      throw new Error(`${label} ended with ${await this.process.exited()}:\n${this.process.output().slice(-2000)}`);
    }
  }

  async start(extraFlags: readonly string[] = []): Promise<void> {
    this.launch(extraFlags);
    await this.ready();
  }

  /** With SIGKILL, as in a crash. For a graceful end, use `process.stop()`. */
  stop(): Promise<number> {
    return this.process.kill();
  }

  freeze(): number {
    return this.process.freeze();
  }

  thaw(): number {
    return this.process.thaw();
  }
}
