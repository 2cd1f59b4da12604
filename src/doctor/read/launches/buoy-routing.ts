// How a buoy announces, and the BGP sessions that its settings open.
import { parseIp } from "../../../base/address.ts";
import { way } from "../../../config/schema-routing.ts";
import type { ConfiguredPeer, RoutingSettings, ServiceSettings } from "../../../config/settings.ts";
import { peers as peerList } from "../../../config/values/bgp.ts";
import type { Method } from "../../model/addresses.ts";
import type { BgpSession } from "../../model/bgp.ts";
import type { ServiceRouting } from "../../model/launches.ts";
import { convert, isStated, knob, type Setting, type Stated, spell } from "../../model/setting.ts";
import type { Notes } from "../notes.ts";
import { intendedSettings, STAND_IN_AS } from "./buoy-inputs.ts";
import type { BuoySettings } from "./buoy-settings.ts";
import { type WrittenPeer, writtenPeers } from "./kube-vip/bgp.ts";
import { methodsOf } from "./kube-vip/modes.ts";

export interface Ways {
  /** Empty where it cannot be told. */
  readonly vip: readonly Stated<Method>[];
  readonly services: readonly Stated<Method>[];
}

/** Undefined if the setting is not given. */
function wayIn(settings: BuoySettings, name: "announce" | "service-announce"): Stated<Method>[] | undefined {
  const [written] = settings.all(name).slice(-1);
  if (!written) return undefined;
  const parsed = way.parse(written.value?.trim() ?? "");
  return parsed.ok ? [{ ...written, value: parsed.value === "link" ? "arp" : parsed.value }] : [];
}

function balances(settings: BuoySettings): boolean {
  const hasPorts = settings.all("balance-port").length + settings.all("balance-local").length > 0;
  return hasPorts || settings.isOn("balance") || settings.inherited?.isOn("lb_enable") === true;
}

/** From what is written, since the daemon's reader gives up on a mode that lacks one of its settings. */
export function waysOf(settings: BuoySettings): Ways {
  const { start, inherited } = settings;
  const services = wayIn(settings, "service-announce");
  const ofVip = (): Stated<Method>[] => {
    const [[servers], [peer]] = [settings.all("servers"), settings.all("bgp-peer")];
    // When balancing they are the backends, and only the host shows whether the link is a tunnel.
    if (servers) return balances(settings) ? [] : [{ ...servers, value: "mesh" }];
    const own = wayIn(settings, "announce");
    if (own) return own;
    const theirs = inherited ? methodsOf(inherited) : [];
    const routed = theirs.filter(({ value }) => value === "bgp" || value === "table");
    if (routed.length > 0) return routed.slice(0, 1);
    if (peer && services?.[0]?.value !== "bgp") return [{ ...peer, value: "bgp" }];
    if (theirs.length > 0) return theirs;
    // A hidden setting could make it any.
    return start.isPartial && !start.file ? [] : [{ ...settings.one("interface", "vip_interface"), value: "arp" }];
  };
  const vip = ofVip();
  return { vip, services: services ?? vip };
}

export function routingOf(settings: BuoySettings): RoutingSettings | undefined {
  // The peers are worth checking although the AS is hidden or missing.
  const lacksAs = !settings.inherited && settings.one("bgp-as").value === undefined;
  return intendedSettings(settings.start, lacksAs ? STAND_IN_AS : {})?.routing;
}

/** A file of settings is taken to hold all that concerns BGP. */
function isHidden(settings: BuoySettings, setting: Setting<unknown>): boolean {
  return setting.unknown === true && !(setting.isDefault && settings.start.file);
}

export function serviceRoutingOf(
  settings: BuoySettings,
  { scope }: ServiceSettings,
  { ways, routing, hasVip }: { ways: Ways; routing: RoutingSettings | undefined; hasVip: boolean },
): ServiceRouting {
  const [method] = ways.services;
  const length = (family: 4 | 6, name: "bgp-aggregate" | "bgp-aggregate-v6"): Setting<number> =>
    convert(settings.one(name), () => routing?.lengths[family]);
  return {
    method,
    readsPeers: method?.value === "bgp" || (method?.value === "arp" && scope.takesClassless),
    mayHavePeers:
      settings.start.isPartial ||
      settings.all("bgp-peer").length > 0 ||
      ["bgp_peers", "bgp_peeraddress", "annotation"].some((name) => settings.inherited?.written(name)),
    hasVip,
    routesAnyAddress: scope.routesAnyAddress,
    aggregation: { 4: length(4, "bgp-aggregate"), 6: length(6, "bgp-aggregate-v6") },
  };
}

