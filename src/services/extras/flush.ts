import type { Ip } from "../../base/address.ts";
import { PROTOCOL_NUMBERS } from "../../plan/services/egress/wish.ts";
import type { Port, Problem } from "../../plan/services/types.ts";
import type { Flow } from "../../proto/conntrack.ts";
import { announcedAddresses } from "../standing.ts";
import type { FeatureStatus } from "../status.ts";
import type { Extra, ExtraTools, Scene } from "./extras.ts";
import { Sweeper } from "./sweeper.ts";

const NAMES = new Map<number, string>(Object.entries(PROTOCOL_NUMBERS).map(([name, n]) => [n, name.toUpperCase()]));

/**
 * Only the Service's own ports, since another may share the address. An answered TCP connection is spared: it was made
 * since the take-over or by one of this node's pods, or else it is dead and in nobody's way.
 */
export function flowsTo(targets: ReadonlyMap<Ip, readonly Port[]>): (flow: Flow) => boolean {
  return ({ protocol, original, isAnswered }) =>
    !(protocol === PROTOCOL_NUMBERS.tcp && isAnswered) &&
    (targets.get(original.destination) ?? []).some(
      (each) => each.port === original.destinationPort && each.protocol === NAMES.get(protocol),
    );
}

/** `kube-vip.io/flush-conntrack`: forgets the flows to a Service when this node takes its address. */
export class Flush implements Extra {
  status: FeatureStatus[] = [];
  readonly #tools: ExtraTools;
  readonly #sweeper: Sweeper;
  #held = new Set<string>();
  #due = new Map<Ip, readonly Port[]>();

  constructor(tools: ExtraTools) {
    this.#tools = tools;
    this.#sweeper = new Sweeper("conntrack", tools.log, () => {
      const due = this.#due;
      this.#due = new Map();
      return flowsTo(due);
    });
  }

  get warnings(): Problem[] {
    return this.#sweeper.problem && this.status.length > 0 ? [this.#sweeper.problem] : [];
  }

  review({ snapshot, wanted, holds }: Scene): void {
    const held = new Set<string>();
    this.status = [];
    for (const service of snapshot.services.filter(({ flushesConntrack }) => flushesConntrack)) {
      for (const address of announcedAddresses(service, this.#tools.services.writesStatus)) {
        const [demand, key] = [wanted.get(address), `${service.uid} ${address}`];
        if (!demand || !holds(demand)) continue;
        held.add(key);
        this.status.push({ feature: "conntrack", service: service.key, what: `flushed on taking ${address}` });
        if (!this.#held.has(key)) this.#due.set(address, [...(this.#due.get(address) ?? []), ...service.ports]);
      }
    }
    this.#held = held;
    if (this.#due.size > 0) this.#sweeper.soon();
  }

  close(): Promise<void> {
    return this.#sweeper.close();
  }
}
