// Which of this node's addresses a BGP session uses: as its source, its router ID and its next hops.
import { createHash } from "node:crypto";
import { type Family, familyOf, hostPrefix, type Ip, inSubnet, ipFromBytes } from "../base/address.ts";
import type { Address } from "../base/network.ts";
import type { NextHops } from "../proto/bgp/outbox.ts";
import { acceptsAs } from "../proto/bgp/session.ts";
import { TROUBLE } from "../proto/bgp/troubles.ts";
import type { BgpPeer, Trouble } from "../proto/bgp/types.ts";
import type { NextHop } from "../proto/bgp/update.ts";
import { FAMILIES } from "../proto/bgp/wire.ts";
import { BUOY_ADDRESS_PROTOCOL } from "../proto/rtnetlink.ts";

export interface Own {
  readonly addresses: readonly Address[];
  isVirtual(ip: Ip): boolean;
}

export interface Ends {
  readonly peer: Ip;
  readonly source: Ip;
  /** The index of the link that has the source. */
  readonly link: number;
  /** The peer is on one of our subnets. */
  readonly isOnLink: boolean;
}

export const isLinkLocal = (ip: Ip): boolean => /^fe[89ab][\da-f]:/.test(ip);

function isUsable({ ip, tentative, dadFailed, protocol }: Address, own: Own): boolean {
  return !tentative && !dadFailed && protocol !== BUOY_ADDRESS_PROTOCOL && !own.isVirtual(ip);
}

/** An address with a subnet comes before a lone one, which may be a VIP of another program's. */
function bestOn(link: number, family: Family, scope: Address["scope"], own: Own): Ip | undefined {
  const usable = own.addresses.filter(
    (each) => each.link === link && each.scope === scope && familyOf(each.ip) === family && isUsable(each, own),
  );
  const rank = (each: Address): number => Number(each.deprecated) * 2 + Number(each.prefix === hostPrefix(each.ip));
  return usable.sort((a, b) => rank(a) - rank(b))[0]?.ip;
}

/** `wanted` is the setting, or else the kernel's choice. `scope` is the link of a link-local peer, or 0. */
export function chooseEnds(peer: Ip, wanted: Ip, scope: number, own: Own): Ends | undefined {
  const matches = own.addresses.filter(({ ip }) => ip === wanted && familyOf(ip) === familyOf(peer));
  const found = matches.find(({ link }) => link === scope) ?? matches[0];
  if (!found) return undefined;
  const source = isUsable(found, own) ? wanted : bestOn(found.link, familyOf(peer), found.scope, own);
  const isOnLink = isLinkLocal(peer) || own.addresses.some(({ ip, prefix }) => inSubnet(peer, ip, prefix));
  return source && { peer, source, link: found.link, isOnLink };
}

/** Other links are passed over: every node may have the same address on docker0 or kube-ipvs0. */
export function chooseRouterId(peer: BgpPeer, ends: Ends, own: Own, node: string, defaultLinks: () => number[]): Ip {
  if (peer.routerId !== undefined && !own.isVirtual(peer.routerId)) return peer.routerId;
  if (familyOf(ends.source) === 4) return ends.source;
  const on = (link: number): Ip | undefined => bestOn(link, 4, "global", own);
  const found = on(ends.link) ?? defaultLinks().map(on).find(Boolean);
  if (found) return found;
  // Some routers take only what could be a host's address.
  const hash = createHash("sha256").update(node).digest().subarray(0, 4);
  hash[0] = 1 + (hash.readUInt8(0) % 126);
  return ipFromBytes(hash);
}

export function familiesOf({ families, at }: BgpPeer): readonly Family[] {
  return families === "both" ? FAMILIES : [at.ip === undefined ? 6 : familyOf(at.ip)];
}

export function chooseNextHops(peer: BgpPeer, ends: Ends, extendedNextHop: boolean, own: Own): NextHops {
  const { source, link } = ends;
  const chosen = (family: Family): Ip | undefined => {
    const given = peer.nextHops[family];
    if (given !== undefined && familyOf(given) === family && !own.isVirtual(given)) return given;
    return undefined;
  };
  const derived = (family: Family): Ip | undefined =>
    familyOf(source) === family && !isLinkLocal(source) ? source : bestOn(link, family, "global", own);

  // RFC 2545 §3: the link-local address too, if the peer shares the next hop's link.
  const global = chosen(6) ?? derived(6);
  const isShared = own.addresses.some((each) => each.link === link && inSubnet(ends.peer, each.ip, each.prefix));
  const isOurs = own.addresses.some((each) => each.link === link && each.ip === global);
  const wantsLocal = isShared && peer.multihop !== true && (isOurs || global === undefined);
  const local = isLinkLocal(source) ? source : bestOn(link, 6, "link", own);
  const first = global ?? (isLinkLocal(source) ? source : undefined);
  const six: NextHop | undefined = first && (wantsLocal && local ? [first, local] : [first]);

  // The router on an unnumbered link may have no way to our IPv4 address.
  const extended = extendedNextHop ? six : undefined;
  const plain = chosen(4) ?? (extended && isLinkLocal(source) ? undefined : derived(4));
  return { 4: plain ? [plain] : extended, 6: six };
}

export function virtualSettings(
  { routerId, sourceAddress, nextHops }: BgpPeer,
  own: Pick<Own, "isVirtual">,
): Trouble[] {
  const roles = [
    ["router ID", routerId],
    ["source address", sourceAddress],
    ["next hop", nextHops[4]],
    ["next hop", nextHops[6]],
  ] as const;
  return roles.flatMap(([role, ip]) => (ip !== undefined && own.isVirtual(ip) ? [TROUBLE.virtual(role, ip)] : []));
}

/** Whether the peer may be behind routers. */
export function isFar({ multihop, as, localAs }: BgpPeer): boolean {
  return multihop ?? (as === "internal" || as === localAs);
}

/** `as` and `routerId` are those in use, if any. */
export function needsReset(before: BgpPeer, after: BgpPeer, as: number | undefined, routerId: Ip | undefined): boolean {
  const fixed = (peer: BgpPeer): unknown[] => [
    ...[peer.at.ip, peer.at.link, peer.port, peer.sourceAddress, peer.sourceLink, peer.password, isFar(peer)],
    ...[peer.localAs, peer.families, peer.holdSeconds, peer.restartSeconds],
  ];
  const wanted = fixed(after);
  return (
    fixed(before).some((value, index) => value !== wanted[index]) ||
    (before.as !== after.as && (as === undefined || !acceptsAs(after.as, after.localAs, as))) ||
    (before.routerId !== after.routerId && after.routerId !== routerId)
  );
}
