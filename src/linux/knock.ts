import { Socket } from "node:net";
import { familyOf, type Ip } from "../base/address.ts";
import { codeOf, messageOf } from "../base/errors.ts";
import { IPPROTO_TCP } from "../proto/ip.ts";
import { ADDRESS_FAMILY, encodeUint32 } from "../proto/netlink.ts";
import { SOCKET_TYPE } from "./inet.ts";
import { libc } from "./libc.ts";
import { SOCK_CLOEXEC, SOCK_NONBLOCK, SOL_SOCKET } from "./socket.ts";

const SO_LINGER = 13;
const TCP_DEFER_ACCEPT = 9;

/**
 * Resolves to undefined if the host answers a SYN, even by refusing it, else to what went wrong. The handshake is
 * never completed, since a kubelet logs an error for each connection that ends before TLS begins.
 */
export function knock(host: Ip, port: number, timeoutMs: number): Promise<string | undefined> {
  const fd = libc.socket(ADDRESS_FAMILY[familyOf(host)], SOCKET_TYPE.stream | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  // Our own lack of sockets says nothing about the host, and counts as one lost packet.
  if (fd < 0) return Promise.resolve("no answer");
  // On a client, the first holds back the last ACK for 200 ms. The second makes closing send a RST in its place.
  libc.setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, encodeUint32(1), 4);
  libc.setsockopt(fd, SOL_SOCKET, SO_LINGER, encodeUint32(1, 0), 8);
  return new Promise((resolve) => {
    const socket = new Socket({ fd, readable: false, writable: false });
    const finish = (fault: string | undefined): void => {
      clearTimeout(timer);
      socket.destroy();
      resolve(fault);
    };
    const timer = setTimeout(finish, timeoutMs, "no answer");
    socket.on("connect", () => finish(undefined));
    socket.on("error", (error) =>
      finish(codeOf(error) === "ECONNREFUSED" ? undefined : (codeOf(error) ?? messageOf(error))),
    );
    socket.connect({ host, port });
  });
}
