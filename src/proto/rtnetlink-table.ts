// The routes of one table and protocol, in the layouts of linux/rtnetlink.h.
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
import { ROUTE_OFFSET as OFFSET, RTM_DELROUTE, RTM_GETROUTE, RTM_NEWROUTE } from "./rtnetlink-route.ts";

export interface Owner {
  readonly id: number;
  readonly protocol: number;
}

export interface TableRoute {
  readonly ip: Ip;
  readonly prefix: number;
}

export type RouteType = keyof typeof TYPES;

const HEADER_BYTES = 12;
const RTA = { destination: 1, link: 4, table: 15 } as const;
const SCOPE = { universe: 0, link: 253, host: 254, any: 255 } as const;
const TYPES = {
  unicast: { code: 1, scope: SCOPE.link },
  local: { code: 2, scope: SCOPE.host },
  blackhole: { code: 6, scope: SCOPE.universe },
} as const;

/** The header has one byte for the table, and the attribute four. */
function message(family: Family, { id, protocol }: Owner, route?: TableRoute, ...more: Buffer[]): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  header[OFFSET.family] = ADDRESS_FAMILY[family];
  header[OFFSET.prefix] = route?.prefix ?? 0;
  header[OFFSET.protocol] = protocol;
  const destination = route ? [encodeAttribute(RTA.destination, ipToBytes(route.ip))] : [];
  return Buffer.concat([header, encodeAttribute(RTA.table, encodeUint32(id)), ...destination, ...more]);
}

/** Kernels before 4.20 send every table and protocol. */
export function tableRequest(family: Family, owner: Owner): NetlinkRequest {
  return { type: RTM_GETROUTE, flags: NLM_F_DUMP, body: message(family, owner) };
}

/** Undefined for a route that is not that owner's, and for a default route, which buoy never makes. */
export function decodeTableRoute(body: Buffer, { id, protocol }: Owner): Decoded<TableRoute | undefined> {
  const parsed = decodeAttributes(body, HEADER_BYTES);
  if (!parsed.ok) return parsed;
  const bytes = parsed.packet.get(RTA.destination);
  const isOurs =
    body[OFFSET.protocol] === protocol && (readUint32(parsed.packet, RTA.table) ?? body[OFFSET.table]) === id;
  if (!isOurs || (bytes?.length !== 4 && bytes?.length !== 16)) return decoded(undefined);
  return decoded({ ip: ipFromBytes(bytes), prefix: body.readUInt8(OFFSET.prefix) });
}

/** It fails with EEXIST rather than replace somebody's route. */
export function addTableRouteRequest(owner: Owner, ip: Ip, type: RouteType, link: number): NetlinkRequest {
  const device = type === "blackhole" ? [] : [encodeAttribute(RTA.link, encodeUint32(link))];
  const body = message(familyOf(ip), owner, { ip, prefix: hostPrefix(ip) }, ...device);
  body[OFFSET.type] = TYPES[type].code;
  body[OFFSET.scope] = familyOf(ip) === 4 ? TYPES[type].scope : SCOPE.universe;
  return { type: RTM_NEWROUTE, flags: NLM_F_ACK | NLM_F_CREATE_NEW, body };
}

/** The kernel matches the protocol too, so another program's route to the same place stays. */
export function removeTableRouteRequest(owner: Owner, route: TableRoute): NetlinkRequest {
  const body = message(familyOf(route.ip), owner, route);
  body[OFFSET.scope] = SCOPE.any;
  return { type: RTM_DELROUTE, flags: NLM_F_ACK, body };
}
