// Classic BPF socket filters (linux/filter.h), so that traffic of no interest never wakes the process.
import { familyOf, type Ip, ipToBytes } from "../base/address.ts";
import { ARP_OFFSET, ARP_REPLY } from "./arp.ts";
import { BFD_PORT } from "./bfd/packet.ts";
import { ETHERNET_HEADER_BYTES } from "./ethernet.ts";
import { FRAME_KIND_OFFSET, FrameKind } from "./frame.ts";
import { IPPROTO_ICMPV6, IPV6_HEADER_BYTES, IPV6_NEXT_HEADER_OFFSET } from "./ip.ts";
import { ICMPV6_TYPE } from "./ndp.ts";
import { NETLINK_HEADER_BYTES, NETLINK_TYPE_OFFSET } from "./netlink.ts";
import { ROUTE_OFFSET, RT_TABLE_MAIN, RTM_DELROUTE, RTM_NEWROUTE } from "./rtnetlink-route.ts";

/** `arpFor` passes ARP from one of those addresses, and any reply that is unicast to us. */
export type FrameFilter =
  | "all"
  | { readonly arpFor: readonly Ip[] }
  | "neighbour-advertisements"
  | "neighbour-discovery"
  | "bfd"
  | "dhcp4"
  | "dhcp6"
  | "vip-frames"
  | "service-frames";

/** Passes one frame in so many, at random, unless its source MAC is known. */
export interface Thinning {
  readonly known: readonly number[];
  readonly unicast: number;
  readonly multicast: number;
}

export const INSTRUCTION_BYTES = 8;

type Instruction = readonly [code: number, skipIfTrue: number, skipIfFalse: number, operand: number];

const LOAD = { word: 0x20, half: 0x28, byte: 0x30 } as const;
const JUMP = { equal: 0x15, greater: 0x25 } as const;
const LOAD_HEADER_LENGTH = 0xb1;
const LOAD_BYTE_AFTER_HEADER = 0x50;
const SKIP = 0x05;
/** A conditional jump skips no more than this. */
const MAX_SKIP = 255;
const SOURCE_TAIL_OFFSET = 8;
const RETURN = 0x06;
const ACCEPT: Instruction = [RETURN, 0, 0, 0xffffffff];
const DROP: Instruction = [RETURN, 0, 0, 0];

/** Loads from these offsets give facts about the packet rather than its bytes. */
const SKF_AD_PKTTYPE = 0xfffff004;
const SKF_AD_IFINDEX = 0xfffff008;
const SKF_AD_RANDOM = 0xfffff038;
const PACKET_HOST = 0;
/** The types above are frames for another host, outgoing ones and looped-back ones. */
const PACKET_MULTICAST = 2;

export function frameFilter(link: number, accept: FrameFilter, thinning?: Thinning): Buffer {
  return assemble([
    load("word", SKF_AD_PKTTYPE),
    ...when("greater", PACKET_MULTICAST, [DROP]),
    // A socket on a link is also handed what arrives for the VLANs and macvlans on top of it.
    load("word", SKF_AD_IFINDEX),
    ...unless("equal", link, [DROP]),
    ...(thinning ? thin(thinning) : []),
    ...contentFilter(accept),
  ]);
}

/** Passes every rtnetlink notification but those for routes other than the main table's defaults. */
export function changeFilter(): Buffer {
  const defaultsOnly = [
    load("byte", NETLINK_HEADER_BYTES + ROUTE_OFFSET.prefix),
    ...unless("equal", 0, [DROP]),
    load("byte", NETLINK_HEADER_BYTES + ROUTE_OFFSET.table),
    ...unless("equal", RT_TABLE_MAIN, [DROP]),
    ACCEPT,
  ];
  return assemble([
    // The low byte comes first, and every rtnetlink type fits in it.
    load("byte", NETLINK_TYPE_OFFSET),
    ...when("equal", RTM_NEWROUTE, defaultsOnly),
    ...when("equal", RTM_DELROUTE, defaultsOnly),
    ACCEPT,
  ]);
}

/** For a raw IP socket: passes the adverts of one VRID, or nothing. Only over IPv4 does the IP header come first. */
export function vrrpFilter(family: 4 | 6, id: number | undefined): Buffer {
  if (id === undefined) return assemble([DROP]);
  const afterHeader: Instruction[] = [
    [LOAD_HEADER_LENGTH, 0, 0, 0],
    [LOAD_BYTE_AFTER_HEADER, 0, 0, 1],
  ];
  return assemble([...(family === 4 ? afterHeader : [load("byte", 1)]), ...unless("equal", id, [DROP]), ACCEPT]);
}

