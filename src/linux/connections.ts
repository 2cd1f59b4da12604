import { constants } from "node:os";
import { type Family, familyOf, type Ip } from "../base/address.ts";
import { codeOf, OperatorError } from "../base/errors.ts";
import type { Connection } from "../base/network.ts";
import { ADDRESS_FAMILY } from "../proto/netlink.ts";
import {
  decodeSocket,
  destroyRequest,
  type EndMatch,
  NO_SOCKET,
  type SocketId,
  socketsRequest,
  type TcpSocket,
} from "../proto/sock-diag.ts";
import { encodeSocketAddress } from "../proto/socket-address.ts";
import { encodeTickle } from "../proto/tcp.ts";
import { failure, tolerating } from "./errors.ts";
import { errno, libc } from "./libc.ts";
import { createNetlinkClient, type NetlinkClient } from "./netlink-client.ts";
import { fromKernel, NETLINK_SOCK_DIAG } from "./netlink-socket.ts";
import { openRawSocket } from "./socket.ts";

export interface Connections {
  /** The TCP connections whose local address is one of these. An OperatorError if the kernel cannot list sockets. */
  list(addresses: readonly Ip[]): Connection[];
  /**
   * Aborts the connections that have one of these addresses at either end, and counts them. Call it while the
   * addresses are still on the link: IPv4 cannot send the RST from an address that is gone.
   */
  reset(addresses: readonly Ip[]): { reset: number; supported: boolean };
  /** Aborts the clients' ends of these connections, which this host made to an address of its own. */
  resetClients(connections: readonly Connection[]): void;
  /**
   * Makes the peer of a dead host's connection draw a RST from this one, which must by now hold and have announced
   * the local address. False if the packet could not be sent.
   */
  tickle(connection: Connection): boolean;
  close(): void;
}

/** A raw socket of this protocol only sends, and takes the IP header from us in both families. */
const IPPROTO_RAW = 255;
/** How a kernel without inet_diag, tcp_diag or sock_diag answers. */
const NO_DIAG = ["ENOENT", "EPROTONOSUPPORT"];

const { EACCES, EADDRNOTAVAIL, EAGAIN, EHOSTUNREACH, EINVAL, ENETDOWN, ENETUNREACH, ENOBUFS, EPERM } = constants.errno;
/** EINVAL and EACCES are what blackhole and prohibit routes give. */
const NOT_SENT = [EACCES, EADDRNOTAVAIL, EAGAIN, EHOSTUNREACH, EINVAL, ENETDOWN, ENETUNREACH, ENOBUFS, EPERM];

export function openConnections(): Connections {
  const client = createNetlinkClient(NETLINK_SOCK_DIAG);
  const rawSockets = new Map<Family, number>();
  let open = true;

  function rawSocket(family: Family): number {
    const fd =
      rawSockets.get(family) ??
      openRawSocket(ADDRESS_FAMILY[family], IPPROTO_RAW, { action: "open a raw IP socket", needs: "NET_RAW" });
    rawSockets.set(family, fd);
    return fd;
  }

  return {
    list(addresses: readonly Ip[]): Connection[] {
      const sockets = tolerating(NO_DIAG, () => find(client, addresses, ["local"]));
      if (sockets !== undefined) return sockets.map((socket) => socket.connection);
      throw new OperatorError("cannot list TCP connections: the kernel has no socket diagnostics", {
        fix: "Run `modprobe tcp_diag` on the host, or use a kernel with CONFIG_INET_DIAG.",
      });
    },
    reset(addresses: readonly Ip[]): { reset: number; supported: boolean } {
      const sockets = tolerating(NO_DIAG, () => find(client, addresses, ["local", "remote"]));
      if (sockets === undefined || destroy(client, NO_SOCKET) === "unsupported") return { reset: 0, supported: false };
      let reset = 0;
      for (const socket of sockets) if (destroy(client, socket) === "destroyed") reset++;
      return { reset, supported: true };
    },
    resetClients(connections: readonly Connection[]): void {
      const wanted = new Set(
        connections.map(({ local, localPort, remotePort }) => `${local} ${localPort} ${remotePort}`),
      );
      const servers = [...new Set(connections.map(({ local }) => local))];
      for (const socket of tolerating(NO_DIAG, () => find(client, servers, ["remote"])) ?? []) {
        const { remote, remotePort, localPort } = socket.connection;
        if (wanted.has(`${remote} ${remotePort} ${localPort}`)) destroy(client, socket);
      }
    },
    tickle(connection: Connection): boolean {
      const { local, remote } = connection;
      if (!open || familyOf(local) !== familyOf(remote)) return false;
      const packet = encodeTickle(connection);
      const to = encodeSocketAddress(remote);
      if (libc.sendto(rawSocket(familyOf(remote)), packet, packet.length, 0, to, to.length) >= 0) return true;
      const code = errno();
      if (NOT_SENT.includes(code)) return false;
      throw failure({ action: `send a TCP ACK to ${remote}` }, code);
    },
    close(): void {
      open = false;
      client.close();
      for (const fd of rawSockets.values()) libc.close(fd);
      rawSockets.clear();
    },
  };
}

function find(client: NetlinkClient, addresses: readonly Ip[], ends: readonly EndMatch["end"][]): TcpSocket[] {
  if (addresses.length === 0) return [];
  const matches = ends.flatMap((end) => addresses.map((address) => ({ end, address })));
  // A server that listens on `::` has its IPv4 connections on IPv6 sockets.
  const families: Family[] = addresses.some((address) => familyOf(address) === 4) ? [4, 6] : [6];
  return families.flatMap((family) =>
    client
      .query(socketsRequest(family, matches), { action: "list TCP connections" }, (bodies) =>
        Array.from(bodies, (body) => fromKernel(decodeSocket(body))),
      )
      .filter((socket) => !socket.closed),
  );
}

function destroy(client: NetlinkClient, socket: SocketId): "destroyed" | "gone" | "unsupported" {
  try {
    client.command(destroyRequest(socket), { action: "reset a TCP connection", needs: "NET_ADMIN" });
    return "destroyed";
  } catch (error) {
    const code = codeOf(error);
    if (code === "ENOENT" || code === "ESTALE") return "gone";
    if (code === "ENOTSUP" || code === "EOPNOTSUPP") return "unsupported"; // two names for one errno
    throw error;
  }
}
