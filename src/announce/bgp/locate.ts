// From a peer's settings to the two ends of a connection, as the host is now.
import { familyOf, type Ip } from "../../base/address.ts";
import { codeOf, messageOf, OperatorError } from "../../base/errors.ts";
import { boundSourceFor } from "../../linux/inet.ts";
import { readAtMost } from "../../linux/read-file.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { type Dial, MAX_PASSWORD_BYTES } from "../../linux/tcp-stream.ts";
import { chooseEnds, chooseRouterId, type Ends, isFar, isLinkLocal } from "../../plan/bgp-ends.ts";
import { TROUBLE } from "../../proto/bgp/troubles.ts";
import type { BgpPeer, Trouble } from "../../proto/bgp/types.ts";

export interface Host {
  readonly node: string;
  readonly netlink: Rtnetlink;
  isVirtual(ip: Ip): boolean;
}

export interface Located {
  readonly ends: Ends;
  readonly dial: Dial;
  readonly routerId: Ip;
}

/** Throws what the kernel refuses. */
export function locate(peer: BgpPeer, address: Ip, { node, netlink, isVirtual }: Host): Located | Trouble {
  const password = peer.password || undefined;
  if (Buffer.byteLength(password ?? "") > MAX_PASSWORD_BYTES) return TROUBLE.longPassword(MAX_PASSWORD_BYTES);
  const device = peer.at.link ?? peer.sourceLink;
  const link = device === undefined ? undefined : netlink.links().find(({ name }) => name === device);
  if (device !== undefined && !link) return TROUBLE.noLink(device);
  if (isLinkLocal(address) && !link) return TROUBLE.needsLink();
  const binding = { device, scope: link?.index ?? 0 };

  const given = peer.sourceAddress !== undefined && !isVirtual(peer.sourceAddress) ? peer.sourceAddress : undefined;
  const own = { addresses: netlink.addresses(), isVirtual };
  const ends = chooseEnds(address, given ?? boundSourceFor(address, binding), binding.scope, own);
  if (!ends || (given !== undefined && ends.source !== given)) return TROUBLE.noSource(given);
  const defaultLinks = (): number[] => netlink.defaultRoutes().map((route) => route.link);
  // A neighbour gets 255 too, which a router with TTL security (RFC 5082) demands and any other accepts.
  const ttl = isFar(peer) || ends.isOnLink ? 255 : 1;
  return {
    ends,
    dial: { ...binding, source: ends.source, peer: address, port: peer.port, ttl, password },
    routerId: chooseRouterId(peer, ends, own, node, defaultLinks),
  };
}

/** The link for BFD's echo. A peer that was invited to send its own would end the session unless they are forwarded. */
export function locateEcho(ends: Ends, { netlink }: Host): { link: number; isForwarded: boolean } | undefined {
  const link = ends.isOnLink && familyOf(ends.peer) === 4 ? netlink.link(ends.link) : undefined;
  if (!link?.mac) return undefined;
  try {
    const forwarding = readAtMost(`/proc/sys/net/ipv4/conf/${link.name}/forwarding`, 16).toString();
    return { link: link.index, isForwarded: Number(forwarding) > 0 };
  } catch {
    return { link: link.index, isForwarded: false };
  }
}

export function connectTrouble(code: string, port: number, isTooFar: boolean): Trouble | undefined {
  if (code === "ECONNREFUSED") return TROUBLE.refused(port);
  if (["ENETUNREACH", "EHOSTUNREACH", "EHOSTDOWN", "ENETDOWN"].includes(code))
    return TROUBLE.unreachable(code, isTooFar);
  if (code === "EADDRNOTAVAIL") return TROUBLE.noSource(undefined);
  return code === "EPERM" || code === "EACCES" ? TROUBLE.forbidden(code) : undefined;
}

/** Throws it again unless it is the system's. */
export function troubleOf(error: unknown, { port, password }: BgpPeer): Trouble {
  const code = codeOf(error);
  if (code === undefined || code.startsWith("ERR_")) throw error;
  if (error instanceof OperatorError) return TROUBLE.socket(error.message, error.fix);
  if (password && (code === "ENOPROTOOPT" || code === "EOPNOTSUPP" || code === "ENOTSUP")) return TROUBLE.noMd5(code);
  return connectTrouble(code, port, false) ?? TROUBLE.socket(messageOf(error));
}
