// VRRP adverts: version 2 (RFC 3768, with the password of RFC 2338) and version 3 (RFC 9568).
import { type Family, familyOf, type Ip, ipFromBytes, ipToBytes, type Mac, macFromBytes } from "../base/address.ts";
import { remembering } from "../base/remember.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import { payloadChecksum, plainChecksum } from "./ip.ts";
import { multicastMac } from "./ndp.ts";

export const IPPROTO_VRRP = 112;
export const VRRP_GROUP = { 4: "224.0.0.18" as Ip, 6: "ff02::12" as Ip } as const;
export const PASSWORD_BYTES = 8;
export const AUTH = { none: 0, password: 1 } as const;

const HEADER_BYTES = 8;
const TYPE_ADVERT = 1;
const NO_PASSWORD = "00".repeat(PASSWORD_BYTES);

/**
 * What the checksum of version 3 covers over IPv4. keepalived and FRR add a pseudo-header, RFC 9568 and most routers
 * do not, and keepalived up to 1.3.6 named the `group` in it even for unicast.
 */
export type ChecksumForm = "pseudo-header" | "plain" | "group";

export interface Advert {
  readonly version: 2 | 3;
  readonly id: number;
  readonly priority: number;
  readonly intervalMs: number;
  readonly addresses: readonly Ip[];
  /** Version 2 only. The password is in hex, and is empty without one. */
  readonly authType: number;
  readonly password: string;
}

export interface Ends {
  readonly source: Ip;
  readonly destination: Ip;
}

const bytesOf = remembering(ipToBytes);

export function virtualMac(family: Family, id: number): Mac {
  return `00:00:5e:00:0${family === 4 ? 1 : 2}:${id.toString(16).padStart(2, "0")}` as Mac;
}

/** As it goes on the wire: cut or padded to 8 bytes, in hex. */
export function wirePassword(text: Uint8Array): string {
  return text.length === 0 ? "" : Buffer.concat([text], PASSWORD_BYTES).toString("hex");
}

function checksum(payload: Buffer, { source, destination }: Ends, form: ChecksumForm): number {
  if (form === "plain") return plainChecksum(payload);
  const to = form === "group" ? VRRP_GROUP[4] : destination;
  return payloadChecksum({ source: bytesOf(source), destination: bytesOf(to), protocol: IPPROTO_VRRP, payload });
}

function formsFor(version: number, family: Family): readonly ChecksumForm[] {
  if (family === 6) return ["pseudo-header"];
  return version === 2 ? ["plain"] : ["pseudo-header", "plain", "group"];
}

export function encodeAdvert(advert: Advert, ends: Ends, wanted: ChecksumForm): Buffer {
  const { version, id, priority, intervalMs, addresses, authType, password } = advert;
  const header = Buffer.of((version << 4) | TYPE_ADVERT, id, priority, addresses.length, 0, 0, 0, 0);
  header.writeUInt16BE(version === 2 ? (authType << 8) | (intervalMs / 1000) : intervalMs / 10, 4);
  const trailer = Buffer.from(version === 2 ? password || NO_PASSWORD : "", "hex");
  const bytes = Buffer.concat([header, ...addresses.map((address) => bytesOf(address)), trailer]);
  const forms = formsFor(version, familyOf(ends.source));
  bytes.writeUInt16BE(checksum(bytes, ends, forms.includes(wanted) ? wanted : (forms[0] ?? wanted)), 6);
  return bytes;
}

/** Takes every form of checksum. `isAlike` says whether the sender's is the one that we would use. */
export function decodeAdvert(
  bytes: Buffer,
  ends: Ends,
  ours: ChecksumForm,
): Decoded<{ readonly advert: Advert; readonly isAlike: boolean }> {
  if (bytes.length < HEADER_BYTES) return dropped("truncated");
  const family = familyOf(ends.source);
  const version = bytes.readUInt8(0) >> 4;
  if (version !== 3 && (version !== 2 || family === 6)) return dropped("bad-version");
  if ((bytes.readUInt8(0) & 0xf) !== TYPE_ADVERT) return dropped("bad-type");
  const width = family === 4 ? 4 : 16;
  const count = bytes.readUInt8(3);
  const end = HEADER_BYTES + count * width;
  const length = end + (version === 2 ? PASSWORD_BYTES : 0);
  if (bytes.length !== length) return dropped(bytes.length < length ? "truncated" : "bad-length");
  const forms = formsFor(version, family);
  const fits = (form: ChecksumForm): boolean => checksum(bytes, ends, form) === 0;
  const isAlike = forms.length === 1 ? forms.some(fits) : fits(ours);
  if (!isAlike && !forms.some(fits)) return dropped("bad-checksum");
  const intervalMs = version === 2 ? bytes.readUInt8(5) * 1000 : (bytes.readUInt16BE(4) & 0xfff) * 10;
  if (intervalMs === 0) return dropped("bad-interval");
  const addresses: Ip[] = [];
  for (let at = HEADER_BYTES; at < end; at += width) addresses.push(ipFromBytes(bytes.subarray(at, at + width)));
  const authType = version === 2 ? bytes.readUInt8(4) : AUTH.none;
  const password = authType === AUTH.none ? "" : bytes.toString("hex", end);
  const [id, priority] = [bytes.readUInt8(1), bytes.readUInt8(2)];
  return decoded({ advert: { version, id, priority, intervalMs, addresses, authType, password }, isAlike });
}

/** RFC 1112 §6.4 and RFC 2464 §7. */
export function groupMac(group: Ip): Mac {
  if (familyOf(group) === 6) return multicastMac(group);
  const bytes = bytesOf(group);
  return macFromBytes(Buffer.of(1, 0, 0x5e, bytes.readUInt8(1) & 0x7f, ...bytes.subarray(2)));
}
