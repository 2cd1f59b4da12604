import type { Child } from "./child.ts";
import type { Namespace } from "./namespace.ts";

interface Dialect {
  readonly start: string;
  /** A harmless command, and the line that it prints: when that arrives, all before it are done. */
  readonly marker: string;
  readonly markerOutput: RegExp;
  readonly failure: RegExp;
}

const DIALECTS = {
  ip: {
    start: "ip -oneline -details -force -batch -",
    marker: "link show lo",
    markerOutput: /^1: lo:/,
    failure: /^Command failed/m,
  },
  nft: { start: "nft --interactive", marker: "describe meta mark", markerOutput: /^meta expression/, failure: /Error/ },
} satisfies Record<string, Dialect>;

export interface Reply {
  /** When the commands were known to be done, by `now()`. */
  readonly at: number;
  readonly output: string;
}

/** `ip` or `nft` kept running: a change takes about a millisecond, where starting either takes ten or more. */
export class Prompt {
  readonly #dialect: Dialect;
  readonly #child: Child;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(namespace: Namespace, program: keyof typeof DIALECTS) {
    this.#dialect = DIALECTS[program];
    // One pipe keeps errors in order with the marker. With no HOME, nft would write its history to the working folder.
    this.#child = namespace.spawn(["sh", "-c", `exec ${this.#dialect.start} 2>&1`], { HOME: "/nonexistent" });
  }

  send(...commands: string[]): Promise<Reply> {
    const reply = this.#queue.then(() => this.#exchange(commands));
    this.#queue = reply.catch(() => {});
    return reply;
  }

  close(): void {
    this.#child.endInput();
  }

  async #exchange(commands: string[]): Promise<Reply> {
    const { marker, markerOutput, failure } = this.#dialect;
    this.#child.write(`${[...commands, marker].join("\n")}\n`);
    const { at } = await this.#child.next(markerOutput);
    const lines = this.#child.lines.splice(0).slice(0, -1);
    const output = lines.map((line) => line.text).join("\n");
    if (failure.test(output)) throw new Error(`\`${commands.join("; ")}\` failed: ${output}`);
    return { at, output };
  }
}
