import { BROADCAST_MAC, familyOf, type Ip, type Mac } from "../base/address.ts";
import { type ArpPacket, decodeArp, encodeArp } from "./arp.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import { decodeEthernet, ETHERTYPE_ARP, ETHERTYPE_IPV6, encodeEthernet, isUnicastMac, ZERO_MAC } from "./ethernet.ts";
import {
  type Advertisement,
  ALL_NODES,
  decodeNdp,
  encodeNdp,
  linkLocalOf,
  multicastMac,
  type NdpPacket,
  solicitedNode,
} from "./ndp.ts";

/** This host on one link. */
export interface Sender {
  readonly mac: Mac;
  readonly ipv4: Ip | undefined;
  /** The usable link-local address, else another of the host's own. */
  readonly ipv6: Ip | undefined;
}

/** What a frame says: `address` is at `mac`. In a request, that is the asker's address, which may be unspecified. */
export interface NeighbourMessage {
  readonly kind: "answer" | "announcement" | "other";
  readonly address: Ip;
  readonly mac: Mac;
}

const UNSPECIFIED_IPV4 = "0.0.0.0" as Ip;

/**
 * Asks `to`, or else the whole link, who has `target`. For IPv4 this is an RFC 5227 probe, which changes no ARP
 * cache. For IPv6 it is never a duplicate-detection probe, since that would kill a tentative address.
 */
export function probeFrame(from: Sender, target: Ip, to: Mac | undefined): Buffer {
  return pingFrame({ ...from, ipv4: undefined }, target, to);
}

/** Like `probeFrame`, but with an ordinary ARP request, since some routers ignore probes. */
export function pingFrame(from: Sender, target: Ip, to: Mac | undefined): Buffer {
  if (familyOf(target) === 4) {
    return arpFrame(to ?? BROADCAST_MAC, {
      operation: "request",
      senderMac: from.mac,
      senderIp: from.ipv4 ?? UNSPECIFIED_IPV4,
      targetMac: ZERO_MAC,
      targetIp: target,
    });
  }
  const source = from.ipv6 ?? linkLocalOf(from.mac);
  const destination = to === undefined ? solicitedNode(target) : target;
  const payload = encodeNdp({ kind: "solicitation", source, destination, target, mac: from.mac });
  return encodeEthernet({ to: to ?? multicastMac(destination), from: from.mac, type: ETHERTYPE_IPV6, payload });
}

/** Tells the link that `address` is at `mac`. Some devices heed only one `form` of ARP; IPv6 has just one. */
export function announceFrame(mac: Mac, address: Ip, form: "request" | "reply"): Buffer {
  if (familyOf(address) === 4) {
    // Linux counts a reply as gratuitous only if both of its MACs are the same (RFC 5944 §4.6).
    const targetMac = form === "reply" ? mac : ZERO_MAC;
    return arpFrame(BROADCAST_MAC, {
      operation: form,
      senderMac: mac,
      senderIp: address,
      targetMac,
      targetIp: address,
    });
  }
  const payload = encodeNdp({
    kind: "advertisement",
    source: address,
    destination: ALL_NODES,
    target: address,
    mac,
    router: false,
    solicited: false,
    override: true,
  });
  return encodeEthernet({ to: multicastMac(ALL_NODES), from: mac, type: ETHERTYPE_IPV6, payload });
}

/** The reply to an ARP request or a solicitation, if `isOurs` says that we have its target. */
export function answerFrame(frame: Buffer, mac: Mac, isOurs: (address: Ip) => boolean): Buffer | undefined {
  const ethernet = decodeEthernet(frame);
  if (!ethernet.ok || !isUnicastMac(ethernet.packet.from)) return undefined;
  const { from, type, payload } = ethernet.packet;
  if (type === ETHERTYPE_ARP) {
    const arp = decodeArp(payload);
    if (!arp.ok) return undefined;
    const { operation, senderIp, senderMac, targetIp } = arp.packet;
    // A gratuitous request asks nothing.
    if (operation !== "request" || senderIp === targetIp || !isOurs(targetIp)) return undefined;
    return arpFrame(senderMac, {
      operation: "reply",
      senderMac: mac,
      senderIp: targetIp,
      targetMac: senderMac,
      targetIp: senderIp,
    });
  }
  const ndp = type === ETHERTYPE_IPV6 ? decodeNdp(payload) : undefined;
  if (!ndp?.ok || ndp.packet.kind !== "solicitation" || !isOurs(ndp.packet.target)) return undefined;
  const { source, target } = ndp.packet;
  // RFC 4861 §7.2.4: a host that is testing for duplicates has no address yet, so the answer goes to all.
  const solicited = source !== "::";
  const destination = solicited ? source : ALL_NODES;
  const answer = encodeNdp({
    kind: "advertisement",
    source: target,
    destination,
    target,
    mac,
    router: false,
    solicited,
    override: true,
  });
  return encodeEthernet({
    to: solicited ? from : multicastMac(ALL_NODES),
    from: mac,
    type: ETHERTYPE_IPV6,
    payload: answer,
  });
}

export function readNeighbourFrame(frame: Buffer): Decoded<NeighbourMessage> {
  const ethernet = decodeEthernet(frame);
  if (!ethernet.ok) return ethernet;
  const { from, type, payload } = ethernet.packet;
  if (!isUnicastMac(from)) return dropped("bad-mac");
  if (type === ETHERTYPE_ARP) {
    const arp = decodeArp(payload);
    return arp.ok ? decoded(readArp(arp.packet)) : arp;
  }
  if (type === ETHERTYPE_IPV6) {
    const ndp = decodeNdp(payload);
    return ndp.ok ? decoded(readNdp(ndp.packet, from)) : ndp;
  }
  return dropped("unknown-ethertype");
}

function arpFrame(to: Mac, packet: ArpPacket): Buffer {
  return encodeEthernet({ to, from: packet.senderMac, type: ETHERTYPE_ARP, payload: encodeArp(packet) });
}

function readArp({ operation, senderIp: address, senderMac: mac, targetIp }: ArpPacket): NeighbourMessage {
  if (address === UNSPECIFIED_IPV4) return { kind: "other", address, mac };
  if (address === targetIp) return { kind: "announcement", address, mac };
  return { kind: operation === "reply" ? "answer" : "other", address, mac };
}

function readNdp(packet: NdpPacket, frameSource: Mac): NeighbourMessage {
  const mac = packet.mac ?? frameSource;
  if (packet.kind === "solicitation") return { kind: "other", address: packet.source, mac };
  if (isProxied(packet, frameSource)) return { kind: "other", address: packet.target, mac };
  return { kind: packet.solicited ? "answer" : "announcement", address: packet.target, mac };
}

/**
 * A proxy names a MAC but leaves Override clear (RFC 4861 §7.2.8). So does a Linux owner with `force_tllao` when it
 * is asked by unicast, and to miss that answer would be to take it for dead. Unlike a proxy, it speaks as the target.
 */
function isProxied({ mac, override, solicited, source, target }: Advertisement, frameSource: Mac): boolean {
  if (mac === undefined || override) return false;
  return !(solicited && source === target && mac === frameSource);
}
