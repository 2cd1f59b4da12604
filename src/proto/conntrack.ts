// Tracked connections, in the layouts of linux/netfilter/nfnetlink_conntrack.h. Their numbers are big-endian.

import type { Ip } from "../base/address.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import {
  type Attributes,
  decodeAttributes,
  encodeAttribute,
  inside,
  type NetlinkRequest,
  NLM_F_ACK,
  NLM_F_DUMP,
  nest,
  readIp,
} from "./netlink.ts";

const MESSAGE = { get: 0x101, delete: 0x102 } as const;
const HEADER_BYTES = 4;
const CTA = { original: 1, reply: 2, status: 3, id: 12, zone: 18 } as const;
const TUPLE = { ip: 1, protocol: 2 } as const;
const IP = { source4: 1, destination4: 2, source6: 3, destination6: 4 } as const;
const PROTOCOL = { number: 1, sourcePort: 2, destinationPort: 3 } as const;
const IPS_SEEN_REPLY = 0x2;

export interface Tuple {
  readonly source: Ip;
  readonly destination: Ip;
  readonly sourcePort: number | undefined;
  readonly destinationPort: number | undefined;
}

export interface Flow {
  readonly protocol: number;
  readonly original: Tuple;
  /** What an answer looks like, and so what the translations were. */
  readonly reply: Tuple;
  readonly isAnswered: boolean;
}

/** Of every family. */
export function flowsRequest(): NetlinkRequest {
  return { type: MESSAGE.get, flags: NLM_F_DUMP, body: Buffer.alloc(HEADER_BYTES) };
}

export function readTuple(tuple: Attributes | undefined): { protocol: number; tuple: Tuple } | undefined {
  const [ips, ports] = [inside(tuple, TUPLE.ip), inside(tuple, TUPLE.protocol)];
  const address = (four: number, six: number): Ip | undefined => readIp(ips?.get(four) ?? ips?.get(six));
  const port = (type: number): number | undefined => {
    const bytes = ports?.get(type);
    return bytes?.length === 2 ? bytes.readUInt16BE() : undefined;
  };
  const [source, destination] = [address(IP.source4, IP.source6), address(IP.destination4, IP.destination6)];
  const protocol = ports?.get(PROTOCOL.number)?.[0];
  if (!source || !destination || protocol === undefined) return undefined;
  const [sourcePort, destinationPort] = [port(PROTOCOL.sourcePort), port(PROTOCOL.destinationPort)];
  return { protocol, tuple: { source, destination, sourcePort, destinationPort } };
}

export function decodeFlow(body: Buffer): Decoded<Flow> {
  const parsed = decodeAttributes(body, HEADER_BYTES);
  if (!parsed.ok) return parsed;
  const [original, reply] = [CTA.original, CTA.reply].map((type) => readTuple(inside(parsed.packet, type)));
  if (!original || !reply) return dropped("missing-attribute");
  const isAnswered = ((parsed.packet.get(CTA.status)?.[3] ?? 0) & IPS_SEEN_REPLY) !== 0;
  return decoded({ protocol: original.protocol, original: original.tuple, reply: reply.tuple, isAnswered });
}

/** Deletes the entry that `body` listed, and by its ID no later one. Without a tuple it would empty the whole table. */
export function forgetRequest(body: Buffer): NetlinkRequest {
  const parsed = decodeAttributes(body, HEADER_BYTES);
  if (!parsed.ok || !parsed.packet.has(CTA.original)) throw new RangeError("a flow to forget must have a tuple");
  const attributes = [CTA.original, CTA.id, CTA.zone].flatMap((type) => {
    const value = parsed.packet.get(type);
    return value ? [(type === CTA.original ? nest : encodeAttribute)(type, value)] : [];
  });
  return {
    type: MESSAGE.delete,
    flags: NLM_F_ACK,
    body: Buffer.concat([Buffer.of(body[0] ?? 0, 0, 0, 0), ...attributes]),
  };
}
