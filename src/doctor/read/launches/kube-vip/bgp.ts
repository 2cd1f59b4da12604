import { type BgpPeer, parseBgpPeers } from "../../../../config/kube-vip/bgp-peers.ts";
import type { BgpSession } from "../../../model/bgp.ts";
import { convert, isStated, isUnset, type Setting, type Stated, spell } from "../../../model/setting.ts";
import type { Notes } from "../../notes.ts";
import type { KubeVipSettings } from "./settings.ts";

export type WrittenPeer = Pick<BgpSession, "at" | "peerAddress" | "peerAs" | "multihop">;

/** By the look of the name, since a misspelt setting is the likeliest to be shown. */
export function noteSecrets({ launch: { env, args } }: Pick<KubeVipSettings, "launch">, notes: Notes): void {
  const note = (name: string, value = ""): void => {
    if (/pass|token|secret|metalKey/i.test(name) && !/password.file$/i.test(name)) notes.secret(value);
    if (!/peers/i.test(name)) return;
    const peers = parseBgpPeers(value);
    if (peers.ok) for (const { password } of peers.value) notes.secret(password);
    else for (const part of value.split(/\s+/)) notes.secret(part);
  };
  for (const [name, { value }] of env) note(name, value);
  for (const [index, { value = "" }] of args.entries()) {
    const [, name, attached] = /^(-[^=\s]+)(?:[=\s](.*))?$/s.exec(value) ?? [];
    if (name) note(name, attached ?? args[index + 1]?.value);
  }
}

function formFault(list: string, peers: readonly BgpPeer[], settings: KubeVipSettings): [string, string] | undefined {
  if (/,\s|\s,/.test(list)) return ["has a space beside a comma, which kube-vip does not trim", "Remove the spaces."];
  if (settings.isFrom([1, 2, 2]) && peers.some(({ multiProtocol }) => multiProtocol?.isAfterSlash))
    return ["has options after a slash, which kube-vip refuses since v1.2.2", "Put two colons in place of the slash."];
  if (settings.isBefore([1, 2, 0]) && peers.some(({ host }) => host.kind === "unnumbered"))
    return ["has an unnumbered peer, which kube-vip takes only since v1.2.0", "Run v1.2.0 or later."];
  if (settings.isBefore([0, 5, 8]) && list.split(",").some((item) => item !== "" && item.split(":").length !== 4))
    return ["needs exactly four fields for each peer up to v0.5.7", "Write each peer as ADDRESS:AS::false."];
  return undefined;
}

function listedPeers(list: Stated<string>, settings: KubeVipSettings, notes: Notes | undefined): WrittenPeer[] {
  const { at, knob } = list;
  const parsed = parseBgpPeers(list.value);
  if (!parsed.ok) {
    notes?.flaw("setting-invalid", "error", at, `In ${knob.name}, ${parsed.message}, so BGP cannot start.`, parsed.fix);
    return [];
  }
  const [fault, fix] = formFault(list.value, parsed.value, settings) ?? [];
  if (fault && fix) notes?.flaw("setting-invalid", "error", at, `${knob.name} ${fault}.`, fix);
  if (parsed.value.some(({ port }) => port !== 179)) {
    const message = `${knob.name} gives a peer a port, but kube-vip always dials 179.`;
    notes?.flaw("setting-ignored", "warning", at, message, "Have the peer listen on 179.");
  }
  return parsed.value.map(({ host, as, multihop }) => {
    const isNumbered = host.kind === "address";
    const part = (form: string): Omit<Setting<string>, "value"> => ({
      ...list,
      knob: { name: knob.name, form: `${form} in ${knob.name}` },
    });
    const name = isNumbered ? host.ip : host.link;
    return {
      at,
      peerAddress: {
        ...part("the peer's address to {}"),
        value: isNumbered ? host.ip : undefined,
        unknown: !isNumbered,
      },
      peerAs: {
        ...part(`the AS of ${name} to {}`),
        value: isNumbered || as ? String(as) : undefined,
        unknown: !isNumbered && !as,
      },
      multihop: { ...part(`the fourth field of ${name} to {}`), value: multihop },
    };
  });
}

