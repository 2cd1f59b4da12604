import { type Ip, ipFromBytes, ipToBytes, type Mac, macFromBytes, macToBytes } from "../base/address.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import { isUnicastMac } from "./ethernet.ts";
import { encodeIp, IPPROTO_ICMPV6, IPV6_HEADER_BYTES, IPV6_NEXT_HEADER_OFFSET, payloadChecksum } from "./ip.ts";

interface Addressed {
  readonly source: Ip;
  readonly destination: Ip;
  readonly target: Ip;
  /** The link-layer address option: the source's in a solicitation, the target's in an advertisement. */
  readonly mac: Mac | undefined;
}

/** RFC 4861 §4.3. */
export interface Solicitation extends Addressed {
  readonly kind: "solicitation";
}

/** RFC 4861 §4.4. */
export interface Advertisement extends Addressed {
  readonly kind: "advertisement";
  readonly router: boolean;
  readonly solicited: boolean;
  readonly override: boolean;
}

export type NdpPacket = Solicitation | Advertisement;

export const ALL_NODES = "ff02::1" as Ip;
export const ICMPV6_TYPE = { solicitation: 135, advertisement: 136 } as const;

const MAC_OPTION = { solicitation: 1, advertisement: 2 } as const;
const FLAG = { router: 0x80, solicited: 0x40, override: 0x20 } as const;
const FIXED_BYTES = 24;
const OPTION_UNIT_BYTES = 8;
/** A packet that still has this hop limit has passed no router. */
const HOP_LIMIT = 255;
const MULTICAST_BYTE = 0xff;
const SOLICITED_NODE_PREFIX = Buffer.from("ff0200000000000000000001ff", "hex");

/** Builds the whole IPv6 packet. */
export function encodeNdp(packet: NdpPacket): Buffer {
  const payload = Buffer.alloc(FIXED_BYTES + (packet.mac === undefined ? 0 : OPTION_UNIT_BYTES));
  payload.writeUInt8(ICMPV6_TYPE[packet.kind], 0);
  if (packet.kind === "advertisement") {
    const { router, solicited, override } = packet;
    payload[4] = (router ? FLAG.router : 0) | (solicited ? FLAG.solicited : 0) | (override ? FLAG.override : 0);
  }
  payload.set(ipToBytes(packet.target), 8);
  if (packet.mac !== undefined) payload.set([MAC_OPTION[packet.kind], 1, ...macToBytes(packet.mac)], FIXED_BYTES);
  const source = ipToBytes(packet.source);
  const ip = { source, destination: ipToBytes(packet.destination), protocol: IPPROTO_ICMPV6, payload };
  payload.writeUInt16BE(payloadChecksum(ip), 2);
  return encodeIp(ip, HOP_LIMIT);
}

/** Reads a whole IPv6 packet, with the checks of RFC 4861 §7.1. Bytes after its stated length are padding. */
export function decodeNdp(bytes: Buffer): Decoded<NdpPacket> {
  if (bytes.length < IPV6_HEADER_BYTES) return dropped("truncated");
  if (bytes.readUInt8(0) >> 4 !== 6) return dropped("not-ipv6");
  if (bytes[IPV6_NEXT_HEADER_OFFSET] !== IPPROTO_ICMPV6) return dropped("not-ndp");
  const end = IPV6_HEADER_BYTES + bytes.readUInt16BE(4);
  if (bytes.length < end) return dropped("truncated");
  const payload = bytes.subarray(IPV6_HEADER_BYTES, end);
  if (payload[0] !== ICMPV6_TYPE.solicitation && payload[0] !== ICMPV6_TYPE.advertisement) return dropped("not-ndp");
  if (payload.length < FIXED_BYTES) return dropped("truncated");
  if (bytes[7] !== HOP_LIMIT) return dropped("bad-hop-limit");

  const source = bytes.subarray(8, 24);
  const destination = bytes.subarray(24, 40);
  const target = payload.subarray(8, FIXED_BYTES);
  if (payloadChecksum({ source, destination, protocol: IPPROTO_ICMPV6, payload }) !== 0) return dropped("bad-checksum");
  if (payload[1] !== 0) return dropped("bad-code");
  if (source[0] === MULTICAST_BYTE || target[0] === MULTICAST_BYTE) return dropped("bad-address");

  const kind = payload[0] === ICMPV6_TYPE.solicitation ? "solicitation" : "advertisement";
  const option = readMacOption(payload.subarray(FIXED_BYTES), MAC_OPTION[kind]);
  if (!option.ok) return option;
  const addressed: Addressed = {
    source: ipFromBytes(source),
    destination: ipFromBytes(destination),
    target: ipFromBytes(target),
    mac: option.packet,
  };

  if (kind === "solicitation") {
    const toSolicitedNode = SOLICITED_NODE_PREFIX.equals(destination.subarray(0, SOLICITED_NODE_PREFIX.length));
    if (addressed.source === "::" && (!toSolicitedNode || addressed.mac !== undefined)) return dropped("bad-probe");
    return decoded({ kind, ...addressed });
  }
  const flags = payload.readUInt8(4);
  const solicited = (flags & FLAG.solicited) !== 0;
  if (solicited && destination[0] === MULTICAST_BYTE) return dropped("solicited-multicast");
  const router = (flags & FLAG.router) !== 0;
  return decoded({ kind, ...addressed, router, solicited, override: (flags & FLAG.override) !== 0 });
}

function readMacOption(options: Buffer, type: number): Decoded<Mac | undefined> {
  let found: Mac | undefined;
  for (let at = 0; at < options.length; ) {
    const length = (options[at + 1] ?? 0) * OPTION_UNIT_BYTES;
    if (length === 0 || at + length > options.length) return dropped("bad-option");
    // Of repeated options, Linux believes the first.
    if (options[at] === type && found === undefined) {
      if (length !== OPTION_UNIT_BYTES) return dropped("bad-option");
      found = macFromBytes(options.subarray(at + 2, at + length));
      if (!isUnicastMac(found)) return dropped("bad-mac");
    }
    at += length;
  }
  return decoded(found);
}

/** RFC 4291 §2.7.1. */
export function solicitedNode(address: Ip): Ip {
  return ipFromBytes(Buffer.concat([SOLICITED_NODE_PREFIX, ipToBytes(address).subarray(SOLICITED_NODE_PREFIX.length)]));
}

/** RFC 2464 §7. */
export function multicastMac(group: Ip): Mac {
  return macFromBytes(Buffer.from([0x33, 0x33, ...ipToBytes(group).subarray(12)]));
}

/** The link-local address with a modified EUI-64 identifier (RFC 2464 §4 and §5). */
export function linkLocalOf(mac: Mac): Ip {
  const hardware = macToBytes(mac);
  const address = Buffer.alloc(16);
  address.writeUInt16BE(0xfe80, 0);
  address.set([...hardware.subarray(0, 3), 0xff, 0xfe, ...hardware.subarray(3)], 8);
  address[8] = hardware.readUInt8(0) ^ 0x02;
  return ipFromBytes(address);
}
