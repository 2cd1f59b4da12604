import { familyOf, type Ip, parseIp } from "../../base/address.ts";
import { parseJson } from "../../base/json.ts";
import { accept, type Parsed, refuse } from "../report.ts";
import { parseGoBoolean } from "./go.ts";

export interface MultiProtocol {
  readonly nextHop?: "fixed" | "auto_sourceip" | "auto_sourceif";
  readonly ipv4?: Ip;
  readonly ipv6?: Ip;
  /** The options follow a slash, as v0.8.10 to v1.2.1 of kube-vip require and later releases refuse. */
  readonly isAfterSlash: boolean;
}

export interface Bfd {
  readonly receiveMs: number;
  readonly transmitMs: number;
  readonly multiplier: number;
}

export interface BgpPeer {
  readonly host: { readonly kind: "address"; readonly ip: Ip } | { readonly kind: "unnumbered"; readonly link: string };
  /** 0 for an unnumbered peer that may be in any AS. */
  readonly as: number;
  readonly password: string | undefined;
  readonly multihop: boolean;
  readonly port: number;
  readonly multiProtocol: MultiProtocol | undefined;
  readonly bfd: Bfd | undefined;
}

export const NEXT_HOPS = ["fixed", "auto_sourceip", "auto_sourceif"] as const;
const FORM = "Write each peer as ADDRESS:AS[:PASSWORD[:MULTIHOP]], such as 192.0.2.1:64512::false.";

function whole(text: string, max: number): number | undefined {
  return /^\d{1,10}$/.test(text) && Number(text) <= max ? Number(text) : undefined;
}

function splitHost(text: string): Parsed<{ host: BgpPeer["host"]; fields: string[] }> {
  const [first = "", ...fields] = text.split(":");
  if (first === "unnumbered") {
    const [link = "", ...rest] = fields;
    if (!/^[^\s/]+$/.test(link)) return refuse("names no link", "Write unnumbered:LINK, such as unnumbered:eth1.");
    return accept({ host: { kind: "unnumbered", link }, fields: rest });
  }
  const [, inside, after] = /^\[([^\]]*)\](?::(.*))?$/s.exec(text) ?? [];
  const ip = parseIp(inside ?? first);
  if (ip)
    return accept({ host: { kind: "address", ip }, fields: inside === undefined ? fields : (after ?? "").split(":") });
  return /^[0-9a-f]{1,4}:[0-9a-f]{0,4}:/i.test(text)
    ? refuse("has an IPv6 address without brackets", "Write it as [2001:db8::1]:64512.")
    : refuse("does not start with an IP address", FORM);
}

function parseMultiProtocol(text: string, isAfterSlash: boolean): Parsed<MultiProtocol | undefined> {
  let options: MultiProtocol | undefined;
  for (const item of text.split(";").filter(Boolean)) {
    const [, key, value = ""] = /^mpbgp_(nexthop|ipv4|ipv6)=(.*)$/s.exec(item) ?? [];
    const nextHop = NEXT_HOPS.find((each) => each === value);
    const ip = parseIp(value);
    if (key === "nexthop" && nextHop) options = { ...options, isAfterSlash, nextHop };
    else if (ip && key === `ipv${familyOf(ip)}`) options = { ...options, isAfterSlash, [key]: ip };
    else if (key === "ipv6" && !isAfterSlash)
      return refuse("has an IPv6 next hop, whose colons split it", "Give it in the variable mpbgp_ipv6 instead.");
    else {
      const fix = `Join with semicolons any of mpbgp_nexthop=${NEXT_HOPS.join("|")} and mpbgp_ipv4=ADDRESS.`;
      return refuse("has an MP-BGP option that is not valid", fix);
    }
  }
  return accept(options);
}

function parseBfd(text: string): Parsed<Bfd | undefined> {
  if (text === "") return accept(undefined);
  const [enable = "", receive, transmit, times, ...extra] = text.split(";");
  const isOn = parseGoBoolean(enable);
  const [receiveMs, transmitMs] = [receive, transmit].map((each) => whole(each || "300", 2 ** 32 - 1));
  const multiplier = whole(times || "3", 255);
  if (isOn === undefined || times === undefined || extra.length > 0 || !receiveMs || !transmitMs || !multiplier)
    return refuse("has BFD settings that are not valid", "Give all four, as true;300;300;3, or true;;; for those.");
  return accept(isOn ? { receiveMs, transmitMs, multiplier } : undefined);
}

