import type { Ip } from "../base/address.ts";
import { ORDERED, type Placing, type Tenure } from "../plan/services/types.ts";
import type { Announcer } from "./announcer.ts";

/** An order for a node that we do not hear goes through the API, or lapses after this. */
const ORDER_MS = 6000;

/** An operator's moves, on their way to the nodes that are to make them. */
export class Orders {
  readonly #announcer: Announcer | undefined;
  readonly #unheard = new Map<Ip, Placing & { readonly until: number }>();

  constructor(announcer: Announcer | undefined) {
    this.#announcer = announcer;
  }

  give(orders: ReadonlyMap<Ip, Tenure>): void {
    const until = performance.now() + ORDER_MS;
    const heard = new Map([...orders].filter(([, { holder }]) => this.#announcer?.hears(holder)));
    for (const [address, tenure] of orders)
      if (!heard.has(address)) this.#unheard.set(address, { ...tenure, cause: ORDERED, until });
    this.#announcer?.send({ kind: "orders", orders: heard });
  }

  /** What this node has to record of each address: an order that it has given, or its own tenure. */
  news(): (address: Ip) => Placing | undefined {
    for (const [address, { until }] of this.#unheard) if (until < performance.now()) this.#unheard.delete(address);
    return (address) => this.#unheard.get(address) ?? this.#announcer?.speaker.claims.holds.get(address)?.placing;
  }
}
