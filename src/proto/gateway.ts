// A WireGuard link of buoy's own with one peer, and the rules that lead replies into it. The layouts are those of
// linux/if_link.h, linux/fib_rules.h and linux/wireguard.h.

import { type Family, familyOf, hostPort, hostPrefix, type Ip, ipToBytes } from "../base/address.ts";
import {
  ADDRESS_FAMILY,
  encodeAttribute as attribute,
  decodeAttributes,
  encodeUint32,
  inside,
  type NetlinkRequest,
  NLM_F_ACK,
  NLM_F_CREATE_NEW,
  NLM_F_DUMP,
  nest,
  readUint32,
} from "./netlink.ts";
import { BUOY_ADDRESS_PROTOCOL } from "./rtnetlink.ts";
import { addLinkRequest, changeLinkRequest, LINK_HEADER_BYTES, setUpRequest } from "./rtnetlink-link.ts";
import { RTM_NEWROUTE } from "./rtnetlink-route.ts";
import { encodeSocketAddress } from "./socket-address.ts";
import { type AllowedIp, encodePeer, setRequest } from "./wireguard.ts";
import { entryLines, peerLine } from "./wireguard-text.ts";

/** "buoy". Unlike an alias, a group is set in the very request that makes the link. */
const LINK_GROUP = 0x62756f79;

const MTU = 1420;
const RTM = { newRule: 32, delRule: 33, getRule: 34 } as const;
const IFLA = { mtu: 4, info: 18, kind: 1, afSpec: 26, group: 27, inetConf: 1 } as const;
const RP_FILTER = { setting: 8, loose: 2 } as const;
const FRA = { source: 2, priority: 6, mark: 10, table: 15, protocol: 21 } as const;
const RTA = { link: 4, table: 15 } as const;
const PRIORITY = { marked: 100, lastResort: 40_000 } as const;
const DEVICE = { privateKey: 3, listenPort: 6, peers: 8 } as const;
const PEER = { endpoint: 4, keepalive: 5, handshake: 6, updateOnly: 0x4 } as const;
const CREATE = NLM_F_ACK | NLM_F_CREATE_NEW;

export interface Device {
  readonly privateKey: string;
  readonly listenPort: number;
  readonly peerPublicKey: string;
  readonly endpoint: Ip;
  readonly port: number;
  readonly allowed: readonly AllowedIp[];
}

const u32 = (type: number, value: number): Buffer => attribute(type, encodeUint32(value));
const u16 = (type: number, value: number): Buffer => attribute(type, encodeUint32(value).subarray(0, 2));

export function createLinkRequest(name: string): NetlinkRequest {
  const kind = nest(IFLA.info, attribute(IFLA.kind, Buffer.from("wireguard")));
  return addLinkRequest(name, u32(IFLA.group, LINK_GROUP), kind);
}

export function markLinkRequest(index: number): NetlinkRequest {
  return changeLinkRequest(index, u32(IFLA.group, LINK_GROUP));
}

/** Clients come through the tunnel from addresses that the main table routes elsewhere, which a strict filter drops. */
export function raiseLinkRequest(index: number): NetlinkRequest {
  const loose = nest(
    IFLA.afSpec,
    nest(ADDRESS_FAMILY[4], nest(IFLA.inetConf, u32(RP_FILTER.setting, RP_FILTER.loose))),
  );
  return setUpRequest(index, true, u32(IFLA.mtu, MTU), loose);
}

export function isOwnLink(body: Buffer): boolean {
  const parsed = decodeAttributes(body, LINK_HEADER_BYTES);
  return parsed.ok && readUint32(parsed.packet, IFLA.group) === LINK_GROUP;
}

/** A tunnel's packet mark and its routing table. It has none of the low bits that kube-proxy and Cilium act on. */
export function markOf(listenPort: number): number {
  return listenPort * 0x10000 + 0x62;
}

/** A rule's header and a route's have one shape, and in both a 1 at the end means the ordinary kind. */
function routing(family: Family, sourcePrefix: number, protocol: number, ...attributes: Buffer[]): Buffer {
  const header = Buffer.of(ADDRESS_FAMILY[family], 0, sourcePrefix, 0, 0, protocol, 0, 1, 0, 0, 0, 0);
  return Buffer.concat([header, ...attributes]);
}