function judgeBgp(settings: KubeVipSettings, notes: Notes): void {
  const [list, single] = [settings.text("bgp_peers"), settings.text("bgp_peeraddress")];
  if (isUnset(list) && isUnset(single) && !settings.flag("bgppeers") && !settings.flag("peerAddress")) {
    const fix = `Set ${spell(single, "THE_ROUTER")} and ${spell(settings.text("bgp_peeras"), "ITS_AS")}.`;
    notes.flaw(
      "setting-invalid",
      "error",
      settings.boolean("bgp_enable").at,
      "BGP is on but has no peer, so kube-vip exits.",
      fix,
    );
  }
  const [link, address] = [settings.text("bgp_sourceif"), settings.text("bgp_sourceip")];
  if (isStated(link) && settings.written("bgp_sourceip")) {
    const message = `${link.knob.name} and ${address.knob.name} are both set, so kube-vip exits.`;
    notes.flaw("settings-contradict", "error", link.at, message, "Keep one of the two.");
  }
  if (!isStated(list) || !isUnset(single)) return;
  const peers = parseBgpPeers(list.value);
  const lacking = (has: (peer: BgpPeer) => unknown): boolean => peers.ok && !peers.value.some(has);
  const unused = [
    lacking(({ password }) => password) && settings.written("bgp_peerpass"),
    lacking(({ multihop }) => multihop) && settings.isOn("bgp_multihop") && settings.written("bgp_multihop"),
  ];
  for (const each of unused) {
    if (!each || each.isDefault) continue;
    const message = `${each.knob.name} applies only to the peer in ${single.knob.name}, not to those in ${list.knob.name}.`;
    notes.flaw("setting-ignored", "warning", each.at, message, "Write each peer as ADDRESS:AS:PASSWORD:MULTIHOP.");
  }
}

const asNumberIn = (settings: KubeVipSettings, variable: string): Setting<string> =>
  convert(settings.integer(variable, 65000), String);

/** With `notes`, it also judges the list as kube-vip would. */
export function writtenPeers(settings: KubeVipSettings, notes?: Notes): WrittenPeer[] {
  const [list, peerAddress] = [settings.text("bgp_peers"), settings.text("bgp_peeraddress")];
  const peers = isStated(list) ? listedPeers(list, settings, notes) : [];
  if (!settings.written("bgp_peeraddress")) return peers;
  const [peerAs, multihop] = [asNumberIn(settings, "bgp_peeras"), settings.boolean("bgp_multihop")];
  return [...peers, { at: peerAddress.at, peerAddress, peerAs, multihop }];
}

export function noteBgp(settings: KubeVipSettings, notes: Notes): void {
  const enabled = settings.boolean("bgp_enable");
  if (settings.written("annotation") || settings.isOn("vip_packet") || settings.written("provider_config")) {
    notes.skip(enabled.at, "The BGP peers come from the Nodes' annotations or from the provider.");
    return;
  }
  judgeBgp(settings, notes);
  const list = settings.text("bgp_peers");
  if (list.unknown && !list.isDefault) notes.skip(list.at, "The BGP peers are given somewhere that doctor cannot see.");
  const peers = writtenPeers(settings, notes);

  const routerId = settings.text("bgp_routerid");
  // Releases differ on which of the two wins.
  const isDerived = settings.written("bgp_routerinterface") && (isUnset(routerId) || !settings.isFrom([1, 2, 0]));
  for (const peer of peers)
    notes.add("bgpSessions", {
      ...peer,
      program: "kube-vip",
      bothFamiliesFix: "set mpbgp_nexthop",
      nodes: settings.launch.nodes,
      localAs: asNumberIn(settings, "bgp_as"),
      routerId: isDerived ? { ...routerId, value: undefined, unknown: true } : routerId,
      sourceAddress: settings.text("bgp_sourceip"),
      holdSeconds: settings.integer("bgp_hold_time", 30),
      keepaliveSeconds: settings.integer("bgp_keepalive_interval", 10),
      offFix: `Set ${spell(enabled, false)}.`,
    });
}