/** Drops a frame, or runs on to what follows. It compares the last four bytes of a MAC, which are enough here. */
function thin({ known, unicast, multicast }: Thinning): Instruction[] {
  const sample = (oneIn: number): Instruction[] => [
    load("word", SKF_AD_RANDOM),
    ...when("greater", Math.ceil(2 ** 32 / oneIn) - 1, [DROP]),
  ];
  const ofGroups = sample(multicast);
  let rest: Instruction[] = [
    load("word", SKF_AD_PKTTYPE),
    ...when("equal", PACKET_HOST, [...sample(unicast), [SKIP, 0, 0, ofGroups.length]]),
    ...ofGroups,
  ];
  for (let at = 0; at < known.length; at += MAX_SKIP) {
    const macs = known.slice(at, at + MAX_SKIP);
    // A match lands on the long jump, and the last mismatch steps over it.
    const tests = macs.map((mac, index): Instruction => {
      const after = macs.length - 1 - index;
      return [JUMP.equal, after, after === 0 ? 1 : 0, mac % 2 ** 32];
    });
    rest = [...tests, [SKIP, 0, 0, rest.length], ...rest];
  }
  return [load("word", SOURCE_TAIL_OFFSET), ...rest];
}

function contentFilter(accept: FrameFilter): Instruction[] {
  if (accept === "all") return [ACCEPT];
  if (accept === "bfd") {
    return [
      load("byte", ETHERNET_HEADER_BYTES + 9),
      ...unless("equal", 17, [DROP]),
      load("half", ETHERNET_HEADER_BYTES + 22),
      ...[BFD_PORT.singleHop, BFD_PORT.echo].flatMap((port) => when("equal", port, [ACCEPT])),
      DROP,
    ];
  }
  if (accept === "dhcp4" || accept === "dhcp6") {
    // UDP to the client's port. No server sends IP options or extension headers.
    const [protocolAt, udpAt, port] = accept === "dhcp4" ? [9, 20, 68] : [IPV6_NEXT_HEADER_OFFSET, 40, 546];
    return [
      load("byte", ETHERNET_HEADER_BYTES + protocolAt),
      ...unless("equal", 17, [DROP]),
      load("half", ETHERNET_HEADER_BYTES + udpAt + 2),
      ...unless("equal", port, [DROP]),
      ACCEPT,
    ];
  }
  if (accept === "vip-frames" || accept === "service-frames") {
    const [ofServices, other] = accept === "vip-frames" ? [DROP, ACCEPT] : [ACCEPT, DROP];
    const kinds = [FrameKind.beacon, FrameKind.holdings, FrameKind.orders];
    return [
      load("byte", ETHERNET_HEADER_BYTES + FRAME_KIND_OFFSET),
      ...kinds.flatMap((kind) => when("equal", kind, [ofServices])),
      other,
    ];
  }
  if (accept === "neighbour-advertisements" || accept === "neighbour-discovery") {
    return [
      load("byte", ETHERNET_HEADER_BYTES + IPV6_NEXT_HEADER_OFFSET),
      ...unless("equal", IPPROTO_ICMPV6, [DROP]),
      load("byte", ETHERNET_HEADER_BYTES + IPV6_HEADER_BYTES),
      ...(accept === "neighbour-discovery" ? when("equal", ICMPV6_TYPE.solicitation, [ACCEPT]) : []),
      ...unless("equal", ICMPV6_TYPE.advertisement, [DROP]),
      ACCEPT,
    ];
  }
  const senders = accept.arpFor.filter((address) => familyOf(address) === 4);
  return [
    load("word", ETHERNET_HEADER_BYTES + ARP_OFFSET.senderIp),
    ...senders.flatMap((address) => when("equal", ipToBytes(address).readUInt32BE(0), [ACCEPT])),
    load("word", SKF_AD_PKTTYPE),
    ...unless("equal", PACKET_HOST, [DROP]),
    load("half", ETHERNET_HEADER_BYTES + ARP_OFFSET.operation),
    ...unless("equal", ARP_REPLY, [DROP]),
    ACCEPT,
  ];
}

/** A load beyond the packet's end drops it. */
function load(size: keyof typeof LOAD, offset: number): Instruction {
  return [LOAD[size], 0, 0, offset];
}

function when(test: keyof typeof JUMP, value: number, body: readonly Instruction[]): Instruction[] {
  return [[JUMP[test], 0, body.length, value], ...body];
}

function unless(test: keyof typeof JUMP, value: number, body: readonly Instruction[]): Instruction[] {
  return [[JUMP[test], body.length, 0, value], ...body];
}

function assemble(program: readonly Instruction[]): Buffer {
  const bytes = Buffer.alloc(program.length * INSTRUCTION_BYTES);
  for (const [index, [code, skipIfTrue, skipIfFalse, operand]] of program.entries()) {
    const at = index * INSTRUCTION_BYTES;
    bytes.writeUInt16LE(code, at);
    bytes.writeUInt8(skipIfTrue, at + 2);
    bytes.writeUInt8(skipIfFalse, at + 3);
    bytes.writeUInt32LE(operand, at + 4);
  }
  return bytes;
}
