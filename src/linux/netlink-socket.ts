import { constants } from "node:os";
import type { Decoded } from "../proto/decoded.ts";
import { decodeMessages, encodeUint32, type NetlinkMessage } from "../proto/netlink.ts";
import { failure } from "./errors.ts";
import { errno, libc } from "./libc.ts";
import { check, openRawSocket } from "./socket.ts";

export const NETLINK_ROUTE = 0;
export const NETLINK_SOCK_DIAG = 4;
export const NETLINK_NETFILTER = 12;
export const NETLINK_GENERIC = 16;

/** Reads one datagram. Its messages are valid until the next call. */
export type Receive = (fd: number) => readonly NetlinkMessage[] | "empty" | "overflow";

const AF_NETLINK = 16;
const SOL_NETLINK = 270;
const OPTION = { capAck: 10, extendedAck: 11, strictCheck: 12 } as const;
const ADDRESS_BYTES = 12;
const MSG_PEEK = 0x2;
const MSG_TRUNC = 0x20;
/** The kernel fills a dump's datagrams up to this size if the reader offers as much. */
const DUMP_BYTES = 32_768;

const { EAGAIN, ENOBUFS } = constants.errno;

/** `prepare` runs before any notification of `groups` can arrive. */
export function openNetlinkSocket(protocol: number, groups = 0, prepare?: (fd: number) => void): number {
  return openRawSocket(AF_NETLINK, protocol, { action: "open a netlink socket" }, (fd) => {
    const on = encodeUint32(1);
    // An old kernel lacks some of these, which costs only its explanations and its filtering of dumps.
    for (const option of Object.values(OPTION)) libc.setsockopt(fd, SOL_NETLINK, option, on, on.length);
    prepare?.(fd);
    const address = encodeUint32(AF_NETLINK, 0, groups); // struct sockaddr_nl
    check(libc.bind(fd, address, address.length), { action: "bind a netlink socket" });
  });
}

export function createReceiver(): Receive {
  let buffer = Buffer.allocUnsafeSlow(DUMP_BYTES);
  const sender = Buffer.alloc(ADDRESS_BYTES);
  const senderLength = Uint32Array.of(ADDRESS_BYTES);

  return (fd) => {
    // A single message has no size limit: a link may have hundreds of names or virtual functions.
    let length = libc.recv(fd, buffer, 0, MSG_PEEK | MSG_TRUNC);
    if (length > buffer.length) buffer = Buffer.allocUnsafeSlow(length);
    if (length >= 0) length = libc.recvfrom(fd, buffer, buffer.length, 0, sender, senderLength);
    if (length < 0) {
      const code = errno();
      if (code === EAGAIN) return "empty";
      if (code === ENOBUFS) return "overflow";
      throw failure({ action: "receive from netlink" }, code);
    }
    // Other processes can write to this socket, but only the kernel has port 0.
    if (sender.readUInt32LE(4) !== 0) return [];
    return fromKernel(decodeMessages(buffer.subarray(0, length)));
  };
}

/** The kernel sends no malformed message, so one that we cannot read is our bug and must not pass in silence. */
export function fromKernel<T>(result: Decoded<T>): T {
  if (!result.ok) throw new Error(`cannot read a netlink message from the kernel: ${result.drop}`);
  return result.packet;
}
