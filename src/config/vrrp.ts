import { familyOf, type Ip } from "../base/address.ts";
import { balancesLocally, balancesVip } from "./balance.ts";
import { isGiven, type Merged, sourceOf } from "./merge.ts";
import type { Report } from "./report.ts";
import { waysOf } from "./routing.ts";
import { type Name, SETTINGS } from "./schema.ts";

/** The daemon reads a keepalived.conf itself, at its start and at each SIGHUP. */
export interface VrrpElection {
  readonly kind: "vrrp";
  readonly from: { readonly confFile: string; readonly confId: string | undefined } | VrrpFlags;
  readonly hasWitness: boolean;
  /** Where the user has set it. Otherwise it follows the interval. */
  readonly fenceSeconds: number | undefined;
}

export interface VrrpFlags {
  readonly id: number;
  readonly priority: number;
  /** Over IPv4. */
  readonly version: 2 | 3;
  readonly intervalMs: number;
  readonly preempt: boolean;
  readonly preemptDelayMs: number;
  readonly peers: readonly Ip[];
  readonly sources: readonly Ip[];
  readonly passwordFile: string | undefined;
  readonly hasVirtualMac: boolean;
  readonly checksum: "pseudo-header" | "plain";
}

const LONGEST_V3_MS = 40_950;
const IDLE: readonly Name[] = ["cluster-name", "preference", "dead-after", "key-file", "allow-unnumbered"];
const WITH_FILE: readonly Name[] = ["keepalived-conf", "keepalived-id", "vrrp-witness"];

const given = (merged: Merged): Name[] =>
  SETTINGS.flatMap(([name, { group }]) => (group === "VRRP" && isGiven(merged, name) ? name : []));

export function readsKeepalived(merged: Merged): boolean {
  return isGiven(merged, "keepalived-conf");
}

export function impliesVrrp(merged: Merged): boolean {
  return readsKeepalived(merged) || isGiven(merged, "vrrp-id");
}

function resolveFlags(merged: Merged, report: Report): VrrpFlags {
  const { values } = merged;
  const error = (name: Name, message: string, fix: string): void => report.error(sourceOf(merged, name), message, fix);
  const { "vrrp-interval": intervalMs, "vrrp-peer": peers = [], "vrrp-source": sources = [], vip: vips = [] } = values;
  const families = vips.map(familyOf);
  const version = (values["vrrp-version"] ?? (intervalMs % 1000 === 0 && families.includes(4) ? 2 : 3)) === 2 ? 2 : 3;
  if (!isGiven(merged, "vrrp-id"))
    error("election", "VRRP needs the group's VRID", "Add --vrrp-id, or --keepalived-conf.");
  if (version === 2 && vips.length > 0 && !families.includes(4))
    error("vrrp-version", "version 2 cannot carry IPv6", "Remove it.");
  if (version === 2 && intervalMs % 1000 !== 0)
    error("vrrp-interval", "version 2 counts whole seconds", "Use --vrrp-version 3.");
  if ((version === 3 || families.includes(6)) && (intervalMs % 10 !== 0 || intervalMs > LONGEST_V3_MS))
    error("vrrp-interval", "version 3 counts steps of 10 ms, up to 40.95 s", "Give such a time.");
  if (version === 3 && values["vrrp-password-file"])
    error("vrrp-password-file", "version 3 has no password", "Remove it, or use version 2 and whole seconds.");
  for (const [name, list] of [
    ["vrrp-peer", peers],
    ["vrrp-source", sources],
  ] as const) {
    const odd = list.find((ip) => vips.includes(ip) || (vips.length > 0 && !families.includes(familyOf(ip))));
    if (odd) error(name, `${odd} is the VIP, or of another family`, "Give the members' own addresses.");
  }
  const bare = peers.length > 0 ? families.find((family) => !peers.some((ip) => familyOf(ip) === family)) : undefined;
  if (bare) error("vrrp-peer", `it has no IPv${bare} peer, and each family has its own adverts`, "Add those too.");
  if (new Set(sources.map(familyOf)).size < sources.length)
    error("vrrp-source", "it has two of one family", "Give one.");
  if (isGiven(merged, "keepalived-id"))
    report.warn(sourceOf(merged, "keepalived-id"), "it has no effect without --keepalived-conf", "Remove it.");
  return {
    id: values["vrrp-id"] ?? 0,
    priority: values["vrrp-priority"],
    version,
    intervalMs,
    preempt: values["vrrp-preempt"],
    preemptDelayMs: values["vrrp-preempt-delay"],
    peers,
    sources,
    passwordFile: values["vrrp-password-file"],
    hasVirtualMac: values["vrrp-virtual-mac"],
    checksum: values["vrrp-checksum"],
  };
}

/** Undefined under another election. */
export function resolveVrrp(merged: Merged, election: string, report: Report): VrrpElection | undefined {
  const { values, origins } = merged;
  const say = (level: "error" | "warn", names: readonly Name[], message: string, fix: string): void => {
    for (const name of names) if (origins[name]) report[level](sourceOf(merged, name), message, fix);
  };
  if (election !== "vrrp") {
    const [level, fix] = [impliesVrrp(merged) ? "error" : "warn", "Use --election vrrp, or remove it."] as const;
    if (!merged.refused.has("election"))
      say(level, given(merged), `it has no effect under the ${election} election`, fix);
    return undefined;
  }
  const theirs = SETTINGS.flatMap(([name, setting]) => (setting.election ? name : []));
  say("warn", [...IDLE, ...theirs], "it has no effect under the vrrp election", "Remove it.");
  say("error", ["strict"], "VRRP has no Lease", "Remove it.");
  if (waysOf(merged).vip !== "link")
    say("error", ["announce", "bgp-peer"], "VRRP moves an address on the link", "Remove one of the two.");
  if (values.servers && !balancesVip(merged) && !balancesLocally(merged))
    say("error", ["servers"], "a mesh has no election", "Remove one of the two.");
  const common = {
    kind: "vrrp",
    hasWitness: values["vrrp-witness"],
    fenceSeconds: origins["renew-deadline"] && values["renew-deadline"],
  } as const;
  if (!readsKeepalived(merged)) return { ...common, from: resolveFlags(merged, report) };
  const repeated = [
    "vip",
    "interface",
    "announce-every",
    ...given(merged).filter((name) => !WITH_FILE.includes(name)),
  ] as const;
  say("error", repeated, "with --keepalived-conf, the file says this", "Remove it.");
  return { ...common, from: { confFile: values["keepalived-conf"] ?? "", confId: values["keepalived-id"] } };
}
