// What a peer's session has been through, for the status and the log.
import type { Log, LogFields, LogLevel } from "../../base/log.ts";
import { isVague } from "../../proto/bgp/troubles.ts";
import type { PeerStatus, Trouble } from "../../proto/bgp/types.ts";

/** The longest that BIRD turns a neighbour away after an error. */
const TELLING_FOR_MS = 300_000;
const MOST_SAID = 16;

export class Journal {
  since: string | null = null;
  lastError: PeerStatus["lastError"] = null;
  warnings: readonly Trouble[] = [];
  established = 0;
  readonly #peer: string;
  readonly #log: Log;
  /** Since the session was last up. */
  readonly #said = new Set<string>();
  #tellingUntil = 0;

  constructor(peer: string, log: Log) {
    this.#peer = peer;
    this.#log = log;
  }

  say(level: LogLevel, message: string, fields: LogFields): void {
    this.#log(level, `BGP peer ${this.#peer} ${message}`, { event: "bgp", peer: this.#peer, ...fields });
  }

  up(fields: LogFields): void {
    this.since = new Date().toISOString();
    this.established++;
    this.forget();
    this.say("info", "is up", { session: "up", ...fields });
  }

  /** By our own choice. */
  closed(why: string): void {
    this.since = new Date().toISOString();
    this.say("info", `is down: ${why}`, { session: "down" });
  }

  failed(trouble: Trouble, reached: "nothing" | "connected" | "up"): void {
    const [wasUp, wasConnected] = [reached === "up", reached !== "nothing"];
    const at = new Date().toISOString();
    if (wasUp) this.since = at;
    if (isVague(trouble) && performance.now() < this.#tellingUntil) return;
    // What kept us from connecting at all explains no later refusal.
    this.#tellingUntil = wasConnected && !isVague(trouble) ? performance.now() + TELLING_FOR_MS : 0;
    this.lastError = { ...trouble, at };
    if (this.#said.has(trouble.message) || this.#said.size === MOST_SAID) return;
    this.#said.add(trouble.message);
    const { id, message, fix } = trouble;
    this.say("warn", `${wasUp ? "is down" : "does not come up"}: ${message}`, { session: "down", id, fix });
  }

  /** Earlier failures no longer explain later ones. */
  forget(): void {
    this.#said.clear();
    this.#tellingUntil = 0;
  }

  /** Returns whether they differ from those before. */
  warn(warnings: readonly Trouble[]): boolean {
    const before = this.warnings;
    const fresh = warnings.filter(({ message }) => !before.some((known) => known.message === message));
    this.warnings = warnings;
    for (const { id, message, fix } of fresh) this.say("warn", `needs attention: ${message}`, { id, fix });
    return fresh.length > 0 || before.length !== warnings.length;
  }
}