/** A local server's reply is routed once before it is marked, so the second rule serves a host with no default route. */
export function routingRequests(vip: Ip, index: number, mark: number): NetlinkRequest[] {
  const family = familyOf(vip);
  const ours = [u32(FRA.table, mark), attribute(FRA.protocol, Buffer.of(BUOY_ADDRESS_PROTOCOL))];
  const source = attribute(FRA.source, ipToBytes(vip));
  return [
    [RTM_NEWROUTE, routing(family, 0, BUOY_ADDRESS_PROTOCOL, u32(RTA.table, mark), u32(RTA.link, index))] as const,
    [RTM.newRule, routing(family, 0, 0, u32(FRA.priority, PRIORITY.marked), u32(FRA.mark, mark), ...ours)] as const,
    [
      RTM.newRule,
      routing(family, hostPrefix(vip), 0, u32(FRA.priority, PRIORITY.lastResort), source, ...ours),
    ] as const,
  ].map(([type, body]) => ({ type, flags: CREATE, body }));
}

export const RULES: NetlinkRequest = { type: RTM.getRule, flags: NLM_F_DUMP, body: Buffer.alloc(12) };

/** The tunnel's port and the request that removes the rule, if it is a tunnel's. */
export function ownRule(body: Buffer): { readonly listenPort: number; readonly removal: NetlinkRequest } | undefined {
  const parsed = decodeAttributes(body, 12);
  if (!parsed.ok || parsed.packet.get(FRA.protocol)?.[0] !== BUOY_ADDRESS_PROTOCOL) return undefined;
  const table = readUint32(parsed.packet, FRA.table) ?? 0;
  const listenPort = table >>> 16;
  if (listenPort === 0 || markOf(listenPort) !== table) return undefined;
  return { listenPort, removal: { type: RTM.delRule, flags: NLM_F_ACK, body: Buffer.from(body) } };
}

export function configureRequest(family: number, index: number, device: Device): NetlinkRequest {
  const endpoint = attribute(PEER.endpoint, encodeSocketAddress(device.endpoint, device.port));
  const request = setRequest(family, index, encodePeer(device.peerPublicKey, 0, device.allowed, endpoint));
  const key = attribute(DEVICE.privateKey, Buffer.from(device.privateKey, "base64"));
  return { ...request, body: Buffer.concat([request.body, key, u16(DEVICE.listenPort, device.listenPort)]) };
}

/** Switching the keepalive on sends one. It is switched off again, so that a link that outlives buoy falls silent. */
export function nudgeRequest(family: number, index: number, publicKey: string): NetlinkRequest {
  const peer = (seconds: number): Buffer => encodePeer(publicKey, PEER.updateOnly, [], u16(PEER.keepalive, seconds));
  return setRequest(family, index, peer(25), peer(0));
}

/** Seconds since 1970, or 0 for never. It wipes the message, which has the private key. */
export function takeHandshake(body: Buffer): number {
  const device = decodeAttributes(body, 4);
  const time = device.ok ? inside(inside(device.packet, DEVICE.peers), 0)?.get(PEER.handshake) : undefined;
  const seconds = time?.length === 16 ? Number(time.readBigInt64LE()) : 0;
  body.fill(0);
  return seconds;
}

const hex = (key: string): string => Buffer.from(key, "base64").toString("hex");

export function configureText({ privateKey, listenPort, peerPublicKey, endpoint, port, allowed }: Device): string {
  return `set=1\nprivate_key=${hex(privateKey)}\nlisten_port=${listenPort}\n${peerLine(peerPublicKey)}endpoint=${hostPort(endpoint, port)}\n${entryLines(allowed)}\n`;
}

export function nudgeText(publicKey: string): string {
  const peer = (seconds: number): string =>
    `${peerLine(publicKey)}update_only=true\npersistent_keepalive_interval=${seconds}\n`;
  return `set=1\n${peer(25)}${peer(0)}\n`;
}

export function handshakeIn(reply: Buffer): number {
  const name = "\nlast_handshake_time_sec=";
  const at = reply.indexOf(name);
  return at < 0 ? 0 : Number(reply.toString("latin1", at + name.length, reply.indexOf("\n", at + 1))) || 0;
}
