import { type Family, familyOf, type Ip, inSubnet } from "../../base/address.ts";
import type { Address } from "../../base/network.ts";
import { forwardingOf } from "../../linux/netfilter.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { ownAddresses } from "../../plan/link.ts";

/** What the balancer needs to know of this host. */
export class Site {
  readonly #netlink: Rtnetlink;
  readonly #vips: readonly Ip[];
  readonly #standIns = new Map<Family, Ip>();
  #all: ReadonlySet<Ip> = new Set();
  #own: readonly Address[] = [];
  #defaults: readonly { readonly family: Family; readonly link: number }[] = [];

  constructor(netlink: Rtnetlink, vips: readonly Ip[]) {
    this.#netlink = netlink;
    this.#vips = vips;
    this.read();
  }

  read(): void {
    const addresses = this.#netlink.addresses();
    this.#all = new Set(addresses.map(({ ip }) => ip));
    this.#own = ownAddresses(addresses, this.#vips);
    this.#defaults = this.#netlink.defaultRoutes();
  }

  has(address: Ip): boolean {
    return this.#all.has(address);
  }

  /** It stays the same for as long as the host has it, since open connections depend on it. */
  standIn(family: Family, servers: readonly Ip[]): Ip | undefined {
    const before = this.#standIns.get(family);
    if (before && this.has(before)) return before;
    const chosen = this.#towards(family, servers)[0]?.ip;
    if (chosen) this.#standIns.set(family, chosen);
    return chosen;
  }

  /** The sysctl that keeps packets between clients of `vip` and the servers from being passed on, if one does. */
  obstacle(vip: Ip, servers: readonly Ip[]): string | undefined {
    const family = familyOf(vip);
    const links = new Set([vip, ...servers].flatMap((address) => this.#towards(family, [address])[0]?.link ?? []));
    return Array.from(links, (index) => forwardingOf(family, this.#netlink.link(index)?.name ?? "all")).find(
      ({ isOn }) => !isOn,
    )?.sysctl;
  }

  /** Our addresses: those on their subnets, then those on the default route's link, then the rest. */
  #towards(family: Family, others: readonly Ip[]): Address[] {
    const own = this.#own.filter(({ ip, tentative }) => familyOf(ip) === family && !tentative);
    const usual = this.#defaults.find((route) => route.family === family)?.link;
    return [
      ...own.filter(({ ip, prefix }) => others.some((other) => inSubnet(other, ip, prefix))),
      ...own.filter(({ link }) => link === usual),
      ...own,
    ];
  }
}