function parsePeer(text: string): Parsed<BgpPeer> {
  // A password may hold a slash, so only one that an option follows counts.
  const slash = text.indexOf("/mpbgp_");
  const split = splitHost(slash < 0 ? text : text.slice(0, slash));
  if (!split.ok) return split;
  const { host, fields } = split.value;
  const [asText = "", password, multihopText, portText, options = "", bfdText = "", ...extra] = fields;

  const as = asText === "" && host.kind === "unnumbered" ? 0 : whole(asText, 2 ** 32 - 1);
  if (as === undefined) return refuse(asText ? "has an AS that is not a 32-bit number" : "has no AS", FORM);
  const multihop = multihopText ? parseGoBoolean(multihopText) : false;
  if (multihop === undefined)
    return refuse("has a fourth field that is neither true nor false", `${FORM} A password cannot hold a colon.`);
  const port = portText ? whole(portText, 65535) : 179;
  if (!port)
    return refuse("has a fifth field that is not a port", "Leave it empty for 179. MP-BGP options come sixth.");
  const multiProtocol = parseMultiProtocol(slash < 0 ? options : text.slice(slash + 1), slash >= 0);
  if (!multiProtocol.ok) return multiProtocol;
  const bfd = parseBfd(bfdText);
  if (!bfd.ok) return bfd;
  if (extra.length > 0) return refuse("has more than seven fields", "Put a comma between two peers.");
  return accept({
    host,
    as,
    password: password || undefined,
    multihop,
    port,
    multiProtocol: multiProtocol.value,
    bfd: bfd.value,
  });
}

/**
 * Reads `bgp_peers` in the forms of every release. A refusal counts the peer and quotes nothing: after a slip, any
 * field may hold part of a password.
 */
export function parseBgpPeers(text: string): Parsed<readonly BgpPeer[]> {
  const peers: BgpPeer[] = [];
  for (const item of text.split(",")) {
    if (item.trim() === "") continue;
    const peer = parsePeer(item.trim());
    if (!peer.ok) return refuse(`peer ${peers.length + 1} ${peer.message}`, peer.fix);
    peers.push(peer.value);
  }
  return accept(peers);
}

/** Reads `bgpConfig.peers` of kube-vip's file, given as JSON in which every scalar is text. Keys match in any case. */
export function parseFilePeers(json: string): Parsed<readonly BgpPeer[]> {
  const fix = "Write a list of peers, each with address and as.";
  const items = parseJson(json);
  if (!Array.isArray(items)) return refuse("it is not a list", fix);
  const peers: BgpPeer[] = [];
  for (const item of items) {
    const all = new Map(Object.entries(Object(item)).map(([key, value]) => [key.toLowerCase(), value]));
    const field = (key: string): string => String(typeof all.get(key) === "string" ? all.get(key) : "");
    const host = field("interface") ? `unnumbered:${field("interface")}` : `[${field("address")}]`;
    const nextHop = field("mpbgpnexthop") && `mpbgp_nexthop=${field("mpbgpnexthop")}`;
    const timers = ["bfdreceiveinterval", "bfdtransmitinterval", "bfddetectmultiplier"].map(field);
    const bfd = field("bfdenabled") && [field("bfdenabled"), ...timers].join(";");
    const port = field("port").replace(/^0$/, "");
    // The password and the next hops go around the text form, which cannot hold a colon.
    const peer = parsePeer([host, field("as"), "", field("multihop"), port, nextHop, bfd].join(":"));
    if (!peer.ok) return refuse(`peer ${peers.length + 1} ${peer.message}`, fix);
    const { multiProtocol } = peer.value;
    const [ipv4, ipv6] = [parseIp(field("mpbgpipv4")), parseIp(field("mpbgpipv6"))];
    peers.push({
      ...peer.value,
      password: field("password") || undefined,
      multiProtocol: multiProtocol && { ...multiProtocol, ...(ipv4 && { ipv4 }), ...(ipv6 && { ipv6 }) },
    });
  }
  return accept(peers);
}
