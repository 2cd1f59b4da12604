import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { now } from "./clock.ts";
import { SEARCH_PATH } from "./programs.ts";

export type Command = readonly [program: string, ...args: string[]];
export type Environment = Readonly<Record<string, string>>;

export interface Line {
  /** When it was read, by `now()`. */
  readonly at: number;
  readonly stream: "stdout" | "stderr";
  readonly text: string;
}

export interface Outcome {
  /** The exit status, or the signal that ended the process. */
  readonly status: number | NodeJS.Signals;
  readonly stdout: string;
  readonly stderr: string;
}

/** A process whose output is read by the line. It inherits no environment and no terminal. */
export class Child {
  readonly lines: Line[] = [];
  /** Settles when the process has ended and all its output is read. */
  readonly ended: Promise<Outcome>;
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #readers = new Set<(line: Line) => void>();
  #keepsOutput = true;

  constructor([program, ...args]: Command, env: Environment = {}) {
    // A session of its own keeps Ctrl-C away: whoever started the process decides how it ends.
    this.#process = spawn(program, args, { detached: true, env: { PATH: SEARCH_PATH, LC_ALL: "C", ...env } });
    this.#process.stdin.on("error", () => {}); // writing to a dead process shows in `ended`
    this.#process.on("error", (error) => this.#read("stderr", error.message));
    for (const stream of ["stdout", "stderr"] as const) {
      createInterface({ input: this.#process[stream] }).on("line", (text) => this.#read(stream, text));
    }
    this.ended = new Promise((resolve) => {
      this.#process.on("close", (code, signal) =>
        resolve({ status: signal ?? code ?? -1, stdout: this.output("stdout"), stderr: this.output("stderr") }),
      );
    });
  }

  get pid(): number {
    if (this.#process.pid === undefined) throw new Error(`${this.#process.spawnfile} did not start`);
    return this.#process.pid;
  }

  get running(): boolean {
    return this.#process.pid !== undefined && this.#process.exitCode === null && this.#process.signalCode === null;
  }

  /** What the process has printed so far, on one stream or on both. */
  output(stream?: Line["stream"]): string {
    const lines = this.lines.filter((line) => stream === undefined || line.stream === stream);
    return lines.map((line) => line.text).join("\n");
  }

  /** Calls `reader` for each line from now on, until the returned function is called. */
  onLine(reader: (line: Line) => void): () => void {
    this.#readers.add(reader);
    return () => this.#readers.delete(reader);
  }

  /** Hands standard output to `reader` in place of keeping it, for a process that prints without end. */
  stream(reader: (text: string) => void): void {
    this.#keepsOutput = false;
    this.onLine((line) => line.stream === "stdout" && reader(line.text));
  }

  /** The next line that matches. Rejects, with the process's last words, if it ends first. */
  next(pattern: RegExp): Promise<Line> {
    return new Promise((resolve, reject) => {
      const stop = this.onLine((line) => {
        if (!pattern.test(line.text)) return;
        stop();
        resolve(line);
      });
      void this.ended.then(({ status }) => reject(new Error(this.output().slice(-2000) || `ended with ${status}`)));
    });
  }

  write(text: string): void {
    this.#process.stdin.write(text);
  }

  endInput(): void {
    this.#process.stdin.end();
  }

  /** Returns the instant at which the signal was sent. */
  signal(signal: NodeJS.Signals): number {
    const at = now();
    this.#process.kill(signal);
    return at;
  }

  /** Returns once the process is reaped, even if another still holds its pipes. */
  async kill(): Promise<void> {
    if (!this.running) return;
    this.signal("SIGKILL");
    await once(this.#process, "exit");
  }

  #read(stream: Line["stream"], text: string): void {
    const line = { at: now(), stream, text };
    if (this.#keepsOutput || stream === "stderr") this.lines.push(line);
    for (const reader of this.#readers) reader(line);
  }
}
