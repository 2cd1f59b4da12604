import { familyOf, hostPrefix, type Ip, inSubnet, ipToBytes, type Mac } from "../base/address.ts";
import { UsageError } from "../base/errors.ts";
import type { Address, DefaultRoute, Link } from "../base/network.ts";
import { printable } from "../base/text.ts";
import { isFenced } from "../proto/rtnetlink.ts";

export interface Network {
  readonly links: readonly Link[];
  readonly addresses: readonly Address[];
  readonly routes: readonly DefaultRoute[];
}

export type EthernetLink = Link & { readonly mac: Mac };

export interface ChosenLink {
  readonly link: EthernetLink;
  readonly why: string;
}

const MAX_CANDIDATES = 12;

/** The node's own global addresses, in the kernel's order. */
export function ownAddresses(addresses: readonly Address[], vips: readonly Ip[]): Address[] {
  return addresses.filter(
    (each) => each.scope === "global" && !each.dadFailed && !vips.includes(each.ip) && !isFenced(each),
  );
}

/** The named link, else the one on the VIP's subnet, else that of the default route. */
export function chooseLink(vips: readonly Ip[], name: string | undefined, network: Network): ChosenLink {
  const refuse = (problem: string): UsageError =>
    new UsageError(problem, { fix: `Set --interface (vip_interface) to ${candidates(network, vips)}.` });
  const { link, why } =
    name === undefined
      ? detect(vips, network, refuse)
      : { link: network.links.find((l) => l.name === name), why: "as configured" };
  if (link === undefined) {
    throw refuse(
      name === undefined
        ? `no link is on the subnet of ${vips.join(" or ")}, and there is no default route`
        : `this host has no link named "${printable(name)}"`,
    );
  }
  if (link.kind === "wireguard" || (link.kind === "tun" && link.mac === undefined)) {
    const [what, lead] =
      link.kind === "tun"
        ? ["a tunnel", "If it is a userspace WireGuard, mount /var/run/wireguard in a container, or run"]
        : ["a WireGuard link", "Run"];
    const command = `buoy run --vip ${vips.join(",") || "ADDRESS"} --interface ${link.name} --port PORT --servers A,B,C`;
    throw new UsageError(
      `${link.name} (${why}) is ${what}, and has no ARP or neighbour discovery to move an address by`,
      {
        fix: `${vips.length > 0 ? `${lead} this on every peer, with the servers' tunnel addresses: ${command}. Otherwise set` : "For a userspace WireGuard, mount /var/run/wireguard. Otherwise set"} --interface (vip_interface) to ${candidates(network, vips)}.`,
      },
    );
  }
  if (link.mac === undefined || link.noArp) {
    throw refuse(`${link.name} (${why}) has no ARP or neighbour discovery, so buoy cannot move an address on it`);
  }
  const master = network.links.find(({ index }) => index === link.master);
  if (master && master.kind !== "vrf" && master.kind !== "openvswitch")
    throw refuse(`${link.name} is a port of ${master.name}`);
  for (const vip of vips) refuseTaken(vip, link, network);
  return { link: { ...link, mac: link.mac }, why };
}

/** The link that has an address on a VIP's subnet, if `current` has none and exactly one other could serve. */
export function betterLink(vips: readonly Ip[], current: number, network: Network): EthernetLink | undefined {
  const onSubnet = ownAddresses(network.addresses, vips).filter(({ ip, prefix }) =>
    vips.some((vip) => inSubnet(vip, ip, prefix)),
  );
  if (onSubnet.length === 0 || onSubnet.some(({ link }) => link === current)) return undefined;
  try {
    return chooseLink(vips, undefined, network).link;
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}

function detect(
  vips: readonly Ip[],
  network: Network,
  refuse: (problem: string) => UsageError,
): { link: Link | undefined; why: string } {
  const byIndex = (index: number | undefined): Link | undefined => network.links.find((link) => link.index === index);
  const onSubnet = vips.flatMap((vip) => {
    const [best] = ownAddresses(network.addresses, vips)
      .filter(({ ip, prefix }) => inSubnet(vip, ip, prefix))
      .sort((a, b) => b.prefix - a.prefix || Number(byIndex(b.link)?.carrier) - Number(byIndex(a.link)?.carrier));
    return best ? [{ vip, link: byIndex(best.link) }] : [];
  });
  const [first, second] = onSubnet;
  if (first && second && first.link !== second.link) {
    throw refuse(
      `${first.vip} belongs on ${first.link?.name} and ${second.vip} on ${second.link?.name}, but they move together on one link`,
    );
  }
  if (first) return { link: first.link, why: `on the subnet of ${first.vip}` };
  const route = network.routes.find(({ family }) => vips[0] && family === familyOf(vips[0])) ?? network.routes[0];
  return { link: byIndex(route?.link), why: "the link of the default route" };
}

function refuseTaken(vip: Ip, link: Link, { addresses, routes }: Network): void {
  const fix = "Choose a VIP that nothing else on the network uses.";
  if (routes.some(({ gateway }) => gateway === vip)) throw new UsageError(`${vip} is this host's gateway`, { fix });
  if (familyOf(vip) === 6) return;
  for (const { ip, prefix, link: index } of addresses) {
    if (index !== link.index || prefix > 30 || !inSubnet(vip, ip, prefix)) continue;
    const size = 2 ** (hostPrefix(vip) - prefix);
    const host = ipToBytes(vip).readUInt32BE() % size;
    if (host === 0 || host === size - 1) {
      throw new UsageError(
        `${vip} is the ${host === 0 ? "network" : "broadcast"} address of ${ip}/${prefix} on ${link.name}`,
        { fix },
      );
    }
  }
}

function candidates({ links, addresses }: Network, vips: readonly Ip[]): string {
  const own = ownAddresses(addresses, vips);
  const usable = links
    .filter((link) => link.mac !== undefined && !link.noArp && link.master === undefined)
    .map((link) => ({ link, on: own.filter((a) => a.link === link.index).map((a) => `${a.ip}/${a.prefix}`) }))
    .sort((a, b) => Number(b.on.length > 0) - Number(a.on.length > 0));
  if (usable.length === 0) return "an Ethernet link; this host has none (a pod needs hostNetwork: true)";
  const names = usable
    .slice(0, MAX_CANDIDATES)
    .map(({ link, on }) => `${printable(link.name)} (${on.slice(0, 2).join(", ") || "no address"})`);
  return `one of: ${names.join(", ")}${usable.length > MAX_CANDIDATES ? ` and ${usable.length - MAX_CANDIDATES} more` : ""}`;
}
