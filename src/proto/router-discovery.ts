// The ICMPv6 messages by which the two ends of an unnumbered link find each other. The kernel fills in the checksum.
import { type Ip, type Mac, macToBytes } from "../base/address.ts";
import { ALL_NODES } from "./ndp.ts";

export const DISCOVERY_TYPE = { echoRequest: 128, echoReply: 129, solicitation: 133, advertisement: 134 } as const;

const ALL_ROUTERS = "ff02::2" as Ip;
const ADVERTISEMENT_BYTES = 16;
const SOURCE_MAC_OPTION = 1;
const ECHO_BODY = Buffer.from("buoy");

/**
 * FRR accepts a connection only from an address whose router advertisement it has heard. Ours has a lifetime of 0 and
 * no prefix, so nobody routes through us for it. The echo finds a router that advertises nothing.
 */
export function discoveryMessages(mac: Mac | undefined): { readonly to: Ip; readonly bytes: Buffer }[] {
  const message = (type: number, length: number): Buffer => {
    const option = mac === undefined ? [] : [SOURCE_MAC_OPTION, 1, ...macToBytes(mac)];
    return Buffer.from([type, ...Buffer.alloc(length - 1), ...option]);
  };
  return [
    { to: ALL_NODES, bytes: message(DISCOVERY_TYPE.advertisement, ADVERTISEMENT_BYTES) },
    { to: ALL_ROUTERS, bytes: message(DISCOVERY_TYPE.solicitation, 8) },
    { to: ALL_ROUTERS, bytes: Buffer.from([DISCOVERY_TYPE.echoRequest, 0, 0, 0, ...ECHO_BODY]) },
  ];
}

/** How a message shows its sender to be a router, if it does. */
export function routerSign(bytes: Buffer, hopLimit: number): "advertises" | "answers" | undefined {
  if (bytes[1] !== 0) return undefined;
  if (bytes[0] === DISCOVERY_TYPE.echoReply) return bytes.subarray(4).equals(ECHO_BODY) ? "answers" : undefined;
  const isValid = bytes.length >= ADVERTISEMENT_BYTES && hopLimit === 255; // RFC 4861 §6.1.2
  return bytes[0] === DISCOVERY_TYPE.advertisement && isValid ? "advertises" : undefined;
}
