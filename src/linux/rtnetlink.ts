import type { Ip } from "../base/address.ts";
import type { Address, DefaultRoute, Link } from "../base/network.ts";
import { changeFilter } from "../proto/bpf.ts";
import { familyFrom } from "../proto/netlink.ts";
import {
  addressesRequest,
  decodeAddress,
  decodeChange,
  decodeLink,
  linksRequest,
  type NetworkChange,
  putFencedRequest,
  removeAddressRequest,
} from "../proto/rtnetlink.ts";
import { listDefaultRoutes } from "./default-routes.ts";
import { tolerating } from "./errors.ts";
import { createNetlinkClient } from "./netlink-client.ts";
import { createReceiver, fromKernel, NETLINK_ROUTE, openNetlinkSocket } from "./netlink-socket.ts";
import { type Reader, startReader } from "./poll.ts";
import { attachFilter, limitQueue } from "./socket.ts";

export interface Rtnetlink {
  links(): Link[];
  link(index: number): Link | undefined;
  /** In the kernel's order, IPv4 first. None for a link that is gone. */
  addresses(link?: number): Address[];
  /** Of the main table, lowest metric first. Of a very large IPv6 table, only the default that is in use. */
  defaultRoutes(): DefaultRoute[];
  /**
   * Creates or extends a deprecated host address that expires by itself. It takes over, and so dooms, an address that
   * someone else made: an IPv4 /32, or an IPv6 address of any prefix. Look first.
   */
  putFenced(link: number, address: Ip, validSeconds: number, scope?: "global" | "host"): void;
  /** An address or a link that is already gone is fine. */
  remove(link: number, address: Ip, prefix: number): void;
  close(): void;
}

/** After `overflow`, changes have been lost: read everything again. */
export type Change = NetworkChange | { readonly kind: "overflow" };

export interface WatchOptions {
  onChange(change: Change): void;
  onError(error: unknown): void;
}

const RTMGRP = { link: 0x1, ipv4Address: 0x10, ipv4Route: 0x40, ipv6Address: 0x100, ipv6Route: 0x400 } as const;
/** At the least: a socket's first datagram is only a page long. */
const ADDRESSES_IN_ONE_DATAGRAM = 32;

export function openRtnetlink(): Rtnetlink {
  const client = createNetlinkClient(NETLINK_ROUTE);
  const dumpAddresses = (link?: number): Address[] =>
    client.query(addressesRequest(link), { action: "list the addresses" }, readAddresses);

  return {
    links: () => client.query(linksRequest(), { action: "list the links" }, readLinks),
    link: (index) =>
      tolerating(["ENODEV"], () => client.query(linksRequest(index), { action: `read link ${index}` }, readLinks)[0]),
    addresses(link?: number): Address[] {
      if (link === undefined) return dumpAddresses();
      const quick = tolerating(["ENODEV"], () => dumpAddresses(link)) ?? [];
      // A dump of one link is never marked as interrupted, so between two datagrams it can skip an address unnoticed.
      const found = quick.length <= ADDRESSES_IN_ONE_DATAGRAM ? quick : dumpAddresses();
      return found.filter((address) => address.link === link);
    },
    defaultRoutes: () => listDefaultRoutes(client),
    putFenced(link: number, address: Ip, validSeconds: number, scope?: "global" | "host"): void {
      const action = `add ${address} to link ${link}`;
      client.command(putFencedRequest(link, address, validSeconds, scope), { action, needs: "NET_ADMIN" });
    },
    remove(link: number, address: Ip, prefix: number): void {
      const action = `remove ${address}/${prefix} from link ${link}`;
      // ENXIO: the link has no IPv6 at all.
      tolerating(["EADDRNOTAVAIL", "ENODEV", "ENXIO"], () =>
        client.command(removeAddressRequest(link, address, prefix), { action, needs: "NET_ADMIN" }),
      );
    },
    close: client.close,
  };
}

/**
 * Reports changes of links, addresses and default routes, our own among them. IPv4 routes that go with their link or
 * address go unannounced, so those changes are a reason to read the routes too.
 */
export function watchNetwork(options: WatchOptions): Reader {
  const groups = Object.values(RTMGRP).reduce((mask, group) => mask | group, 0);
  const fd = openNetlinkSocket(NETLINK_ROUTE, groups, (fd) => {
    limitQueue(fd);
    attachFilter(fd, changeFilter());
  });
  const receive = createReceiver();
  let overflowed = false;

  function readOne(): boolean {
    const messages = receive(fd);
    if (messages === "overflow") {
      overflowed = true;
    } else if (messages !== "empty") {
      for (const change of messages.map(decodeChange)) if (change.ok) options.onChange(change.packet);
    } else if (overflowed) {
      // The kernel drops in silence until the queue is empty, so only now is a fresh look sure to miss nothing.
      overflowed = false;
      options.onChange({ kind: "overflow" });
    }
    return messages !== "empty";
  }

  return startReader(fd, readOne, (error) => options.onError(error));
}

function readLinks(bodies: Iterable<Buffer>): Link[] {
  return Array.from(bodies, (body) => fromKernel(decodeLink(body)));
}

function readAddresses(bodies: Iterable<Buffer>): Address[] {
  const addresses: Address[] = [];
  for (const body of bodies) if (familyFrom(body[0]) !== undefined) addresses.push(fromKernel(decodeAddress(body)));
  return addresses;
}
