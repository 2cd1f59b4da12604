// Where on this host an instance speaks from and puts its addresses, or why it cannot.
import { familyOf, hostPrefix, type Ip, inSubnet } from "../../base/address.ts";
import type { Address, Link } from "../../base/network.ts";
import { isFenced } from "../../proto/rtnetlink.ts";
import { addressesOf, type Instance } from "./config.ts";

export interface Host {
  readonly links: readonly Link[];
  readonly addresses: readonly Address[];
}

export interface Spot {
  readonly ip: Ip;
  readonly prefix: number;
  readonly link: Link;
  /** It goes on the macvlan on top of `link`. */
  readonly isVirtual: boolean;
}

export interface Site {
  readonly link: Link;
  readonly source: Ip;
  readonly spots: readonly Spot[];
  /** What the witness asks about: one address, and a second if there is one, so that a stray device is no holder. */
  readonly witnessed: readonly Spot[];
}

export interface Trouble {
  readonly id: string;
  readonly message: string;
  readonly fix: string;
}

export const hasNeighbours = (link: Link): boolean => link.mac !== undefined && !link.noArp;

/** The host's own on that link, in the kernel's order. `vips` are those of every instance. */
export function ownOn({ addresses }: Host, link: Link, vips: ReadonlySet<Ip>): Address[] {
  return addresses.filter(
    (each) => each.link === link.index && !vips.has(each.ip) && !isFenced(each) && !each.tentative && !each.dadFailed,
  );
}

function linkNamed(name: string, { links }: Host, mustBeUp: boolean): Link | Trouble {
  const link = links.find((each) => each.name === name);
  if (!link) return { id: "no-link", message: `this host has no link named ${name}`, fix: "Check the link's name." };
  if (link.up && (link.carrier || !mustBeUp)) return link;
  return { id: "no-carrier", message: `${name} is down or has no carrier`, fix: "Check the link and its cable." };
}

/** `unshared` are addresses that some master lacks, and that therefore cannot show whether it is still there. */
export function siteOf(
  instance: Instance,
  host: Host,
  vips: ReadonlySet<Ip>,
  unshared: ReadonlySet<Ip>,
): Site | Trouble {
  const link = linkNamed(instance.link, host, instance.tracksOwnLink);
  if ("id" in link) return link;
  const own = ownOn(host, link, vips).filter(({ ip }) => familyOf(ip) === instance.family);
  // Unicast may cross a router, which a link-local source cannot.
  const scope = instance.family === 6 && instance.peers.every(({ ip }) => ip.startsWith("fe80:")) ? "link" : "global";
  const usual = own.find((each) => each.scope === scope) ?? (instance.peers.length > 0 ? own[0] : undefined);
  const source = own.length > 0 ? (instance.source ?? usual?.ip) : undefined;
  if (source === undefined) {
    const message = `${link.name} has no ${scope === "link" ? "link-local" : `IPv${instance.family}`} address of its own`;
    return { id: "no-address", message, fix: "Give it one: a virtual address must not become the node's." };
  }
  const spots: Spot[] = [];
  for (const { ip, prefix, link: name = link.name } of addressesOf(instance)) {
    const on = name === link.name ? link : linkNamed(name, host, true);
    if ("id" in on) return on;
    // As a host address it is never a source. It takes its prefix only where nothing else leads to its subnet.
    const isCovered = ownOn(host, on, vips).some((each) => each.prefix <= prefix && inSubnet(ip, each.ip, each.prefix));
    const isVirtual = instance.virtualLink !== undefined && on === link && familyOf(ip) === instance.family;
    spots.push({ ip, prefix: isCovered ? hostPrefix(ip) : prefix, link: on, isVirtual });
  }
  const askable = spots.filter((spot) => hasNeighbours(spot.link) && familyOf(spot.ip) === instance.family);
  const shared = askable.filter(({ ip }) => !unshared.has(ip));
  const asked = shared.length > 0 ? shared : askable;
  const witnessed = asked.filter((spot) => spot.link === asked[0]?.link).slice(0, 2);
  return { link, source, spots, witnessed };
}
