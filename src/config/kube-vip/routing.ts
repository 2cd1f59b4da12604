import { familyOf, type Ip } from "../../base/address.ts";
import type { Layer } from "../inputs.ts";
import { accept, type Given, type Parsed, type Report, refuse, type Source } from "../report.ts";
import type { CheckPace } from "../settings.ts";
import { boolean, choice, integer, name, notSupported } from "../values/basic.ts";
import { asNumber, hostAddress, linkName, MAX_PASSWORD_BYTES, MAX_PEERS, type PeerEntry } from "../values/bgp.ts";
import { type BgpPeer, type MultiProtocol, NEXT_HOPS, parseBgpPeers, parseFilePeers } from "./bgp-peers.ts";
import { ROUTING } from "./routing-table.ts";
import type { Sources } from "./sources.ts";
import type { KubeVipSetting } from "./table.ts";

/** What kube-vip's settings say of BGP and the routing table, beyond what buoy's own can. */
export interface KubeVipRouting {
  readonly peers: readonly (PeerEntry & { readonly password: string | undefined })[];
  readonly source: Source | undefined;
  /** The report has an error about the peers. */
  readonly isRefused: boolean;
  readonly routerLink: string | undefined;
  readonly annotationPrefix: string | undefined;
  readonly keepaliveSeconds: number | undefined;
  readonly cleansTable: boolean;
  readonly pace: Partial<CheckPace>;
}

export const NO_ROUTING: KubeVipRouting = {
  peers: [],
  source: undefined,
  isRefused: false,
  routerLink: undefined,
  annotationPrefix: undefined,
  keepaliveSeconds: undefined,
  cleansTable: false,
  pace: {},
};

type Found = Sources["given"];
type Value = <T>(setting: KubeVipSetting, parse: (text: string) => Parsed<T>) => T | undefined;

const DEFAULT_AS = 65000;
const MIN_BFD_MS = 10;
const ROUTE_TYPES: Readonly<Record<string, string>> = { 0: "unicast", 1: "unicast", 2: "local", 6: "blackhole" };

/** The settings of a mode that is off are not even looked at: manifests carry them half filled in. */
export function readRouting(found: Found, value: Value, report: Report): { layer: Layer; routing: KubeVipRouting } {
  const [isBgp, isTable] = [ROUTING.bgp, ROUTING.table].map((mode) => value(mode, boolean.parse));
  const mode = found.get(isBgp ? ROUTING.bgp : ROUTING.table);
  if (!mode || (!isBgp && !isTable)) return { layer: {}, routing: NO_ROUTING };
  if (isBgp && isTable) report.error(mode.source, "routing-table mode is on as well", "Switch one of the two off.");

  const seconds = (setting: KubeVipSetting): number | undefined => {
    const given = value(setting, integer("seconds", 0, 3600).parse);
    return given ? given * 1000 : undefined;
  };
  const pace = {
    everyMs: seconds(ROUTING.checkPeriod),
    timeoutMs: seconds(ROUTING.checkTimeout),
    failures: value(ROUTING.checkThreshold, integer("number", 0, 1000).parse) || undefined,
  };
  const layer: Layer = {
    announce: { ...mode, text: isBgp ? "bgp" : "table" },
    "check-url": found.get(ROUTING.checkUrl),
    "check-ca-file": found.get(ROUTING.checkCa),
  };
  if (!isBgp) {
    const type = found.get(ROUTING.tableType);
    const protocol = found.get(ROUTING.protocol);
    layer["route-table"] = found.get(ROUTING.tableId);
    layer["route-protocol"] = protocol?.text === "0" ? { ...protocol, text: "1" } : protocol;
    layer["route-type"] = type && { ...type, text: ROUTE_TYPES[Number(type.text)] ?? type.text };
    return { layer, routing: { ...NO_ROUTING, pace, cleansTable: value(ROUTING.clean, boolean.parse) ?? false } };
  }

  const zebra = found.get(ROUTING.zebra);
  if (zebra && value(ROUTING.zebra, boolean.parse))
    report.take(zebra.source, notSupported("a connection to zebra", "Let FRR export routing-table mode's routes."));
  // kube-vip's generator writes 0 for a timer that was not given.
  const unlessZero = (given: Given | undefined): Given | undefined => (given?.text === "0" ? undefined : given);
  layer["bgp-as"] = found.get(ROUTING.as);
  layer["bgp-router-id"] = found.get(ROUTING.routerId);
  layer["bgp-hold-time"] = unlessZero(found.get(ROUTING.holdTime));
  const errors = report.findings.length;
  const peers = readPeers(found, value, report);
  const routing = {
    peers,
    source: (found.get(ROUTING.peers) ?? found.get(ROUTING.peerAddress) ?? found.get(ROUTING.filePeers))?.source,
    isRefused: report.findings.length > errors,
    routerLink: value(ROUTING.routerLink, linkName.parse),
    annotationPrefix: value(ROUTING.annotations, name(253).parse),
    keepaliveSeconds: value(ROUTING.keepalive, integer("seconds", 0, 21845).parse) || undefined,
    cleansTable: false,
    pace,
  };
  return { layer, routing };
}

