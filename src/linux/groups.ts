import type { Ip } from "../base/address.ts";
import { ADDRESS_FAMILY } from "../proto/netlink.ts";
import { IP_LEVEL, membership, SOCKET_TYPE } from "./inet.ts";
import { libc } from "./libc.ts";
import { SOCK_CLOEXEC } from "./socket.ts";

const IPV6 = { join: 20, leave: 21 } as const;
/** The kernel charges memberships to a socket's option memory, of which it has 20 KiB on older systems. */
const GROUPS_PER_SOCKET = 200;

/** Memberships of IPv6 multicast groups. The kernel reports them by MLD, without which a snooping switch sends us nothing. */
export class Groups {
  readonly #sockets: { readonly fd: number; count: number }[] = [];
  readonly #joined = new Map<string, { readonly socket: { readonly fd: number; count: number }; users: number }>();

  /** False if the kernel refuses, as it does on a link without IPv6. */
  join(link: number, group: Ip): boolean {
    const key = `${link} ${group}`;
    const known = this.#joined.get(key);
    if (known) {
      known.users++;
      return true;
    }
    const socket = this.#sockets.find(({ count }) => count < GROUPS_PER_SOCKET) ?? this.#open();
    if (!socket || !change(socket.fd, IPV6.join, link, group)) return false;
    socket.count++;
    this.#joined.set(key, { socket, users: 1 });
    return true;
  }

  leave(link: number, group: Ip): void {
    const key = `${link} ${group}`;
    const known = this.#joined.get(key);
    if (!known || --known.users > 0) return;
    change(known.socket.fd, IPV6.leave, link, group);
    known.socket.count--;
    this.#joined.delete(key);
  }

  close(): void {
    for (const { fd } of this.#sockets.splice(0)) libc.close(fd);
    this.#joined.clear();
  }

  /** It is never bound, so it opens no port. */
  #open(): { readonly fd: number; count: number } | undefined {
    const fd = libc.socket(ADDRESS_FAMILY[6], SOCKET_TYPE.datagram | SOCK_CLOEXEC, 0);
    if (fd >= 0) this.#sockets.push({ fd, count: 0 });
    return fd >= 0 ? this.#sockets.at(-1) : undefined;
  }
}

function change(fd: number, option: number, link: number, group: Ip): boolean {
  const request = membership(group, link);
  return libc.setsockopt(fd, IP_LEVEL[6], option, request, request.length) === 0;
}
