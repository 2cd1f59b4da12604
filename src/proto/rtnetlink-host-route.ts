// The route to one address, in the layouts of linux/rtnetlink.h.
import { type Family, familyOf, hostPrefix, type Ip, ipFromBytes, ipToBytes } from "../base/address.ts";
import { type Decoded, decoded } from "./decoded.ts";
import {
  ADDRESS_FAMILY,
  decodeAttributes,
  encodeAttribute,
  encodeUint32,
  type NetlinkRequest,
  NLM_F_ACK,
  NLM_F_CREATE_NEW,
  NLM_F_DUMP,
  readUint32,
} from "./netlink.ts";
import { BUOY_ADDRESS_PROTOCOL } from "./rtnetlink.ts";
import { ROUTE_OFFSET as OFFSET, RT_TABLE_MAIN, RTM_DELROUTE, RTM_GETROUTE, RTM_NEWROUTE } from "./rtnetlink-route.ts";

/** Where the kernel sends a packet: out of the link with that index, to this host itself, or nowhere. */
export type Way = number | "local" | "none";

/** No rule points to it. */
export const LEDGER_TABLE = 45232;

const HEADER_BYTES = 12;
const RTA = { destination: 1, link: 4, metric: 6, table: 15 } as const;
const RTN = { unicast: 1, local: 2, throw: 9 } as const;
const RT_SCOPE_LINK = 253;
const CREATE = NLM_F_ACK | NLM_F_CREATE_NEW;

function routeTo(address: Ip, prefix: number = hostPrefix(address)): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  header[OFFSET.family] = ADDRESS_FAMILY[familyOf(address)];
  header[OFFSET.prefix] = prefix;
  return Buffer.concat([header, encodeAttribute(RTA.destination, ipToBytes(address))]);
}

export function wayRequest(address: Ip): NetlinkRequest {
  return { type: RTM_GETROUTE, flags: NLM_F_ACK, body: routeTo(address) };
}

export function decodeWay(body: Buffer): Decoded<Way> {
  const attributes = decodeAttributes(body, HEADER_BYTES);
  if (!attributes.ok) return attributes;
  if (body[OFFSET.type] === RTN.local) return decoded("local");
  return decoded((body[OFFSET.type] === RTN.unicast && readUint32(attributes.packet, RTA.link)) || "none");
}

/** Marked as buoy's. It fails with EEXIST rather than replace somebody's route. */
export function addHostRouteRequest(link: number, address: Ip, prefix?: number): NetlinkRequest {
  return { type: RTM_NEWROUTE, flags: CREATE, body: ourRoute(link, address, prefix) };
}

/** The kernel matches the protocol too, so it fails with ESRCH rather than remove somebody's route. */
export function removeHostRouteRequest(link: number, address: Ip): NetlinkRequest {
  return { type: RTM_DELROUTE, flags: NLM_F_ACK, body: ourRoute(link, address) };
}

function ourRoute(link: number, address: Ip, prefix?: number): Buffer {
  const body = Buffer.concat([routeTo(address, prefix), encodeAttribute(RTA.link, encodeUint32(link))]);
  body[OFFSET.table] = RT_TABLE_MAIN;
  body[OFFSET.protocol] = BUOY_ADDRESS_PROTOCOL;
  body[OFFSET.scope] = familyOf(address) === 4 ? RT_SCOPE_LINK : 0;
  body[OFFSET.type] = RTN.unicast;
  return body;
}

/** A note in the ledger: a `throw` route, which steers nothing and, having no link, outlasts the tunnel. */
export interface Note {
  readonly address: Ip;
  readonly metric: number;
}

export function noteRequest(change: "add" | "remove", { address, metric }: Note): NetlinkRequest {
  const body = Buffer.concat([
    routeTo(address),
    encodeAttribute(RTA.table, encodeUint32(LEDGER_TABLE)),
    encodeAttribute(RTA.metric, encodeUint32(metric)),
  ]);
  body[OFFSET.protocol] = BUOY_ADDRESS_PROTOCOL;
  body[OFFSET.type] = RTN.throw;
  return change === "add"
    ? { type: RTM_NEWROUTE, flags: CREATE, body }
    : { type: RTM_DELROUTE, flags: NLM_F_ACK, body };
}

/** Kernels before 4.20 send every table. */
export function notesRequest(family: Family): NetlinkRequest {
  const header = Buffer.alloc(HEADER_BYTES);
  header[OFFSET.family] = ADDRESS_FAMILY[family];
  const body = Buffer.concat([header, encodeAttribute(RTA.table, encodeUint32(LEDGER_TABLE))]);
  return { type: RTM_GETROUTE, flags: NLM_F_DUMP, body };
}

/** Any other route is undefined. */
export function decodeNote(body: Buffer): Decoded<Note | undefined> {
  const attributes = decodeAttributes(body, HEADER_BYTES);
  if (!attributes.ok) return attributes;
  const bytes = attributes.packet.get(RTA.destination);
  const metric = readUint32(attributes.packet, RTA.metric);
  const isOurs =
    readUint32(attributes.packet, RTA.table) === LEDGER_TABLE &&
    body[OFFSET.protocol] === BUOY_ADDRESS_PROTOCOL &&
    body[OFFSET.type] === RTN.throw;
  const isHost = (bytes?.length === 4 || bytes?.length === 16) && body[OFFSET.prefix] === bytes.length * 8;
  return decoded(isOurs && isHost && metric !== undefined ? { address: ipFromBytes(bytes), metric } : undefined);
}
