import { familyOf, type Ip } from "../base/address.ts";
import type { Log } from "../base/log.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { Igd } from "../linux/upnp.ts";
import type { Demand, Problem } from "../plan/services/types.ts";
import type { Facts } from "../plan/services/upnp.ts";
import { Mapper, type MappingStatus } from "./upnp-mapper.ts";

export type { MappingStatus };

/** IPv4's port mappings and IPv6's pinholes. The gateways may differ, and neither waits for the other. */
export class Upnp {
  readonly #mappers: readonly Mapper[];

  constructor(log: Log, netlink: Rtnetlink) {
    const linkOf = (gateway: Ip): string | undefined => {
      const route = familyOf(gateway) === 6 && netlink.defaultRoutes().find((each) => each.gateway === gateway);
      return route ? netlink.link(route.link)?.name : undefined;
    };
    this.#mappers = ([4, 6] as const).map(
      (family) => new Mapper(family, log, (gateway, signal) => Igd.find(gateway, { signal, link: linkOf(gateway) })),
    );
  }

  /** One for each Service. */
  get warnings(): Problem[] {
    return [...new Map(this.#mappers.flatMap(({ warnings }) => warnings).map((each) => [each.id, each])).values()];
  }

  status(): MappingStatus[] {
    return this.#mappers.flatMap((mapper) => mapper.status());
  }

  /** `wanted`, and for a moment the addresses that have gone but still have ports open. */
  lingering(wanted: ReadonlyMap<Ip, Demand>): ReadonlyMap<Ip, Demand> {
    return this.#mappers.reduce((all, mapper) => mapper.lingering(all), wanted);
  }

  observe(facts: Facts): void {
    for (const mapper of this.#mappers) mapper.observe(facts);
  }

  async run(gateways: () => readonly Ip[], onChange: () => void, signal: AbortSignal): Promise<void> {
    await Promise.all(this.#mappers.map((mapper) => mapper.run(gateways, onChange, signal)));
  }
}
