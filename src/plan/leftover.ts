import { familyOf, hostPrefix, type Ip } from "../base/address.ts";
import { UsageError } from "../base/errors.ts";
import type { Address, Link } from "../base/network.ts";
import { isFenced } from "../proto/rtnetlink.ts";
import { type Network, ownAddresses } from "./link.ts";

/** The IFA_PROTO that keepalived sets from 2.3 on. */
const KEEPALIVED_PROTOCOL = 18;
/** kube-proxy in IPVS mode puts Service addresses here, and one of them may be the VIP. */
export const IPVS_LINK = "kube-ipvs0";

export interface Leftover {
  readonly address: Address;
  /** Ours from before a restart, so it expires by itself. */
  readonly fenced: boolean;
}

export interface Scene extends Network {
  readonly link: Link;
  /** The prefix lengths that kube-vip was told to use. */
  readonly prefixes: readonly number[];
  /** Names a kube-vip or keepalived process in this network namespace. */
  readonly running: () => string | undefined;
}

/** The VIPs that are on this host already. Throws unless each can be shown to be a leftover. */
export function findLeftovers(vips: readonly Ip[], scene: Scene): Leftover[] {
  return scene.addresses.flatMap((address): Leftover[] => {
    const name = scene.links.find(({ index }) => index === address.link)?.name;
    if (!vips.includes(address.ip) || name === IPVS_LINK) return [];
    const fenced = isFenced(address);
    const doubt =
      address.link !== scene.link.index
        ? `buoy would hold it on ${scene.link.name}`
        : fenced
          ? undefined
          : doubtAbout(address, vips, scene);
    if (doubt === undefined) return [{ address, fenced }];
    throw notOurs(address, name, doubt);
  });
}

/** The same for a VIP that is routed, which kube-vip leaves behind on any link, lo among them. */
export function findRoutedLeftovers(vips: readonly Ip[], scene: Omit<Scene, "link">): Address[] {
  return scene.addresses.filter((address) => {
    const link = scene.links.find(({ index }) => index === address.link);
    if (!link || !vips.includes(address.ip) || link.name === IPVS_LINK) return false;
    if (isFenced(address)) return true;
    // In a routed network the node's own address is often a /32 on lo, but never a deprecated one or one of host scope.
    const isMarked = address.prefix === hostPrefix(address.ip) && (address.deprecated || address.scope === "host");
    const running = link.loopback ? scene.running() : undefined;
    const doubt = !link.loopback
      ? doubtAbout(address, vips, { ...scene, link })
      : running
        ? `${running} is still running on this host`
        : isMarked
          ? undefined
          : "it cannot be told from the node's own address";
    if (doubt !== undefined) throw notOurs(address, link.name, doubt);
    return true;
  });
}

function notOurs({ ip, prefix }: Address, name: string | undefined, doubt: string): UsageError {
  const cidr = `${ip}/${prefix}`;
  return new UsageError(`${cidr} is already on ${name}, and buoy leaves it alone: ${doubt}`, {
    fix: `If it is this node's own address, choose another VIP. If it is a leftover, stop what made it and run: ip address del ${cidr} dev ${name}`,
  });
}

/** Why an address that is no fenced one may not be a leftover of kube-vip or keepalived. */
export function doubtAbout(address: Address, vips: readonly Ip[], scene: Scene): string | undefined {
  const { ip, prefix, link, secondary, deprecated, protocol } = address;
  const running = scene.running();
  if (running !== undefined) return `${running} is still running on this host`;
  if (Number.isFinite(address.validSeconds)) return "it has a lifetime, like an address from DHCP or a router";
  if (scene.routes.some(({ source }) => source === ip)) return "the default route uses it as its source";
  const onLink = scene.addresses.filter((other) => other.link === link && familyOf(other.ip) === familyOf(ip));
  const [own] = ownAddresses(onLink, vips);
  if (own === undefined) return "it is the link's only address of its family";
  const isHost = prefix === hostPrefix(ip);
  // Removing a subnet's primary address removes its secondaries too.
  if (familyOf(ip) === 4 && !isHost && !secondary) return "it is the primary address of its subnet";
  if (deprecated || protocol === KEEPALIVED_PROTOCOL) return undefined;
  if (!isHost)
    return scene.prefixes.includes(prefix) ? undefined : "it looks like an address that was configured by hand";
  const first = familyOf(ip) === 4 && onLink.indexOf(address) < onLink.indexOf(own);
  return first || own.prefix === prefix ? "it cannot be told from the node's own address" : undefined;
}
