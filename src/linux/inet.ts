// IPv4 and IPv6 sockets with options that Node's own do not have.

import { type Family, familyOf, type Ip, ipFromBytes, ipToBytes } from "../base/address.ts";
import { ADDRESS_FAMILY, encodeUint32 } from "../proto/netlink.ts";
import { encodeSocketAddress } from "../proto/socket-address.ts";
import { libc } from "./libc.ts";
import { check, SOCK_CLOEXEC, SOCK_NONBLOCK, SOL_SOCKET } from "./socket.ts";

/** How a socket is tied to a link. */
export interface Binding {
  /** The name of the link or VRF through which all its packets go. */
  readonly device: string | undefined;
  /** The index of the link on which link-local addresses are meant, or 0. */
  readonly scope: number;
}

export const SOCKET_TYPE = { stream: 1, datagram: 2, raw: 3 } as const;
export const IP_LEVEL = { 4: 0, 6: 41 } as const;
export const SOCKET_ADDRESS_BYTES = 28;

const SO_BINDTODEVICE = 25;
const TTL_OPTION = { 4: 2, 6: 16 } as const;
const CLASS_OPTION = { 4: 1, 6: 67 } as const;
/** DSCP CS6, with which routers send their own protocols, and which their queues favour. */
const NETWORK_CONTROL = 0xc0;
const DISCARD_PORT = 9;

/** Always of SOCKET_ADDRESS_BYTES. */
export function socketAddress(ip: Ip, port: number, scope: number): Buffer {
  return Buffer.concat([encodeSocketAddress(ip, port, scope)], SOCKET_ADDRESS_BYTES);
}

export function ipOfSocketAddress(bytes: Buffer): Ip {
  return ipFromBytes(bytes.readUInt16LE(0) === ADDRESS_FAMILY[4] ? bytes.subarray(4, 8) : bytes.subarray(8, 24));
}

/** `struct ip_mreqn` or `struct ipv6_mreq`. */
export function membership(group: Ip, link: number): Buffer {
  const request = Buffer.alloc(familyOf(group) === 4 ? 12 : 20);
  request.set(ipToBytes(group));
  request.writeUInt32LE(link, request.length - 4);
  return request;
}

export function setOption(fd: number, level: number, name: number, value: number | Buffer, action: string): void {
  const bytes = typeof value === "number" ? encodeUint32(value) : value;
  check(libc.setsockopt(fd, level, name, bytes, bytes.length), { action });
}

export function markAsControl(fd: number, family: Family, ttl: number): void {
  setOption(fd, IP_LEVEL[family], TTL_OPTION[family], ttl, "set a socket's TTL");
  setOption(fd, IP_LEVEL[family], CLASS_OPTION[family], NETWORK_CONTROL, "set a socket's traffic class");
}

export function bindTo(fd: number, ip: Ip, port: number, scope: number): void {
  const action = `bind a socket to ${ip}${port === 0 ? "" : ` port ${port}`}`;
  check(libc.bind(fd, socketAddress(ip, port, scope), SOCKET_ADDRESS_BYTES), { action });
}

interface Kind {
  readonly family: Family;
  readonly type: keyof typeof SOCKET_TYPE;
  readonly protocol?: number;
  readonly device: string | undefined;
}

/** Opens a socket that never blocks, and closes it again if `prepare` throws. */
export function openInetSocket({ family, type, protocol = 0, device }: Kind, prepare: (fd: number) => void): number {
  const fd = check(libc.socket(ADDRESS_FAMILY[family], SOCKET_TYPE[type] | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol), {
    action: `open an IPv${family} socket`,
    needs: type === "raw" ? "NET_RAW" : undefined,
  });
  try {
    if (device !== undefined) {
      const name = Buffer.from(device);
      const attempt = { action: `bind a socket to ${device}`, needs: "NET_RAW" } as const;
      check(libc.setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, name, name.length), attempt);
    }
    prepare(fd);
    return fd;
  } catch (error) {
    libc.close(fd);
    throw error;
  }
}

/** The source that the kernel picks through that binding. It throws if there is no route, and sends nothing. */
export function boundSourceFor(destination: Ip, { device, scope }: Binding): Ip {
  const own = Buffer.alloc(SOCKET_ADDRESS_BYTES);
  const attempt = { action: `find a route to ${destination}` };
  const fd = openInetSocket({ family: familyOf(destination), type: "datagram", device }, (fd) => {
    check(libc.connect(fd, socketAddress(destination, DISCARD_PORT, scope), SOCKET_ADDRESS_BYTES), attempt);
    check(libc.getsockname(fd, own, Uint32Array.of(own.length)), attempt);
  });
  libc.close(fd);
  return ipOfSocketAddress(own);
}
