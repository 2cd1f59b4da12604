import { type Family, familyOf, type Ip, ipToBytes, type Mac } from "../../base/address.ts";
import { type Decoded, decoded, dropped } from "../decoded.ts";
import { decodeEthernet, ETHERTYPE_IPV6, encodeEthernet, isUnicastMac } from "../ethernet.ts";
import { encodeIp, IPV6_HEADER_BYTES, IPV6_NEXT_HEADER_OFFSET, payloadChecksum } from "../ip.ts";

export const ETHERTYPES = { 4: 0x0800, 6: ETHERTYPE_IPV6 } as const;
const PORTS = { 4: { client: 68, server: 67 }, 6: { client: 546, server: 547 } } as const;
const UDP = 17;
const HEADER_BYTES = 8;

interface End {
  readonly mac: Mac;
  readonly ip: Ip;
}

export function toServer(from: End, to: End, message: Buffer): Buffer {
  const family = familyOf(to.ip);
  const payload = Buffer.concat([Buffer.alloc(HEADER_BYTES), message]);
  payload.writeUInt16BE(PORTS[family].client, 0);
  payload.writeUInt16BE(PORTS[family].server, 2);
  payload.writeUInt16BE(payload.length, 4);
  const packet = { source: ipToBytes(from.ip), destination: ipToBytes(to.ip), protocol: UDP, payload };
  payload.writeUInt16BE(payloadChecksum(packet) || 0xffff, 6);
  const hopLimit = family === 4 ? 64 : 1;
  return encodeEthernet({ to: to.mac, from: from.mac, type: ETHERTYPES[family], payload: encodeIp(packet, hopLimit) });
}

/** The checksum is not read: between VMs on one host, offloading leaves it unfinished. */
export function toClient(frame: Buffer, family: Family): Decoded<{ readonly via: Mac; readonly message: Buffer }> {
  const ethernet = decodeEthernet(frame);
  if (!ethernet.ok) return ethernet;
  const { from, type, payload } = ethernet.packet;
  const first = payload[0] ?? 0;
  if (type !== ETHERTYPES[family] || first >> 4 !== family) return dropped("not-ip");
  if (!isUnicastMac(from)) return dropped("bad-mac");
  const start = family === 4 ? (first & 15) * 4 : IPV6_HEADER_BYTES;
  if (start < 20 || payload.length < start + HEADER_BYTES) return dropped("truncated");
  if (payload[family === 4 ? 9 : IPV6_NEXT_HEADER_OFFSET] !== UDP) return dropped("not-udp");
  if (family === 4 && (payload.readUInt16BE(6) & 0x3fff) !== 0) return dropped("fragment");
  if (payload.readUInt16BE(start + 2) !== PORTS[family].client) return dropped("other-port");
  const length = payload.readUInt16BE(start + 4);
  if (length < HEADER_BYTES || start + length > payload.length) return dropped("truncated");
  return decoded({ via: from, message: payload.subarray(start + HEADER_BYTES, start + length) });
}
