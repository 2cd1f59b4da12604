import type { Namespace } from "../../../src/demo/namespace.ts";
import { Prompt } from "../../../src/demo/prompt.ts";

const CHAIN = "bridge lab faults";

/** The frames that the switch drops. Each change is one nftables transaction, so it takes effect all at once. */
export class Faults {
  readonly #nft: Prompt;
  readonly #matches = new Map<string, readonly string[]>();

  constructor(switchNamespace: Namespace) {
    this.#nft = new Prompt(switchNamespace, "nft");
  }

  async start(): Promise<void> {
    // Not priority 0: br_netfilter has that one, and IP frames then pass this chain by if it was registered second.
    await this.#nft.send(`add table bridge lab; add chain ${CHAIN} { type filter hook forward priority -200; }`);
  }

  /** Replaces the matches kept under `name`, and returns the instant from which they are known to apply. */
  async set(name: string, matches: readonly string[]): Promise<number> {
    this.#matches.set(name, matches);
    const rules = [...this.#matches.values()].flat().map((match) => `add rule ${CHAIN} ${match} drop`);
    return (await this.#nft.send([`flush chain ${CHAIN}`, ...rules].join("; "))).at;
  }

  add(name: string, matches: readonly string[]): Promise<number> {
    return this.set(name, [...(this.#matches.get(name) ?? []), ...matches]);
  }
}

const portSet = (ports: readonly string[]): string => `{ ${ports.map((port) => `"${port}"`).join(", ")} }`;

export const from = (...ports: string[]): string => `iifname ${portSet(ports)}`;
export const to = (...ports: string[]): string => `oifname ${portSet(ports)}`;
