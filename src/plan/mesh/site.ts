import { hostPrefix, type Ip, inSubnet } from "../../base/address.ts";
import { UsageError } from "../../base/errors.ts";
import type { Link } from "../../base/network.ts";
import { printable } from "../../base/text.ts";
import type { AllowedIp, Peer } from "../../proto/wireguard.ts";
import { type Network, ownAddresses } from "../link.ts";
import type { MeshConfig, Site } from "./types.ts";

/** The public key of the peer that WireGuard sends this address's packets to: the one with the longest match. */
export function peerFor(peers: readonly Peer[], address: Ip): string | undefined {
  let best: { key: string; prefix: number } | undefined;
  for (const { publicKey, allowed } of peers) {
    for (const { ip, prefix } of allowed) {
      // Nearly all of a large mesh's entries are for single hosts, which need no parsing.
      const isHost = prefix === hostPrefix(ip);
      if (prefix > (best?.prefix ?? -1) && (isHost ? ip === address : inSubnet(address, ip, prefix)))
        best = { key: publicKey, prefix };
    }
  }
  return best?.key;
}

export interface Surroundings {
  readonly table: readonly Peer[];
  readonly self: Ip | undefined;
  readonly vip: Ip;
  readonly holds: boolean;
}

export function siteOf({ ranked }: MeshConfig, { table, self, vip, holds }: Surroundings): Site {
  const peers = new Map<Ip, string>();
  for (const server of ranked) {
    const peer = server === self ? undefined : peerFor(table, server);
    if (peer !== undefined) peers.set(server, peer);
  }
  const listed = peerFor(table, vip);
  const behind = ranked.find((server) => listed !== undefined && peers.get(server) === listed);
  return { self, peers, found: holds && self ? self : behind };
}

/** A peer that lists nothing but the VIP has it as its own address, and would be cut off if it were moved. */
export function refuseTaken(vips: readonly Ip[], table: readonly Peer[], link: string): void {
  const isVip = ({ ip, prefix }: AllowedIp): boolean => vips.includes(ip) && prefix === hostPrefix(ip);
  for (const { publicKey, allowed } of table) {
    const entry = allowed.find(isVip);
    if (!entry) continue;
    const all = table.filter((peer) => peer.publicKey === publicKey).flatMap((peer) => peer.allowed);
    if (all.some((other) => !isVip(other))) continue;
    throw new UsageError(`${entry.ip} is the only address of the peer ${publicKey} of ${link}`, {
      fix: "Choose a VIP that no host has, or add that peer's own address to its AllowedIPs.",
    });
  }
}

export interface Wish {
  readonly name: string | undefined;
  readonly vips: readonly Ip[];
  readonly servers: readonly Ip[];
  isWireGuard(link: Link): boolean;
}

/** The named link, else the WireGuard link on the servers' subnet, else the only one. */
export function chooseTunnel({ name, vips, servers, isWireGuard }: Wish, { links, addresses }: Network): Link {
  const tunnels = links.filter(isWireGuard);
  const own = ownAddresses(addresses, vips);
  const near = tunnels.filter(({ index }) =>
    own.some(({ link, ip, prefix }) => link === index && servers.some((server) => inSubnet(server, ip, prefix))),
  );
  const fitting = name !== undefined ? tunnels.filter((link) => link.name === name) : near.length > 0 ? near : tunnels;
  if (fitting[0] && fitting.length === 1) return fitting[0];

  const names = tunnels.map((link) => printable(link.name)).join(", ");
  const fix = names
    ? `Set --interface to a WireGuard link: ${names}.`
    : "Bring WireGuard up before buoy (After=wg-quick@NAME.service). On a link with ARP, leave out --servers.";
  if (name === undefined)
    throw new UsageError(`--servers needs one WireGuard link, and this host has ${names ? "several" : "none"}`, {
      fix,
    });
  const link = links.find((each) => each.name === name);
  if (!link) throw new UsageError(`this host has no link named "${printable(name)}"`, { fix });
  if (link.kind !== "tun") throw new UsageError(`${link.name} is not a WireGuard link, which --servers needs`, { fix });
  throw new UsageError(
    `${link.name} is a tunnel, but there is no /var/run/wireguard/${link.name}.sock to steer it by`,
    {
      fix: "If it is a userspace WireGuard and buoy is in a container, mount that folder. No other tunnel works with --servers.",
    },
  );
}
