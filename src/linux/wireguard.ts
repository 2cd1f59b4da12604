import type { Link } from "../base/network.ts";
import {
  type AllowedIp,
  allowRequest,
  decodeFamily,
  deviceRequest,
  familyRequest,
  forgetRequest,
  MAX_ENTRIES,
  type Peer,
  takePeers,
} from "../proto/wireguard.ts";
import { allowText, forgetText, GET_DEVICE } from "../proto/wireguard-text.ts";
import { createNetlinkClient, type NetlinkClient } from "./netlink-client.ts";
import { fromKernel, NETLINK_GENERIC } from "./netlink-socket.ts";
import { askSocket, socketOf } from "./wireguard-socket.ts";

/** The kernel's WireGuard for a link of that kind, and otherwise the program behind the link's socket. */
export interface WireGuard {
  /** A peer may come more than once, each time with some of its entries. */
  peers(link: Link): Promise<readonly Peer[]>;
  /** Makes these entries, or moves them to that peer. Does nothing if the peer is gone. */
  allow(link: Link, publicKey: string, entries: readonly AllowedIp[]): Promise<void>;
  /** Removes these entries, and no others. */
  forget(link: Link, entries: readonly AllowedIp[]): Promise<void>;
  close(): void;
}

/** Asked each time, since the number changes when the module is loaded again. */
export function wireGuardFamily(client: NetlinkClient): number {
  const read = (bodies: Iterable<Buffer>): number[] => Array.from(bodies, (body) => fromKernel(decodeFamily(body)));
  return client.query(familyRequest(), { action: "find the kernel's WireGuard" }, read)[0] ?? 0;
}

export function openWireGuard(): WireGuard {
  const client = createNetlinkClient(NETLINK_GENERIC);
  const family = (): number => wireGuardFamily(client);

  return {
    async peers({ kind, index, name }: Link): Promise<readonly Peer[]> {
      const action = `read the peers of ${name}`;
      if (kind !== "wireguard") return askSocket(socketOf(name), GET_DEVICE, action);
      // Every message is wiped before a bad one can throw.
      return client
        .query(deviceRequest(family(), index), { action, needs: "NET_ADMIN" }, (bodies) =>
          Array.from(bodies, takePeers),
        )
        .flatMap((peers) => fromKernel(peers));
    },
    async allow({ kind, index, name }: Link, publicKey: string, entries: readonly AllowedIp[]): Promise<void> {
      for (const batch of batches(entries)) {
        const action = `list ${describe(batch)} under the peer ${publicKey} of ${name}`;
        if (kind !== "wireguard") await askSocket(socketOf(name), allowText(publicKey, batch), action);
        else client.command(allowRequest(family(), index, publicKey, batch), { action, needs: "NET_ADMIN" });
      }
    },
    async forget({ kind, index, name }: Link, entries: readonly AllowedIp[]): Promise<void> {
      for (const batch of batches(entries)) {
        const action = `take ${describe(batch)} out of the allowed IPs of ${name}`;
        if (kind !== "wireguard") await askSocket(socketOf(name), forgetText(batch), action);
        else client.command(forgetRequest(family(), index, batch), { action, needs: "NET_ADMIN" });
      }
    },
    close: client.close,
  };
}

function* batches(entries: readonly AllowedIp[]): Iterable<readonly AllowedIp[]> {
  for (let at = 0; at < entries.length; at += MAX_ENTRIES) yield entries.slice(at, at + MAX_ENTRIES);
}

function describe(entries: readonly AllowedIp[]): string {
  return entries.length > 2 ? `${entries.length} addresses` : entries.map(({ ip }) => ip).join(" and ");
}