function readPeers(found: Found, value: Value, report: Report): KubeVipRouting["peers"] {
  const listed = found.has(ROUTING.peers)
    ? value(ROUTING.peers, (text) => checked(parseBgpPeers(text)))
    : value(ROUTING.filePeers, (text) => checked(parseFilePeers(text)));
  const single = value(ROUTING.peerAddress, (text) => {
    const address = hostAddress.parse(text);
    return address.ok ? checked(accept([singlePeer(address.value, found, value)])) : address;
  });
  const source = value(ROUTING.sourceIp, hostAddress.parse);
  const link = value(ROUTING.sourceLink, linkName.parse);
  const defaults = {
    nextHop: value(ROUTING.nextHop, choice("mode", NEXT_HOPS).parse),
    ipv4: value(ROUTING.nextHop4, hostAddress.parse),
    ipv6: value(ROUTING.nextHop6, hostAddress.parse),
  };
  // kube-vip logs a repeated peer and goes on, so manifests with one are in use.
  const unique = new Map([...(single ?? []), ...(listed ?? [])].map((peer) => [JSON.stringify(peer.host), peer]));
  const given = found.get(ROUTING.nextHop) ?? found.get(ROUTING.peers);
  return Array.from(unique.values(), (peer) => {
    const { host, as, password, multihop, port, bfd } = peer;
    const family = host.kind === "address" ? familyOf(host.ip) : 6;
    const options: Omit<MultiProtocol, "isAfterSlash"> = { ...defaults, ...peer.multiProtocol };
    const fixed = options.nextHop === "fixed" ? options[family === 4 ? "ipv6" : "ipv4"] : undefined;
    if (given && options.nextHop === "fixed" && !fixed) {
      const fix = `Set mpbgp_ipv${family === 4 ? 6 : 4}.`;
      report.warn(given.source, "the fixed next hop is not given, so buoy takes the link's address", fix);
    }
    const rate = (ms: number): number => Math.min(Math.max(ms, MIN_BFD_MS), 60_000);
    return {
      at: host.kind === "address" ? { ip: host.ip } : { link: host.link },
      as: as === 0 ? "any" : as,
      password,
      port,
      multihop: multihop || undefined,
      source: source && familyOf(source) === family && host.kind === "address" ? source : undefined,
      link: host.kind === "address" ? link : undefined,
      families: options.nextHop || host.kind === "unnumbered" ? "both" : "own",
      "next-hop": fixed,
      bfd: bfd && {
        receiveMs: rate(bfd.receiveMs),
        transmitMs: rate(bfd.transmitMs),
        multiplier: bfd.multiplier,
        passive: false,
        minimumTtl: undefined,
      },
    };
  });
}

function singlePeer(ip: Ip, found: Found, value: Value): BgpPeer {
  return {
    host: { kind: "address", ip },
    as: value(ROUTING.peerAs, asNumber.parse) ?? DEFAULT_AS,
    password: found.get(ROUTING.peerPassword)?.text,
    multihop: value(ROUTING.multihop, boolean.parse) ?? false,
    port: 179,
    multiProtocol: undefined,
    bfd: undefined,
  };
}

function checked(parsed: Parsed<readonly BgpPeer[]>): Parsed<readonly BgpPeer[]> {
  if (!parsed.ok) return parsed;
  if (parsed.value.length > MAX_PEERS)
    return refuse(`it holds ${parsed.value.length} peers`, `Give at most ${MAX_PEERS}.`);
  const long = parsed.value.findIndex(({ password = "" }) => Buffer.byteLength(password) > MAX_PASSWORD_BYTES);
  return long < 0
    ? parsed
    : refuse(`the password of peer ${long + 1} is too long for TCP MD5`, `Use at most ${MAX_PASSWORD_BYTES} bytes.`);
}
