// Runs the tracked scripts, and the notify scripts.
import { setTimeout as sleep } from "node:timers/promises";
import type { Log } from "../../base/log.ts";
import type { NOTIFIED, Script } from "../../config/keepalived/scripts.ts";
import { type Program, type Run, runProgram } from "../../linux/scripts.ts";
import { count, type Streak } from "../../plan/vrrp/tracking.ts";
import type { Loaded } from "./load.ts";

export class Tracked {
  /** The same for a script that a reload has not changed. */
  readonly key: string;
  script: Script;
  streak: Streak;
  readonly #program: Program;
  #timer: NodeJS.Timeout | undefined;
  #run: Run | undefined;
  #isStopped = false;

  constructor(script: Script, program: Program) {
    this.key = JSON.stringify([script.name, program]);
    this.script = script;
    this.#program = program;
    this.streak = { isPassing: script.startsFailed ? false : undefined, against: 0 };
  }

  /** Resolves with the first result. */
  start(log: Log, onChange: () => void): Promise<void> {
    const once = async (): Promise<void> => {
      const { name, intervalMs, timeoutMs } = this.script;
      this.#timer = setTimeout(once, intervalMs);
      // As in keepalived, a run is skipped while the last one lives.
      if (this.#run) return;
      const run = runProgram(this.#program, [], timeoutMs);
      this.#run = run;
      void run.ended.then(() => {
        this.#run = undefined;
      });
      const fault = await run.fault;
      const before = this.streak.isPassing;
      this.streak = count(this.streak, fault === undefined, this.script);
      if (this.#isStopped || before === this.streak.isPassing) return;
      log(fault ? "warn" : "info", `the script ${name} ${fault ?? "passes"}`, {
        event: "script",
        script: name,
        passing: !fault,
      });
      onChange();
    };
    return once();
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    this.#run?.stop();
  }
}

const WAIT_AT_STOP_MS = 5000;

export class Notifier {
  readonly #log: Log;
  readonly #running = new Set<Promise<void>>();

  constructor(log: Log) {
    this.#log = log;
  }

  /** As in keepalived, nothing waits for these, so they can overlap. */
  tell(
    loaded: Loaded,
    kind: "INSTANCE" | "GROUP",
    name: string,
    wanted: (typeof NOTIFIED)[number],
    priority: number,
  ): void {
    const notifiers = loaded.notifiers.get(`${kind} ${name}`);
    const state = wanted === "deleted" && !notifiers?.tellsDeleted ? "fault" : wanted;
    const calls = [
      [notifiers?.[state], []],
      [notifiers?.any, [kind, name, state.toUpperCase(), String(priority)]],
    ] as const;
    for (const [command, more] of calls) {
      const program = command && loaded.programs.get(command);
      if (!program) continue;
      const done: Promise<void> = runProgram(program, more).fault.then((fault) => {
        this.#running.delete(done);
        if (fault) this.#log("warn", `the notify script ${program.path} of ${name} ${fault}`, { event: "notify" });
      });
      this.#running.add(done);
    }
  }

  /** A service manager would end the scripts with the daemon. */
  async finish(): Promise<void> {
    await Promise.race([Promise.all(this.#running), sleep(WAIT_AT_STOP_MS, undefined, { ref: false })]);
  }
}
