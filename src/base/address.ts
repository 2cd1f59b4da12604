import ipaddr from "ipaddr.js";

/** An IP address in canonical text form, so that `===` compares addresses. */
export type Ip = string & { readonly brand: "Ip" };
/** An Ethernet address as six lower-case hex pairs joined by colons. */
export type Mac = string & { readonly brand: "Mac" };
export type Family = 4 | 6;

export const BROADCAST_MAC = "ff:ff:ff:ff:ff:ff" as Mac;

const DOTTED_QUAD = /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4}$/;
const IPV6_SHAPE = /^[\da-f]{0,4}:[\da-f]{0,4}:[\da-f:.]{0,43}$/i;

/** Accepts only dotted quads and IPv6 without a zone: `198.18.1` and `010.0.0.1` are typing mistakes. */
export function parseIp(text: string): Ip | undefined {
  if (DOTTED_QUAD.test(text)) return text as Ip;
  // The library learns that a text is no address by throwing, which is slow.
  if (!IPV6_SHAPE.test(text) || !ipaddr.IPv6.isValid(text)) return undefined;
  return ipaddr.IPv6.parse(text).toRFC5952String() as Ip;
}

/** For text that is known to be an address. */
export function ip(text: string): Ip {
  const address = parseIp(text);
  if (address === undefined) throw new TypeError(`not an IP address: ${text}`);
  return address;
}

export function familyOf(address: Ip): Family {
  return address.includes(":") ? 6 : 4;
}

export function hostPrefix(address: Ip): 32 | 128 {
  return familyOf(address) === 4 ? 32 : 128;
}

export function ipToBytes(address: Ip): Buffer {
  // The library parses it twice, and a large move sends thousands of frames.
  if (familyOf(address) === 4) return Buffer.from(address.split(".").map(Number));
  return Buffer.from(ipaddr.parse(address).toByteArray());
}

/** `bytes` must be 4 or 16 long. */
export function ipFromBytes(bytes: Uint8Array): Ip {
  if (bytes.length === 4) return `${bytes[0]}.${bytes[1]}.${bytes[2]}.${bytes[3]}` as Ip;
  return new ipaddr.IPv6([...bytes]).toRFC5952String() as Ip;
}

export function inSubnet(address: Ip, network: Ip, prefix: number): boolean {
  return familyOf(address) === familyOf(network) && ipaddr.parse(address).match(ipaddr.parse(network), prefix);
}

/** The address's kind in ipaddr.js's words: `unicast`, `private`, `loopback`, `multicast`, `linkLocal` and so on. */
export function rangeOf(address: Ip): string {
  return ipaddr.parse(address).range();
}

/** `192.0.2.1:80` or `[2001:db8::1]:80`. */
export function hostPort(host: string, port: number): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

export function parseMac(text: string): Mac | undefined {
  return /^[0-9a-f]{2}([:-][0-9a-f]{2}){5}$/i.test(text) ? (text.toLowerCase().replaceAll("-", ":") as Mac) : undefined;
}

/** For text that is known to be a MAC address. */
export function mac(text: string): Mac {
  const address = parseMac(text);
  if (address === undefined) throw new TypeError(`not a MAC address: ${text}`);
  return address;
}

export function macToBytes(address: Mac): Buffer {
  return Buffer.from(address.replaceAll(":", ""), "hex");
}

const HEX_PAIRS = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

/** `bytes` must be 6 long. */
export function macFromBytes(bytes: Uint8Array): Mac {
  const pair = (index: number): string | undefined => HEX_PAIRS[bytes[index] ?? 0];
  return `${pair(0)}:${pair(1)}:${pair(2)}:${pair(3)}:${pair(4)}:${pair(5)}` as Mac;
}

/** Whether clients could reach a host at this address. */
export function isForHosts(address: Ip): boolean {
  return !["unspecified", "loopback", "multicast", "broadcast", "linkLocal", "ipv4Mapped"].includes(rangeOf(address));
}
