import type { Child } from "./child.ts";
import type { Namespace } from "./namespace.ts";

export const PING_PORT = 7007;

export interface Answer {
  readonly at: number;
  readonly host: string;
  readonly sequence: number;
}

/** One line of the pinging agent's output: the answers since its last. */
export interface Report {
  readonly at: number;
  readonly answers: Answer[];
}

/** An unbroken run of answers from one host. */
export interface Turn {
  readonly host: string;
  readonly from: number;
  readonly to: number;
}

/** What a client has heard from an address that it pings every millisecond. All times are those of `now()`. */
export class Pings {
  readonly answers: Answer[] = [];
  #startedAt: number | undefined;
  #reportedAt = 0;

  add({ at, answers }: Report): void {
    this.#startedAt ??= answers[0]?.at ?? at;
    this.#reportedAt = at;
    this.answers.push(...answers);
  }

  /** The record is complete up to this instant, which trails the present by some 10 ms. */
  get reportedAt(): number {
    return this.#reportedAt;
  }

  /** The host that answered last, unless that was more than `withinMs` ago. */
  answering(withinMs = 100): string | undefined {
    const last = this.answers.at(-1);
    return last && this.#reportedAt - last.at <= withinMs ? last.host : undefined;
  }

  turns(since = 0): Turn[] {
    const turns: { host: string; from: number; to: number }[] = [];
    for (const { at, host } of this.#since(since)) {
      const turn = turns.at(-1);
      if (turn?.host === host) turn.to = at;
      else turns.push({ host, from: at, to: at });
    }
    return turns;
  }

  /** Who answered, in order: `["a", "b"]` is one clean move. */
  hosts(since = 0): string[] {
    return this.turns(since).map((turn) => turn.host);
  }

  /** In milliseconds. A silence that was running at `since` counts in full, and so does one that has not ended. */
  longestSilence(since = 0): number {
    let previous = this.#lastBefore(since)?.at ?? Math.max(since, this.#startedAt ?? this.#reportedAt);
    let longest = 0;
    for (const { at } of this.#since(since)) {
      longest = Math.max(longest, at - previous);
      previous = at;
    }
    return Math.max(longest, this.#reportedAt - previous);
  }

  /** Pings that were never answered although a later one was. Busy cores stretch a silence, but lose no ping. */
  lost(since = 0): number {
    const before = this.#lastBefore(since);
    const answered = [...(before ? [before] : []), ...this.#since(since)].map((answer) => answer.sequence);
    const sorted = [...new Set(answered)].sort((a, b) => a - b);
    return (sorted.at(-1) ?? -1) - (sorted[0] ?? 0) + 1 - sorted.length;
  }

  #lastBefore(since: number): Answer | undefined {
    return this.answers.findLast((answer) => answer.at < since);
  }

  #since(since: number): Answer[] {
    return this.answers.slice(this.answers.findLastIndex((answer) => answer.at < since) + 1);
  }
}

/** Makes `host` answer pings to `address` with its name, whenever it has that address. `agent` is agent.ts, bundled. */
export async function startResponder(host: Namespace, agent: string, address: string): Promise<void> {
  await host.spawn([process.execPath, agent, "respond", address, host.name]).next(/^ready$/);
}

/** Feeds `pings` from `client` until the returned process is ended. */
export async function startPinger(client: Namespace, agent: string, address: string, pings: Pings): Promise<Child> {
  const pinger = client.spawn([process.execPath, agent, "ping", address]);
  pinger.stream((line) => pings.add(JSON.parse(line)));
  await pinger.next(/^\{/);
  return pinger;
}
