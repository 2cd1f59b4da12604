import type { Child } from "../../../src/demo/child.ts";
import { until } from "./wait.ts";

export interface Ending {
  readonly at: number;
  /** "closed" for a FIN, else the error: "ECONNRESET", "ETIMEDOUT". */
  readonly how: string;
}

/** An idle TCP client, like a watch that waits for its next event. */
export class Connection {
  readonly #agent: Child;

  private constructor(agent: Child) {
    this.#agent = agent;
  }

  /** Rejects, naming the error, when the connection is not made. */
  static async open(agent: Child): Promise<Connection> {
    await agent.next(/^ready$/);
    return new Connection(agent);
  }

  /** Undefined while the client believes that it is connected. */
  get ending(): Ending | undefined {
    const report = this.#agent.lines.find(({ text }) => text.startsWith("{"));
    return report && JSON.parse(report.text);
  }

  ended(withinMs?: number): Promise<Ending> {
    return until(() => this.ending, { what: "the idle connection to end", withinMs });
  }
}
