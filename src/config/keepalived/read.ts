// From a keepalived.conf to what the daemon runs.
import type { Ip } from "../../base/address.ts";
import { addressesOf, type Group, type Instance, type Tracker } from "../../plan/vrrp/config.ts";
import { quote, type Report, type Source } from "../report.ts";
import { linkName } from "./addresses.ts";
import { type Inherited, multicastGroup, readInherited, readInstance } from "./instance.ts";
import { TOP } from "./keywords.ts";
import { type Reading, Scope, secondsUpTo } from "./scope.ts";
import {
  type Account,
  accountOf,
  type Definition,
  type Notifiers,
  readDefinitions,
  readNotifiers,
  readTrackers,
  type Script,
} from "./scripts.ts";
import { type ConfInputs, Sources } from "./sources.ts";

export const MOST = { instances: 255, addresses: 1024, scripts: 255 } as const;

export interface VrrpConfig {
  readonly groups: readonly Group[];
  /** Only those that something tracks. */
  readonly scripts: readonly Script[];
  /** By `INSTANCE name` or `GROUP name`. */
  readonly notifiers: ReadonlyMap<string, Notifiers>;
  readonly scriptAccount: (Account & { readonly at: Source }) | undefined;
  readonly hasScriptSecurity: boolean;
  readonly startupDelayMs: number;
  /** A link that is missing is a fault of its instances, and no error. */
  readonly awaitsLinks: boolean;
  /** Where each instance is written. */
  readonly places: ReadonlyMap<string, Source>;
}

interface Entry {
  readonly scope: Scope;
  instance: Instance;
}

/** Two instances that share a place on the wire, an address or a macvlan would undo each other's work. */
function refuseClashes(entries: readonly Entry[]): void {
  const taken = new Map<string, string>();
  for (const { scope, instance } of entries) {
    const { name, link, family, id, virtualLink, source, peers } = instance;
    const ips = addressesOf(instance).map(({ ip, link: on = link }) =>
      ip.startsWith("fe80:") ? `${ip} on ${on}` : ip,
    );
    const claims = [`the name ${quote(name)}`, ...(id > 0 ? [`IPv${family} VRID ${id} on ${link}`] : []), ...ips];
    for (const claim of [...claims, ...(virtualLink ? [`the link ${virtualLink.name}`] : [])]) {
      const other = taken.get(claim);
      if (other !== undefined) scope.error(undefined, `${claim} is also in ${quote(other)}`, "Use it once.");
      taken.set(claim, name);
    }
    const isVirtual = (ip: Ip | undefined): boolean => addressesOf(instance).some((each) => each.ip === ip);
    const own = [source, ...peers.map(({ ip }) => ip)].find(isVirtual);
    if (own)
      scope.error(undefined, `${own} is both a virtual address and a member's own`, "Choose a VIP that no host has.");
  }
}

function nameVirtualLinks(entries: readonly Entry[], prefix: string): void {
  const names = new Set(entries.map(({ instance }) => instance.virtualLink?.name));
  for (const entry of entries) {
    const { virtualLink, id } = entry.instance;
    if (virtualLink?.name !== "") continue;
    let name = `${prefix}.${id}`;
    for (let count = 1; names.has(name); count++) name = `${prefix}${count}.${id}`;
    names.add(name);
    entry.scope.reading.report.take(entry.scope.at(), linkName(name));
    entry.instance = { ...entry.instance, virtualLink: { ...virtualLink, name } };
  }
}

/** Weights would pull a group apart, so keepalived drops a weighted script, and takes a link's weight for 0. */
function withoutWeights({ scope, instance }: Entry): Tracker[] {
  if (instance.trackers.some(({ weight }) => weight !== 0)) {
    const message = "in a sync group its weighted scripts are ignored, and its links have weight 0, as in keepalived";
    scope.warn(undefined, message, "Add sync_group_tracking_weight to the group, or remove the weights.");
  }
  return instance.trackers.flatMap((each) =>
    each.kind === "script" && each.weight !== 0 ? [] : { ...each, weight: 0 },
  );
}

