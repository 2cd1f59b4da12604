import { type Ip, ipFromBytes, ipToBytes, type Mac, macFromBytes, macToBytes } from "../base/address.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import { isUnicastMac } from "./ethernet.ts";

/** ARP for IPv4 over Ethernet (RFC 826). */
export interface ArpPacket {
  readonly operation: "request" | "reply";
  readonly senderMac: Mac;
  readonly senderIp: Ip;
  readonly targetMac: Mac;
  readonly targetIp: Ip;
}

export const ARP_OFFSET = { operation: 6, senderMac: 8, senderIp: 14, targetMac: 18, targetIp: 24 } as const;
export const ARP_REPLY = 2;

const ARP_REQUEST = 1;
const PACKET_BYTES = 28;
const HARDWARE_ETHERNET = 1;
const HARDWARE_IEEE802 = 6;
const PROTOCOL_IPV4 = 0x0800;

export function encodeArp(packet: ArpPacket): Buffer {
  const bytes = Buffer.alloc(PACKET_BYTES);
  bytes.writeUInt16BE(HARDWARE_ETHERNET, 0);
  bytes.writeUInt16BE(PROTOCOL_IPV4, 2);
  bytes.writeUInt8(6, 4);
  bytes.writeUInt8(4, 5);
  bytes.writeUInt16BE(packet.operation === "request" ? ARP_REQUEST : ARP_REPLY, ARP_OFFSET.operation);
  bytes.set(macToBytes(packet.senderMac), ARP_OFFSET.senderMac);
  bytes.set(ipToBytes(packet.senderIp), ARP_OFFSET.senderIp);
  bytes.set(macToBytes(packet.targetMac), ARP_OFFSET.targetMac);
  bytes.set(ipToBytes(packet.targetIp), ARP_OFFSET.targetIp);
  return bytes;
}

export function decodeArp(bytes: Buffer): Decoded<ArpPacket> {
  if (bytes.length < PACKET_BYTES) return dropped("truncated");
  // Linux takes both hardware types on Ethernet, so a station that uses the rarer one can hold an address.
  const hardware = bytes.readUInt16BE(0);
  if ((hardware !== HARDWARE_ETHERNET && hardware !== HARDWARE_IEEE802) || bytes[4] !== 6) {
    return dropped("not-ethernet");
  }
  if (bytes.readUInt16BE(2) !== PROTOCOL_IPV4 || bytes[5] !== 4) return dropped("not-ipv4");
  const operation = bytes.readUInt16BE(ARP_OFFSET.operation);
  if (operation !== ARP_REQUEST && operation !== ARP_REPLY) return dropped("unknown-operation");
  const senderMac = macFromBytes(bytes.subarray(ARP_OFFSET.senderMac, ARP_OFFSET.senderIp));
  if (!isUnicastMac(senderMac)) return dropped("bad-mac");
  return decoded({
    operation: operation === ARP_REQUEST ? "request" : "reply",
    senderMac,
    senderIp: ipFromBytes(bytes.subarray(ARP_OFFSET.senderIp, ARP_OFFSET.targetMac)),
    targetMac: macFromBytes(bytes.subarray(ARP_OFFSET.targetMac, ARP_OFFSET.targetIp)),
    targetIp: ipFromBytes(bytes.subarray(ARP_OFFSET.targetIp, PACKET_BYTES)),
  });
}
