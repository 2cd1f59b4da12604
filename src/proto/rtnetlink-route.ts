// Default routes, in the layouts of linux/rtnetlink.h.

import type { Family, Ip } from "../base/address.ts";
import type { DefaultRoute } from "../base/network.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import {
  ADDRESS_FAMILY,
  type Attributes,
  align,
  decodeAttributes,
  encodeAttribute,
  familyFrom,
  type NetlinkRequest,
  NLM_F_ACK,
  NLM_F_DUMP,
  readIp,
  readUint32,
} from "./netlink.ts";

export const RTM_NEWROUTE = 24;
export const RTM_DELROUTE = 25;
export const RTM_GETROUTE = 26;
export const RT_TABLE_MAIN = 254;
export const ROUTE_OFFSET = {
  family: 0,
  prefix: 1,
  sourcePrefix: 2,
  tos: 3,
  table: 4,
  protocol: 5,
  scope: 6,
  type: 7,
  flags: 8,
} as const;

const HEADER_BYTES = 12;
const NEXT_HOP_BYTES = 8;
const RTA = { destination: 1, link: 4, gateway: 5, metric: 6, source: 7, multipath: 9, via: 18 } as const;
const RTN_UNICAST = 1;
const RTNH_F_DEAD = 0x1;
const RTM_F_CLONED = 0x200;
const RTM_F_FIB_MATCH = 0x2000;

type NextHop = Pick<DefaultRoute, "link" | "gateway">;

/** Dumps the main table. Kernels before 4.20 send every table. */
export function routesRequest(family: Family): NetlinkRequest {
  const body = Buffer.alloc(HEADER_BYTES);
  body[ROUTE_OFFSET.family] = ADDRESS_FAMILY[family];
  body[ROUTE_OFFSET.table] = RT_TABLE_MAIN;
  return { type: RTM_GETROUTE, flags: NLM_F_DUMP, body };
}

/** Asks which entry would route `::`. Hardly any but a default covers that address. */
export function ipv6DefaultLookupRequest(): NetlinkRequest {
  const header = Buffer.alloc(HEADER_BYTES);
  header[ROUTE_OFFSET.family] = ADDRESS_FAMILY[6];
  header[ROUTE_OFFSET.prefix] = 128;
  header.writeUInt32LE(RTM_F_FIB_MATCH, ROUTE_OFFSET.flags);
  const body = Buffer.concat([header, encodeAttribute(RTA.destination, Buffer.alloc(16))]);
  return { type: RTM_GETROUTE, flags: NLM_F_ACK, body };
}

export function isMainDefault(body: Buffer): boolean {
  return body[ROUTE_OFFSET.prefix] === 0 && body[ROUTE_OFFSET.table] === RT_TABLE_MAIN;
}

/** IPv4 tables are dumped in order of destination, so no default follows a route of which this is true. */
export function isPastIpv4Defaults(body: Buffer): boolean {
  if (body[ROUTE_OFFSET.table] !== RT_TABLE_MAIN) return false;
  const attributes = decodeAttributes(body, HEADER_BYTES);
  if (!attributes.ok || body.readUInt32LE(ROUTE_OFFSET.flags) & RTM_F_CLONED) return false;
  return (readUint32(attributes.packet, RTA.destination) ?? 0) !== 0;
}

/** One entry for each live next hop; none unless this is a main-table default that forwards any packet. */
export function decodeDefaultRoutes(body: Buffer): Decoded<DefaultRoute[]> {
  if (body.length < HEADER_BYTES) return dropped("truncated");
  const family = familyFrom(body[ROUTE_OFFSET.family]);
  const selective = body[ROUTE_OFFSET.sourcePrefix] !== 0 || body[ROUTE_OFFSET.tos] !== 0;
  if (family === undefined || !isMainDefault(body) || selective || body[ROUTE_OFFSET.type] !== RTN_UNICAST) {
    return decoded([]);
  }
  const parsed = decodeAttributes(body, HEADER_BYTES);
  if (!parsed.ok) return parsed;
  const attributes = parsed.packet;
  const multipath = attributes.get(RTA.multipath);
  const hops = multipath ? decodeMultipath(multipath) : decoded(onlyHop(body, attributes));
  if (!hops.ok) return hops;
  const source = readIp(attributes.get(RTA.source));
  const metric = readUint32(attributes, RTA.metric) ?? 0;
  return decoded(hops.packet.map((hop) => ({ family, ...hop, source, metric })));
}

function onlyHop(body: Buffer, attributes: Attributes): NextHop[] {
  const link = readUint32(attributes, RTA.link);
  const dead = body.readUInt32LE(ROUTE_OFFSET.flags) & RTNH_F_DEAD;
  return link === undefined || dead ? [] : [{ link, gateway: readGateway(attributes) }];
}

function decodeMultipath(bytes: Buffer): Decoded<NextHop[]> {
  const hops: NextHop[] = [];
  for (let at = 0; at < bytes.length; ) {
    if (at + NEXT_HOP_BYTES > bytes.length) return dropped("truncated");
    const length = bytes.readUInt16LE(at);
    if (at + length > bytes.length) return dropped("truncated");
    const attributes = decodeAttributes(bytes.subarray(at, at + length), NEXT_HOP_BYTES);
    if (!attributes.ok) return attributes;
    const dead = bytes.readUInt8(at + 2) & RTNH_F_DEAD;
    if (!dead) hops.push({ link: bytes.readInt32LE(at + 4), gateway: readGateway(attributes.packet) });
    at += align(length);
  }
  return decoded(hops);
}

/** RTA_VIA has a gateway of the other family (RFC 8950), after two bytes that name the family. */
function readGateway(attributes: Attributes): Ip | undefined {
  return readIp(attributes.get(RTA.gateway) ?? attributes.get(RTA.via)?.subarray(2));
}