function readGroups(
  top: Scope,
  entries: readonly Entry[],
  scripts: ReadonlyMap<string, Definition>,
  notifiers: Map<string, Notifiers>,
): Group[] {
  const free = new Map(entries.map((entry) => [entry.instance.name, entry]));
  const groups = top.blocks("vrrp_sync_group").map((scope): Group => {
    const { name } = scope;
    const members = scope.items("group").flatMap((item) =>
      [item.keyword, ...item.values].flatMap((member) => {
        const entry = free.get(member);
        free.delete(member);
        return (
          entry ??
          scope.error(item, `${quote(member)} is no instance, or is in a group already`, "Correct the list.") ??
          []
        );
      }),
    );
    const weighs = [
      scope.flag("sync_group_tracking_weight"),
      scope.flag("global_tracking"),
      members.length < 2,
    ].includes(true);
    const shared = readTrackers(scope, scripts);
    if (notifiers.has(`GROUP ${name}`))
      scope.error(undefined, `a group above is named ${quote(name)} too`, "Rename one.");
    notifiers.set(`GROUP ${name}`, readNotifiers(scope));
    if (members.length === 0) scope.warn(undefined, "it has no instance", "Remove it.");
    scope.finish();
    const instances = members.map((entry) => {
      const own = weighs ? entry.instance.trackers : withoutWeights(entry);
      const more = shared.filter(({ kind, name }) => !own.some((each) => each.kind === kind && each.name === name));
      return { ...entry.instance, trackers: [...own, ...more] };
    });
    return { name, instances };
  });
  const single = Array.from(free.values(), ({ instance }) => ({ name: undefined, instances: [instance] }));
  return [...groups.filter(({ instances }) => instances.length > 0), ...single];
}

/** Undefined if `report` has an error. It never throws on bad input. */
export function readKeepalived(
  inputs: ConfInputs,
  report: Report,
  onUnsupported?: Reading["onUnsupported"],
): VrrpConfig | undefined {
  const sources = new Sources(inputs, report);
  if (report.failed) return undefined;
  const order = new Map(sources.statements.map((statement, at) => [statement, at]));
  const isAbove: Reading["isAbove"] = (one, other) => (order.get(one) ?? 0) < (order.get(other) ?? 0);
  const reading = { report, at: sources.at.bind(sources), isAbove, onUnsupported };
  const whole: Source = { kind: "file", path: inputs.path };
  const top = new Scope({ keyword: TOP, values: [], line: 1, block: sources.statements }, reading);
  const defs = new Scope({ keyword: "global_defs", values: [], line: 1, block: top.items("global_defs") }, reading);
  const groups = {
    4: defs.value("vrrp_mcast_group4", multicastGroup(4)),
    6: defs.value("vrrp_mcast_group6", multicastGroup(6)),
  };
  const globals: Inherited = { ...readInherited(defs, "vrrp_"), groups };
  const scripts = readDefinitions(top);
  const notifiers = new Map<string, Notifiers>();
  const scopes = top.blocks("vrrp_instance");
  const entries = scopes.slice(0, MOST.instances).map((scope): Entry => {
    if (scope.name === "") scope.error(undefined, "it has no name", "Write vrrp_instance NAME {.");
    const instance = readInstance(scope, globals, scripts);
    notifiers.set(`INSTANCE ${scope.name}`, readNotifiers(scope));
    scope.finish();
    return { scope, instance };
  });
  nameVirtualLinks(entries, defs.value("vmac_prefix", linkName) ?? "vrrp");
  refuseClashes(entries);
  const grouped = readGroups(top, entries, scripts, notifiers);
  const trackers = grouped.flatMap(({ instances }) => instances.flatMap((each) => each.trackers));
  const tracked = new Set(trackers.flatMap(({ kind, name }) => (kind === "script" ? name : [])));
  for (const { name, command } of scripts.values())
    if (!tracked.has(name))
      report.warn(command.at, "nothing tracks it, so it is never run", "Add it to a track_script.");
  const user = defs.last("script_user", 2);
  const account = accountOf(user?.values);
  const config: VrrpConfig = {
    groups: grouped,
    scripts: [...scripts.values()].filter(({ name }) => tracked.has(name)),
    notifiers,
    scriptAccount: account && { ...account, at: defs.at(user) },
    hasScriptSecurity: defs.flag("enable_script_security") ?? false,
    startupDelayMs: defs.value("vrrp_startup_delay", secondsUpTo(3600)) ?? 0,
    awaitsLinks: defs.last("dynamic_interfaces") !== undefined,
    places: new Map(entries.map(({ scope }) => [scope.name, scope.at()])),
  };
  defs.finish();
  top.finish();
  const addresses = entries.flatMap(({ instance }) => addressesOf(instance)).length;
  if (scopes.length > MOST.instances || addresses > MOST.addresses || tracked.size > MOST.scripts) {
    const limits = `${MOST.instances} instances, ${MOST.addresses} addresses or ${MOST.scripts} scripts`;
    report.error(whole, `it has over ${limits}`, "Split it among hosts.");
  }
  if (scopes.length === 0 && !report.failed) report.error(whole, "it has no vrrp_instance", "Check the path.");
  return report.failed ? undefined : config;
}
