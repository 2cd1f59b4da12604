// Datagram sockets that tell each packet's TTL, which shows whether it has passed a router.
import { createHash } from "node:crypto";
import { type Family, familyOf, type Ip } from "../base/address.ts";
import { codeOf } from "../base/errors.ts";
import { IPPROTO_ICMPV6 } from "../proto/ip.ts";
import {
  type Binding,
  bindTo,
  IP_LEVEL,
  ipOfSocketAddress,
  markAsControl,
  openInetSocket,
  SOCKET_ADDRESS_BYTES,
  setOption,
  socketAddress,
} from "./inet.ts";
import { addressOf, libc } from "./libc.ts";
import { type Reader, startReader } from "./poll.ts";
import { limitQueue } from "./socket.ts";

export interface DatagramHandlers {
  /** `bytes` is valid only during the call. */
  onPacket(bytes: Buffer, from: Ip, ttl: number): void;
  onError(error: unknown): void;
}

/** A packet that the kernel will not send is lost, as it might be on the wire. */
export interface Sender {
  send(bytes: Buffer): void;
  close(): void;
}

const RECEIVE_TTL = { 4: 12, 6: 51 } as const;
const IPV6 = { multicastHops: 18, multicastLoop: 19 } as const;
const ICMPV6_FILTER = 1;
const MOST_BYTES = 512;
/** Room for an IPv6 destination and a TTL, each after its `struct cmsghdr`. */
const CONTROL = { bytes: 64, value: 16 } as const;
const DYNAMIC_PORTS = { first: 49_152, count: 16_384, tries: 50 } as const;

export function askForTtl(fd: number, family: Family): void {
  limitQueue(fd);
  setOption(fd, IP_LEVEL[family], RECEIVE_TTL[family], 1, "ask for the TTL of packets");
}

function startReceiving(fd: number, { onPacket, onError }: DatagramHandlers): Reader {
  const onMessage = (bytes: Buffer, from: Ip, control: Buffer): void =>
    onPacket(bytes, from, control.readInt32LE(CONTROL.value));
  return startMessages(fd, MOST_BYTES, onMessage, onError);
}

/** Takes over `fd`. `bytes` and the control messages are valid only during the call. */
export function startMessages(
  fd: number,
  mostBytes: number,
  onMessage: (bytes: Buffer, from: Ip, control: Buffer) => void,
  onError: (error: unknown) => void,
): Reader {
  // The kernel is given pointers into this, so it must be memory that the collector does not move.
  const memory = Buffer.allocUnsafeSlow(16 + CONTROL.bytes + SOCKET_ADDRESS_BYTES + mostBytes);
  const control = memory.subarray(16, 16 + CONTROL.bytes);
  const from = memory.subarray(16 + CONTROL.bytes, -mostBytes);
  const data = memory.subarray(-mostBytes);
  memory.writeBigUInt64LE(addressOf(data), 0); // struct iovec
  memory.writeBigUInt64LE(BigInt(data.length), 8);
  const fields = [
    addressOf(from),
    BigInt(from.length),
    addressOf(memory),
    1n,
    addressOf(control),
    BigInt(CONTROL.bytes),
  ];
  const message = new BigUint64Array(7);

  function readOne(): boolean {
    message.set(fields);
    control.fill(0);
    const length = libc.recvmsg(fd, message, 0);
    if (length >= 0) onMessage(data.subarray(0, length), ipOfSocketAddress(from), control);
    return length >= 0;
  }

  return startReader(fd, readOne, onError);
}

/** The port is not shared: with SO_REUSEADDR we would take another daemon's packets, and neither would know. */
export function listenUdp(own: Ip, port: number, { device, scope }: Binding, handlers: DatagramHandlers): Reader {
  const family = familyOf(own);
  const fd = openInetSocket({ family, type: "datagram", device }, (fd) => {
    askForTtl(fd, family);
    bindTo(fd, own, port, scope);
  });
  return startReceiving(fd, handlers);
}

/** Sends with a TTL of 255, from one port of the dynamic range (RFC 5881 §4): after a restart the same, if it is free. */
export function openUdpSender(own: Ip, peer: Ip, port: number, { device, scope }: Binding): Sender {
  const family = familyOf(own);
  let fd: number | undefined = openInetSocket({ family, type: "datagram", device }, (fd) => {
    markAsControl(fd, family, 255);
    for (let tries = 1; ; tries++) {
      try {
        const hash = createHash("sha256").update(`${peer} ${port} ${tries}`).digest().readUInt16BE(0);
        bindTo(fd, own, DYNAMIC_PORTS.first + (hash % DYNAMIC_PORTS.count), scope);
        return;
      } catch (error) {
        if (codeOf(error) !== "EADDRINUSE" || tries === DYNAMIC_PORTS.tries) throw error;
      }
    }
  });
  const to = socketAddress(peer, port, scope);
  return {
    send(bytes: Buffer): void {
      if (fd !== undefined) libc.sendto(fd, bytes, bytes.length, 0, to, to.length);
    },
    close(): void {
      if (fd !== undefined) libc.close(fd);
      fd = undefined;
    },
  };
}

export interface Icmpv6Socket extends Reader {
  send(bytes: Buffer, group: Ip): void;
}

/** Hears those ICMPv6 types on one link, and sends to groups there with a hop limit of 255. */
export function openIcmpv6(binding: Binding, types: readonly number[], handlers: DatagramHandlers): Icmpv6Socket {
  const blocked = Buffer.alloc(32, 0xff);
  for (const type of types) blocked[type >> 3] = blocked.readUInt8(type >> 3) & ~(1 << (type & 7));
  const fd = openInetSocket({ family: 6, type: "raw", protocol: IPPROTO_ICMPV6, device: binding.device }, (fd) => {
    askForTtl(fd, 6);
    setOption(fd, IPPROTO_ICMPV6, ICMPV6_FILTER, blocked, "filter ICMPv6");
    setOption(fd, IP_LEVEL[6], IPV6.multicastHops, 255, "set a socket's hop limit");
    setOption(fd, IP_LEVEL[6], IPV6.multicastLoop, 0, "keep multicast from looping back");
  });
  return {
    ...startReceiving(fd, handlers),
    send(bytes: Buffer, group: Ip): void {
      libc.sendto(fd, bytes, bytes.length, 0, socketAddress(group, 0, binding.scope), SOCKET_ADDRESS_BYTES);
    },
  };
}