/** Where each peer is written, by its address or link. */
function placesOf(settings: BuoySettings): Map<string | undefined, WrittenPeer> {
  const entries = settings.all("bgp-peer");
  if (entries.length === 0 && settings.inherited)
    return new Map(writtenPeers(settings.inherited).map((each) => [parseIp(each.peerAddress.value ?? ""), each]));
  return new Map(
    entries.flatMap((entry) => {
      const parsed = peerList.parse(entry.value ?? "");
      const { at } = entry;
      const part = (form: string) => ({ at, knob: knob(entry.knob.name, `${form} in ${entry.knob.name}`) });
      const written = {
        at,
        peerAddress: { ...part("the peer's address to {}"), value: undefined },
        peerAs: { ...part("as={}"), value: undefined },
        multihop: { ...part("multihop={}"), value: undefined },
      };
      return (parsed.ok ? parsed.value : []).map((peer) => [peer.at.ip, written] as const);
    }),
  );
}

function sessionOf(peer: ConfiguredPeer, written: WrittenPeer, settings: BuoySettings): Omit<BgpSession, "routerId"> {
  const resolved = <T>(setting: Setting<unknown>, value: T | undefined): Setting<T> =>
    isHidden(settings, setting) ? { ...setting, value: undefined } : { ...setting, value, unknown: false };
  /** One peer's own option overrides the setting for all. */
  const feature = (name: "bgp-bfd" | "bgp-graceful-restart", isOn: boolean): Setting<boolean> => {
    const general = settings.one(name);
    const setting = general.isDefault ? { ...general, at: written.at } : general;
    return isOn ? { ...setting, value: true, unknown: false } : resolved(setting, false);
  };
  const [localAs, bfd] = [settings.one("bgp-as", "bgp_as"), feature("bgp-bfd", peer.bfd !== undefined)];
  const isOwn = settings.all("bgp-peer").length > 0;
  const source = isOwn ? { ...written.peerAddress, knob: knob(`source= in ${written.peerAs.knob.name}`) } : undefined;
  const peerAs = typeof peer.as === "number" ? peer.as : peer.as === "internal" ? peer.localAs : undefined;
  const isAsKnown = isStated(localAs) || (settings.inherited !== undefined && !localAs.unknown);
  const enabled = isOwn ? undefined : settings.inherited?.boolean("bgp_enable");
  return {
    program: "buoy",
    at: written.at,
    nodes: settings.start.launch.nodes,
    localAs: { ...localAs, value: isAsKnown ? String(peer.localAs) : undefined, unknown: !isAsKnown },
    peerAddress: { ...written.peerAddress, value: peer.at.ip, unknown: peer.at.ip === undefined },
    peerAs: { ...written.peerAs, value: peerAs?.toString(), unknown: peerAs === undefined },
    isExternal: peer.as === "external" || undefined,
    multihop: { ...written.multihop, value: peer.multihop ?? false, unknown: false },
    sourceAddress: { ...(source ?? settings.inherited?.text("bgp_sourceip") ?? localAs), value: peer.sourceAddress },
    holdSeconds: resolved(settings.one("bgp-hold-time", "bgp_hold_time"), peer.holdSeconds),
    // The same address on two links is two peers.
    vrf: peer.at.link ?? (isOwn ? peer.sourceLink : undefined),
    port: peer.port,
    carriesBothFamilies: peer.families === "both",
    bothFamiliesFix: isOwn ? "remove families=own" : "set mpbgp_nexthop",
    bfd: { ...bfd, knob: knob(bfd.knob.name, spell(bfd, "3x300ms")) },
    gracefulRestart: feature("bgp-graceful-restart", peer.restartSeconds !== undefined),
    offFix: enabled ? `Set ${spell(enabled, false)}.` : "Without its BGP settings, buoy announces on the link.",
  };
}

export function noteSessions(
  settings: BuoySettings,
  routing: RoutingSettings | undefined,
  serves: NonNullable<BgpSession["daemon"]>["serves"],
  notes: Notes,
): void {
  const { launch } = settings.start;
  if (routing?.annotated) {
    notes.skip(launch.at, "The BGP peers come from the Nodes' annotations.");
    return;
  }
  for (const each of [...settings.all("bgp-peer"), settings.inherited?.written("bgp_peers")])
    if (each?.unknown) notes.skip(each.at, "The BGP peers are given somewhere that doctor cannot see.");
  const places = placesOf(settings);
  const id = settings.one("bgp-router-id", "bgp_routerid");
  const routerId = { ...id, value: routing?.routerId, unknown: routing?.routerId === undefined };
  const daemon = { at: launch.at, serves };
  for (const peer of routing?.peers ?? []) {
    const written = places.get(peer.at.ip);
    if (written) notes.add("bgpSessions", { ...sessionOf(peer, written, settings), routerId, daemon });
  }
}

/** An entry that is refused may be in kube-vip's form, which has a password in it. */
export function notePeerSecrets(settings: BuoySettings, notes: Notes): void {
  for (const { value } of settings.all("bgp-peer"))
    if (value && !peerList.parse(value).ok) for (const part of [value, ...value.split(/\s*\n\s*/)]) notes.secret(part);
}
