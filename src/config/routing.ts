import { familyOf, type Ip } from "../base/address.ts";
import type { KubeVipRouting } from "./kube-vip/routing.ts";
import { isGiven, type Merged, sourceOf } from "./merge.ts";
import type { Report, Source } from "./report.ts";
import { SETTINGS } from "./schema.ts";
import { wantsServices } from "./services.ts";
import type { ConfiguredPeer, RoutingSettings, Way } from "./settings.ts";
import type { PeerEntry } from "./values/bgp.ts";

const KUBE_VIP_AS = 65000;
const RETRY_SECONDS = 5;
/** The kernel's `local` table, and the protocols of its own routes and of `ip route add`. */
const RESERVED = { table: 255, protocols: [2, 3, 4] };

export function waysOf(merged: Merged): { readonly vip: Way; readonly services: Way } {
  const { values } = merged;
  const forServices = values["service-announce"];
  // `--service-announce bgp` accounts for the peers, and leaves the VIP where it was.
  const hasPeers = isGiven(merged, "bgp-peer") && forServices !== "bgp";
  const vip = values.announce ?? (hasPeers ? "bgp" : "link");
  return { vip, services: forServices ?? vip };
}

export function resolveRouting(merged: Merged, kubeVip: KubeVipRouting, report: Report): RoutingSettings {
  const { mode, values, origins, refused } = merged;
  const ways = waysOf(merged);
  const used = [values.vip && ways.vip, wantsServices(merged) && ways.services];
  const localAs = values["bgp-as"] ?? (mode === "manager" ? KUBE_VIP_AS : undefined);
  const source = origins["bgp-peer"]?.source ?? kubeVip.source ?? sourceOf(merged, "announce");
  const entries = used.includes("bgp") ? (values["bgp-peer"] ?? kubeVip.peers) : [];
  if (localAs === undefined && !refused.has("bgp-as") && entries.some((entry) => !entry["local-as"]))
    report.error(source, "this node has no AS number", "Add --bgp-as, such as --bgp-as 65000.");
  const peers = entries.map((entry) => peerOf(entry, merged, localAs ?? 0, kubeVip));
  refuseClashes(peers, values.vip ?? [], source, report);

  // MetalLB's BGPPeers can stand in for the Services. The API's own address cannot wait for the API.
  const isExplained = refused.has("bgp-peer") || kubeVip.isRefused || kubeVip.annotationPrefix !== undefined;
  if (values.vip && ways.vip === "bgp" && peers.length === 0 && !isExplained) {
    const fix = mode === "manager" ? "Set bgp_peers, as 192.0.2.1:64512." : 'Add --bgp-peer "192.0.2.1 as=64512".';
    report.error(sourceOf(merged, "announce"), "BGP has no peer to send the VIP to", fix);
  }
  if (used.includes("table")) refuseReserved(merged, report);
  if (mode === "run" && used.some(Boolean)) warnOfIdle(merged, used, report);
  return {
    way: ways.vip,
    peers,
    routerId: values["bgp-router-id"],
    routerLink: kubeVip.routerLink,
    annotated:
      used.includes("bgp") && kubeVip.annotationPrefix !== undefined
        ? { prefix: kubeVip.annotationPrefix, like: peerOf({ at: { link: "" }, as: "any" }, merged, 0, kubeVip) }
        : undefined,
    communities: values["bgp-community"] ?? [],
    localPref: values["bgp-local-pref"],
    lengths: { 4: values["bgp-aggregate"], 6: values["bgp-aggregate-v6"] },
    table: {
      id: values["route-table"],
      protocol: values["route-protocol"],
      type: values["route-type"],
      isAllOurs: mode === "run" || kubeVip.cleansTable,
    },
    pace: kubeVip.pace,
  };
}

function peerOf(
  entry: KubeVipRouting["peers"][number] | PeerEntry,
  { values }: Merged,
  localAs: number,
  { keepaliveSeconds }: KubeVipRouting,
): ConfiguredPeer {
  const { at, port = 179, "next-hop": nextHop } = entry;
  const place = [at.ip, at.link].filter(Boolean).join("%");
  const password = "password" in entry ? entry.password : undefined;
  return {
    name: port === 179 ? place : `${place} port ${port}`,
    at,
    port,
    localAs: entry["local-as"] ?? localAs,
    as: entry.as,
    routerId: values["bgp-router-id"],
    password,
    passwordFile: entry["password-file"] ?? (password === undefined ? values["bgp-password-file"] : undefined),
    multihop: entry.multihop,
    sourceAddress: entry.source,
    sourceLink: entry.link,
    families: entry.families ?? "both",
    nextHops: nextHop ? { [familyOf(nextHop)]: nextHop } : {},
    holdSeconds: entry["hold-time"] ?? values["bgp-hold-time"],
    keepaliveSeconds,
    retrySeconds: RETRY_SECONDS,
    restartSeconds: (entry["graceful-restart"] ?? values["bgp-graceful-restart"]) || undefined,
    bfd: (entry.bfd ?? values["bgp-bfd"]) || undefined,
  };
}

function refuseClashes(peers: readonly ConfiguredPeer[], vips: readonly Ip[], source: Source, report: Report): void {
  for (const [index, { name, at, sourceAddress, nextHops, routerId }] of peers.entries()) {
    const refuse = (message: string, fix: string): void => report.error(source, `the peer ${name} ${message}`, fix);
    if (peers.findIndex((other) => other.name === name) < index) refuse("is given twice", "Give it once.");
    const vip = [at.ip, sourceAddress, routerId, ...Object.values(nextHops)].find((ip) => ip && vips.includes(ip));
    if (vip)
      refuse(
        `has the VIP ${vip} as its address, source, next hop or router ID`,
        "Use the router's and the node's own addresses.",
      );
    if (sourceAddress && familyOf(sourceAddress) !== (at.ip ? familyOf(at.ip) : 6))
      refuse(`cannot be reached from ${sourceAddress}`, "Give a source address of the peer's family.");
  }
}

function refuseReserved(merged: Merged, report: Report): void {
  const { "route-table": table, "route-protocol": protocol } = merged.values;
  if (table === RESERVED.table)
    report.error(sourceOf(merged, "route-table"), "that is the kernel's table of local addresses", "Use another.");
  if (RESERVED.protocols.includes(protocol))
    report.error(
      sourceOf(merged, "route-protocol"),
      `${protocol} marks the kernel's and the administrator's routes, which buoy would take for its own`,
      "Use a number that nothing else uses, such as 248.",
    );
}

function warnOfIdle(merged: Merged, used: readonly unknown[], report: Report): void {
  const { origins, values } = merged;
  for (const [name] of SETTINGS) {
    const way = name.startsWith("bgp-") ? "bgp" : name.startsWith("route-") ? "table" : undefined;
    // MetalLB's peers take the router ID too.
    if (!way || !origins[name] || used.includes(way) || (name === "bgp-router-id" && wantsServices(merged))) continue;
    report.warn(sourceOf(merged, name), `it has no effect without --announce ${way}`, "Add that, or remove it.");
  }
  if (!values.vip || used[0] === "link" || used[1] === "link") return;
  for (const name of ["strict", "preference", "dead-after", "announce-every", "arp-proxy", "key-file"] as const)
    if (origins[name])
      report.warn(sourceOf(merged, name), "it has no effect on an address that every node routes", "Remove it.");
}
