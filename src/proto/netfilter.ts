// Netfilter's netlink: connection tracking, and reading nftables. Unlike rtnetlink's, its values are big-endian.

import { familyOf, type Ip, ipToBytes } from "../base/address.ts";
import type { Connection } from "../base/network.ts";
import { readTuple } from "./conntrack.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import { IPPROTO_TCP } from "./ip.ts";
import {
  ADDRESS_FAMILY,
  decodeAttributes,
  encodeAttribute,
  encodeUint32,
  inside,
  type NetlinkRequest,
  NLM_F_ACK,
  NLM_F_DUMP,
  nest,
  readText,
} from "./netlink.ts";

const HEADER_BYTES = 4;
const NFPROTO_INET = 1;
const MESSAGE = { getFlow: 0x101, deleteFlow: 0x102, getRule: 0xa07, getObject: 0xa13 } as const;
const CTA = { original: 1, reply: 2, status: 3, info: 4, zone: 18, filter: 25 } as const;
const TUPLE = { ip: 1, protocol: 2 } as const;
const PROTOCOL = { number: 1, source: 2, destination: 3 } as const;
const IP = { 4: { source: 1, destination: 2 }, 6: { source: 3, destination: 4 } } as const;
const FILTER = { original: 1, reply: 2, byDestination: 0x2 } as const;
const [TCP_INFO, TCP_STATE] = [1, 1];
const IPS_DST_NAT = 0x20;
/** Of enum tcp_conntrack. */
const STATES: Readonly<Record<number, Flow["state"]>> = { 1: "opening", 2: "opening", 3: "open" };
const NFTA = { table: 1, name: 2, data: 4, packets: 2 } as const;

/** A TCP connection whose destination was translated. `local` is the address that the client, `remote`, asked for. */
export interface Flow extends Connection {
  readonly server: Ip;
  readonly serverPort: number;
  readonly state: "opening" | "open";
}

const header = (family: number): Buffer => Buffer.from([family, 0, 0, 0]);
const portBytes = (port: number): Buffer => Buffer.from([port >> 8, port & 0xff]);

/** Linux before 5.8 ignores the filter. So does this for IPv6, whose comparison some kernels have the wrong way round. */
export function flowsRequest(to: Ip): NetlinkRequest {
  const family = familyOf(to);
  const filter = [
    nest(CTA.original, nest(TUPLE.ip, encodeAttribute(IP[family].destination, ipToBytes(to)))),
    nest(
      CTA.filter,
      encodeAttribute(FILTER.original, encodeUint32(FILTER.byDestination)),
      encodeAttribute(FILTER.reply, encodeUint32(0)),
    ),
  ];
  const body = Buffer.concat([header(ADDRESS_FAMILY[family]), ...(family === 4 ? filter : [])]);
  return { type: MESSAGE.getFlow, flags: NLM_F_DUMP, body };
}

export function forgetRequest({ local, localPort, remote, remotePort }: Connection): NetlinkRequest {
  const family = familyOf(local);
  const tuple = nest(
    CTA.original,
    nest(
      TUPLE.ip,
      encodeAttribute(IP[family].source, ipToBytes(remote)),
      encodeAttribute(IP[family].destination, ipToBytes(local)),
    ),
    nest(
      TUPLE.protocol,
      encodeAttribute(PROTOCOL.number, Buffer.from([IPPROTO_TCP])),
      encodeAttribute(PROTOCOL.source, portBytes(remotePort)),
      encodeAttribute(PROTOCOL.destination, portBytes(localPort)),
    ),
  );
  return { type: MESSAGE.deleteFlow, flags: NLM_F_ACK, body: Buffer.concat([header(ADDRESS_FAMILY[family]), tuple]) };
}

export function decodeFlow(body: Buffer): Decoded<Flow> {
  const found = decodeAttributes(body, HEADER_BYTES);
  if (!found.ok) return found;
  const all = found.packet;
  if (!((all.get(CTA.status)?.[3] ?? 0) & IPS_DST_NAT) || all.has(CTA.zone)) return dropped("not-translated");
  const state = STATES[inside(inside(all, CTA.info), TCP_INFO)?.get(TCP_STATE)?.[0] ?? 0];
  // On a busy host most have ended, so those are not read any further.
  if (state === undefined) return dropped("ended");
  const [original, reply] = [CTA.original, CTA.reply].map((type) => readTuple(inside(all, type)));
  if (original?.protocol !== IPPROTO_TCP || reply?.protocol !== IPPROTO_TCP) return dropped("not-tcp");
  const { destination: local, destinationPort: localPort, source: remote, sourcePort: remotePort } = original.tuple;
  const { source: server, sourcePort: serverPort } = reply.tuple;
  if (localPort === undefined || remotePort === undefined || serverPort === undefined) return dropped("not-tcp");
  return decoded({ local, localPort, remote, remotePort, server, serverPort, state });
}

/** Of one table of the inet family. */
export function tableRequest(what: "rules" | "counters", table: string): NetlinkRequest {
  return {
    type: what === "rules" ? MESSAGE.getRule : MESSAGE.getObject,
    flags: NLM_F_DUMP,
    body: Buffer.concat([header(NFPROTO_INET), encodeAttribute(NFTA.table, Buffer.from(`${table}\0`))]),
  };
}

export function decodeCounter(body: Buffer): Decoded<readonly [name: string, packets: number]> {
  const found = decodeAttributes(body, HEADER_BYTES);
  if (!found.ok) return found;
  const [name, packets] = [readText(found.packet, NFTA.name), inside(found.packet, NFTA.data)?.get(NFTA.packets)];
  return name && packets?.length === 8 ? decoded([name, Number(packets.readBigUInt64BE())]) : dropped("no-counter");
}
