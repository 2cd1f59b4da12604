import type { Child } from "../../../src/demo/child.ts";

const STOP_WITHIN_MS = 20_000;

/** A long-running program in a host. Its output is printed when a test fails. */
export class Process {
  readonly label: string;
  readonly child: Child;

  constructor(label: string, child: Child) {
    this.label = label;
    this.child = child;
  }

  get pid(): number {
    return this.child.pid;
  }

  get running(): boolean {
    return this.child.running;
  }

  /** Both streams, so far. */
  output(): string {
    return this.child.output();
  }

  /** Waits for the end, and returns the exit status or the fatal signal. */
  async exited(): Promise<number | NodeJS.Signals> {
    return (await this.child.ended).status;
  }

  /** Sends SIGTERM and returns the exit status, which is "SIGKILL" for a process that would not go. */
  async stop(): Promise<number | NodeJS.Signals> {
    this.child.signal("SIGTERM");
    const patience = setTimeout(() => this.child.signal("SIGKILL"), STOP_WITHIN_MS);
    return this.exited().finally(() => clearTimeout(patience));
  }

  /** Sends SIGKILL, waits for the end, and returns the instant of the signal. */
  async kill(): Promise<number> {
    const at = this.child.signal("SIGKILL");
    await this.exited();
    return at;
  }

  freeze(): number {
    return this.child.signal("SIGSTOP");
  }

  thaw(): number {
    return this.child.signal("SIGCONT");
  }
}
