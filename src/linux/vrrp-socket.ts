// Raw IP sockets for one VRRP instance. They go through the host's firewall and routes, as keepalived's do.
import { familyOf, type Ip, ipFromBytes } from "../base/address.ts";
import { vrrpFilter } from "../proto/bpf.ts";
import { IPPROTO_VRRP } from "../proto/vrrp.ts";
import { askForTtl, startMessages } from "./datagrams.ts";
import { SystemError } from "./errors.ts";
import { bindTo, IP_LEVEL, markAsControl, membership, openInetSocket, setOption, socketAddress } from "./inet.ts";
import { errno, libc } from "./libc.ts";
import type { Reader } from "./poll.ts";
import { attachFilter, limitQueue } from "./socket.ts";

export interface VrrpSocketOptions {
  readonly link: { readonly index: number; readonly name: string };
  readonly id: number;
  readonly source: Ip;
  /** The group to join, unless the instance is unicast. */
  readonly group: Ip | undefined;
  readonly unicastTtl: number;
  /** `bytes` is valid only during the call. */
  onAdvert(arrival: { source: Ip; destination: Ip; ttl: number; bytes: Buffer }): void;
  onError(error: unknown): void;
}

export interface VrrpSocket extends Reader {
  /** Returns the errno's name if the kernel would not send it. */
  send(bytes: Buffer, to: Ip): string | undefined;
}

const OPTION = {
  4: { multicastTtl: 33, multicastLoop: 34, join: 35 },
  6: { multicastTtl: 18, multicastLoop: 19, join: 20 },
} as const;
const IPV6_RECVPKTINFO = 49;
/** Linux puts the destination first, and then the hop limit. */
const IPV6_CONTROL = { destination: 16, hopLimit: 56 } as const;
/** 255 IPv6 addresses, with room to see that an advert is too long. */
const MOST_BYTES = 4200;

function openReceiver({ link, id, source, group, onAdvert, onError }: VrrpSocketOptions): Reader {
  const family = familyOf(source);
  const fd = openInetSocket({ family, type: "raw", protocol: IPPROTO_VRRP, device: link.name }, (fd) => {
    attachFilter(fd, vrrpFilter(family, id));
    if (family === 4) limitQueue(fd);
    else {
      askForTtl(fd, 6);
      setOption(fd, IP_LEVEL[6], IPV6_RECVPKTINFO, 1, "ask for the destination of packets");
    }
    if (group)
      setOption(
        fd,
        IP_LEVEL[family],
        OPTION[family].join,
        membership(group, link.index),
        `join ${group} on ${link.name}`,
      );
  });
  const onMessage = (bytes: Buffer, from: Ip, control: Buffer): void => {
    if (family === 6) {
      const destination = ipFromBytes(control.subarray(IPV6_CONTROL.destination, IPV6_CONTROL.destination + 16));
      onAdvert({ source: from, destination, ttl: control.readInt32LE(IPV6_CONTROL.hopLimit), bytes });
    } else {
      const payload = bytes.subarray((bytes.readUInt8(0) & 0xf) * 4);
      onAdvert({
        source: from,
        destination: ipFromBytes(bytes.subarray(16, 20)),
        ttl: bytes.readUInt8(8),
        bytes: payload,
      });
    }
  };
  return startMessages(fd, MOST_BYTES, onMessage, onError);
}

/** Binding a socket to the source would keep multicast from it, so a second one sends. */
export function openVrrpSocket(options: VrrpSocketOptions): VrrpSocket {
  const { link, source, unicastTtl } = options;
  const family = familyOf(source);
  const [level, option] = [IP_LEVEL[family], OPTION[family]];
  let sender: number | undefined = openInetSocket(
    { family, type: "raw", protocol: IPPROTO_VRRP, device: link.name },
    (fd) => {
      attachFilter(fd, vrrpFilter(family, undefined));
      markAsControl(fd, family, unicastTtl);
      setOption(fd, level, option.multicastTtl, 255, "set a socket's TTL");
      setOption(fd, level, option.multicastLoop, 0, "keep multicast from looping back");
      bindTo(fd, source, 0, link.index);
    },
  );
  const closeSender = (): void => {
    if (sender !== undefined) libc.close(sender);
    sender = undefined;
  };
  const targets = new Map<Ip, Buffer>();
  try {
    const receiver = openReceiver(options);
    return {
      send(bytes: Buffer, to: Ip): string | undefined {
        if (sender === undefined) return "EBADF";
        const target = targets.get(to) ?? socketAddress(to, 0, link.index);
        targets.set(to, target);
        const isSent = libc.sendto(sender, bytes, bytes.length, 0, target, target.length) >= 0;
        return isSent ? undefined : new SystemError("send", errno()).code;
      },
      drain: receiver.drain,
      close(): void {
        closeSender();
        receiver.close();
      },
    };
  } catch (error) {
    closeSender();
    throw error;
  }
}
