import type { Netfilter } from "../../linux/netfilter.ts";
import { runNft } from "../../linux/nft.ts";
import { balanceScript, FENCE_SECONDS, removalScript, renewalScript, type Spread } from "../../plan/balance/rules.ts";

const RENEW_MS = (FENCE_SECONDS * 1000) / 3;
const RETRY_MS = 3000;

/** Keeps the balancer's table in the kernel as it should be. The caller runs one method at a time. */
export class Table {
  /** Why the last write failed. */
  failure: string | undefined;
  /** What the kernel has. */
  spreads: readonly Spread[] = [];
  readonly name: string;
  readonly #netfilter: Netfilter;
  #applied: { readonly text: string; readonly rules: number } | undefined;
  #triedAt = Number.NEGATIVE_INFINITY;
  #renewedAt = Number.NEGATIVE_INFINITY;
  #turn = 0;

  constructor(name: string, netfilter: Netfilter) {
    this.name = name;
    this.#netfilter = netfilter;
  }

  /** Says "mended" if somebody had changed the table. */
  async keep(spreads: readonly Spread[]): Promise<"same" | "written" | "mended"> {
    const now = performance.now();
    if (this.failure !== undefined && now - this.#triedAt < RETRY_MS) return "same";
    const script = balanceScript(this.name, spreads);
    const isDamaged = this.#applied !== undefined && this.#netfilter.countRules(this.name) !== this.#applied.rules;
    const isSame = !isDamaged && script.text === this.#applied?.text;
    if (isSame && now - this.#renewedAt < RENEW_MS) return "same";
    const renewal = renewalScript(this.name, this.#turn++);
    let failure = await runNft(isSame ? renewal : script.text + renewal);
    // A chain of another kind, left by another release, cannot be declared over.
    if (failure !== undefined) failure = await runNft(removalScript(this.name) + script.text + renewal);
    this.failure = failure;
    this.#triedAt = now;
    this.#applied = failure === undefined ? script : undefined;
    this.spreads = failure === undefined ? spreads : [];
    if (failure !== undefined) return "same";
    this.#renewedAt = now;
    return isDamaged ? "mended" : isSame ? "same" : "written";
  }

  async remove(): Promise<void> {
    await runNft(removalScript(this.name));
    this.spreads = [];
  }
}
