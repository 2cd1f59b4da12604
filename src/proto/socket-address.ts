import { familyOf, type Ip, ipToBytes } from "../base/address.ts";
import { ADDRESS_FAMILY } from "./netlink.ts";

/** A sockaddr_in or a sockaddr_in6, each of its exact size. */
export function encodeSocketAddress(ip: Ip, port = 0, scope = 0): Buffer {
  const family = familyOf(ip);
  const bytes = Buffer.alloc(family === 4 ? 16 : 28);
  bytes.writeUInt16LE(ADDRESS_FAMILY[family], 0);
  bytes.writeUInt16BE(port, 2);
  bytes.set(ipToBytes(ip), family === 4 ? 4 : 8);
  if (family === 6) bytes.writeUInt32LE(scope, 24);
  return bytes;
}
