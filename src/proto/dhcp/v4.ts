// RFC 2131 §2, with the options of RFC 2132.
import {
  BROADCAST_MAC,
  type Ip,
  ip,
  ipFromBytes,
  ipToBytes,
  isForHosts,
  macFromBytes,
  macToBytes,
} from "../../base/address.ts";
import { type Decoded, decoded, dropped } from "../decoded.ts";
import { type Answer, type Ask, type Asker, type Identity, plainText } from "./types.ts";
import { toClient, toServer } from "./udp.ts";

const AT = { xid: 4, secs: 8, flags: 10, ciaddr: 12, yiaddr: 16, chaddr: 28, sname: 44, file: 108, cookie: 236 };
const OPTIONS_AT = 240;
const COOKIE = 0x63825363;
/** Relays may drop less (RFC 1542 §2.1). */
const MIN_BYTES = 300;
const BROADCAST_FLAG = 0x8000;
// biome-ignore format: a table reads best on one line
const OPTION = { pad: 0, mask: 1, hostName: 12, requested: 50, lease: 51, overload: 52, type: 53, server: 54, wanted: 55, text: 56, t1: 58, t2: 59, client: 61, end: 255 };
const TYPES = { discover: 1, request: 3, confirm: 3, renew: 3, rebind: 3, release: 7 } as const;
const KINDS: Readonly<Record<number, Answer["kind"]>> = { 2: "offer", 5: "ack", 6: "refusal" };
const EVERYONE = { mac: BROADCAST_MAC, ip: "255.255.255.255" as Ip };

const option = (code: number, value: Uint8Array | readonly number[]): Buffer =>
  Buffer.from([code, value.length, ...value]);

export const clientOf = ({ mac }: Identity): string => mac;

/** RFC 2131 §4.3.6 and table 5 say which field holds the address, and where each message goes. */
export function encode({ kind, xid, address, server, elapsedMs }: Ask, asker: Asker): Buffer {
  const { identity, hostName, mac, isOnLink } = asker;
  const own = kind === "renew" || kind === "rebind" || kind === "release" ? address : undefined;
  const head = Buffer.alloc(OPTIONS_AT);
  head.set([1, 1, 6]);
  head.writeUInt32BE(xid, AT.xid);
  head.writeUInt16BE(Math.min(0xffff, Math.floor(elapsedMs / 1000)), AT.secs);
  // No link has the lease's MAC, so an answer sent to it would be lost.
  if (own) head.set(ipToBytes(own), AT.ciaddr);
  else head.writeUInt16BE(BROADCAST_FLAG, AT.flags);
  head.set(macToBytes(identity.mac), AT.chaddr);
  head.writeUInt32BE(COOKIE, AT.cookie);

  const parts = [head, option(OPTION.type, [TYPES[kind]])];
  if (identity.clientId) parts.push(option(OPTION.client, Buffer.from(identity.clientId)));
  if (address && !own) parts.push(option(OPTION.requested, ipToBytes(address)));
  if (server && (kind === "request" || kind === "release")) parts.push(option(OPTION.server, ipToBytes(ip(server.id))));
  if (kind !== "release") {
    if (hostName) parts.push(option(OPTION.hostName, Buffer.from(hostName)));
    parts.push(option(OPTION.wanted, [OPTION.mask, OPTION.lease, OPTION.t1, OPTION.t2]));
  }
  const message = Buffer.concat([...parts, Buffer.of(OPTION.end)]);
  // A reply can name any host as its server, and any router as the way there. A relay carries a broadcast just as well.
  const isDirect = server && (kind === "renew" || kind === "release") && isOnLink(ip(server.id));
  const to = isDirect ? { mac: server.via, ip: ip(server.id) } : EVERYONE;
  return toServer(
    { mac, ip: own ?? ("0.0.0.0" as Ip) },
    to,
    Buffer.concat([message], Math.max(MIN_BYTES, message.length)),
  );
}

/** The first of each code counts. False if one runs past the end. */
function readOptions(bytes: Buffer, into: Map<number, Buffer>): boolean {
  for (let at = 0; at < bytes.length && bytes[at] !== OPTION.end; ) {
    const code = bytes.readUInt8(at++);
    if (code === OPTION.pad) continue;
    const end = at + 1 + (bytes[at] ?? 0);
    if (end > bytes.length) return false;
    if (!into.has(code)) into.set(code, bytes.subarray(at + 1, end));
    at = end;
  }
  return true;
}

export function decode(frame: Buffer): Decoded<Answer> {
  const udp = toClient(frame, 4);
  if (!udp.ok) return udp;
  const { message, via } = udp.packet;
  if (message.length < OPTIONS_AT) return dropped("truncated");
  if (message[0] !== 2 || message.readUInt32BE(AT.cookie) !== COOKIE) return dropped("not-a-reply");
  const options = new Map<number, Buffer>();
  let isWhole = readOptions(message.subarray(OPTIONS_AT), options);
  const overload = options.get(OPTION.overload)?.[0] ?? 0;
  if (overload & 1) isWhole &&= readOptions(message.subarray(AT.file, AT.cookie), options);
  if (overload & 2) isWhole &&= readOptions(message.subarray(AT.sname, AT.file), options);
  if (!isWhole) return dropped("bad-option");

  const word = (code: number): Buffer | undefined => (options.get(code)?.length === 4 ? options.get(code) : undefined);
  const seconds = (code: number): number => word(code)?.readUInt32BE() ?? 0;
  const kind = KINDS[options.get(OPTION.type)?.[0] ?? 0];
  if (!kind) return dropped("unknown-type");
  const id = ipFromBytes(word(OPTION.server) ?? Buffer.alloc(4));
  // Hypervisors serve from 169.254.0.0/16.
  if (!isForHosts(id) && !id.startsWith("169.254.")) return dropped("no-server");
  const address = ipFromBytes(message.subarray(AT.yiaddr, AT.yiaddr + 4));
  return decoded({
    kind,
    xid: message.readUInt32BE(AT.xid),
    client: macFromBytes(message.subarray(AT.chaddr, AT.chaddr + 6)),
    server: { id, via },
    grants: kind === "refusal" ? [] : [{ address, seconds: seconds(OPTION.lease) }],
    renewSeconds: seconds(OPTION.t1),
    rebindSeconds: seconds(OPTION.t2),
    text: plainText(options.get(OPTION.text)),
  });
}
