// One vrrp_instance, with what it inherits from global_defs.
import { type Family, familyOf, type Ip, parseIp, rangeOf } from "../../base/address.ts";
import { type Cadence, fenceFor, type Instance, OWNER, USUAL_CADENCE } from "../../plan/vrrp/config.ts";
import { PASSWORD_BYTES, VRRP_GROUP, wirePassword } from "../../proto/vrrp.ts";
import { accept, type Parsed, quote, refuse } from "../report.ts";
import { address, linkName, readAddresses, readPeers } from "./addresses.ts";
import { number, Scope, secondsUpTo } from "./scope.ts";
import { type Definition, readTrackers } from "./scripts.ts";

const MOST_ADVERTISED = 255;
const MOST_PEERS = 64;
const LONGEST_V3_MS = 40_950;

/** What an instance may say for itself, and global_defs for all with `vrrp_` in front. */
export type Inherited = Partial<Cadence> & {
  readonly version?: number;
  readonly downAdverts?: number;
  readonly checksPeers?: boolean;
  readonly sparesLower?: boolean;
  readonly answersHigher?: boolean;
  readonly isPlainChecksum?: boolean;
  readonly isStrict?: boolean;
  readonly groups?: Partial<Record<Family, Ip>>;
};

export function multicastGroup(family: Family): (text: string) => Parsed<Ip> {
  return (text) => {
    const ip = parseIp(text);
    if (ip && familyOf(ip) === family && rangeOf(ip) === "multicast") return accept(ip);
    return refuse(`${quote(text)} is not an IPv${family} multicast group`, `Give one such as ${VRRP_GROUP[family]}.`);
  };
}

export function readInherited(scope: Scope, prefix: "" | "vrrp_"): Inherited {
  const [count, time] = [number(0, 100), secondsUpTo(86_400)];
  const strictness = prefix ? "vrrp_strict" : "strict_mode";
  const read: Inherited = {
    version: scope.value(`${prefix}version`, number(2, 3)),
    downAdverts: scope.value(`${prefix}down_timer_adverts`, number(1, 100)),
    checksPeers: scope.flag(`${prefix}check_unicast_src`),
    sparesLower: scope.flag(`${prefix}lower_prio_no_advert`),
    answersHigher: scope.flag(`${prefix}higher_prio_send_advert`),
    isPlainChecksum: scope.flag("v3_checksum_as_v2"),
    isStrict: scope.flag(strictness),
    repeat: scope.value(`${prefix}garp_master_repeat`, count),
    againMs: scope.value(`${prefix}garp_master_delay`, time),
    refreshMs: scope.value(`${prefix}garp_master_refresh`, number(0, 86_400)),
    refreshRepeat: scope.value(`${prefix}garp_master_refresh_repeat`, count),
    lowerRepeat: scope.value(`${prefix}garp_lower_prio_repeat`, count),
    lowerAgainMs: scope.value(`${prefix}garp_lower_prio_delay`, time),
  };
  // A master whose list differs from ours is always heard.
  scope.flag(`${prefix}skip_check_adv_addr`);
  if (read.isStrict) {
    const message =
      "it switches the password and preempt_delay off, but buoy adds no rule that drops the VIP's traffic";
    scope.warn(scope.all(strictness).at(-1), message, "Remove it from every member at once, or leave it.");
  }
  const scaled = { ...read, refreshMs: read.refreshMs && read.refreshMs * 1000 };
  return Object.fromEntries(Object.entries(scaled).filter(([, value]) => value !== undefined));
}

function cadenceOf(given: Inherited): Cadence {
  const { repeat, againMs, refreshMs, refreshRepeat } = { ...USUAL_CADENCE, ...given };
  const [lowerRepeat, lowerAgainMs] = [given.lowerRepeat ?? repeat, given.lowerAgainMs ?? againMs];
  return { repeat, againMs, refreshMs, refreshRepeat, lowerRepeat, lowerAgainMs };
}

function readPassword(instance: Scope, version: number, isStrict: boolean): string {
  const [first] = instance.all("authentication");
  if (!first) return "";
  const scope = new Scope({ ...first, block: instance.items("authentication") }, instance.reading);
  const [type, statement] = [scope.last("auth_type"), scope.last("auth_pass")];
  const text = Buffer.from(statement?.values[0] ?? "");
  const none = (why: string): string => scope.warn(undefined, `${why}, so none is sent`, "Remove the block.") ?? "";
  scope.finish();
  if (version === 3) return none("version 3 has no password");
  if (isStrict) return none("strict mode allows no password");
  if (type?.values[0] === "AH") return scope.refuse(type, "AH") ?? "";
  if (type && type.values[0] !== "PASS") return scope.error(type, "it is not PASS", "Write auth_type PASS.") ?? "";
  if (!type || text.length === 0) return none("a password needs both auth_type and auth_pass");
  if (text.includes("${_")) scope.error(statement, "it uses a built-in variable that buoy lacks", "Write its value.");
  if (text.length > PASSWORD_BYTES) scope.warn(statement, "only its first 8 bytes are sent", "Cut it to those.");
  return wirePassword(text);
}

function readInterval(scope: Scope, version: number): number {
  const unit = version === 2 ? 1000 : 10;
  const given = scope.value("advert_int", secondsUpTo(version === 2 ? 255 : LONGEST_V3_MS / 1000, 0.001)) ?? 1000;
  const ms = Math.max(1, Math.round(given / unit)) * unit;
  const fix = version === 2 ? "For fractions of a second, use version 3 on every member." : "Write that.";
  if (ms !== given) scope.warn(scope.all("advert_int").at(-1), `it is rounded to ${ms / 1000} s`, fix);
  return ms;
}

function readRanking(scope: Scope, isStrict: boolean): Pick<Instance, "priority" | "preempt" | "preemptDelayMs"> {
  const startsAsMaster = scope.value("state", (text) =>
    /^(MASTER|BACKUP)$/.test(text)
      ? accept(text === "MASTER")
      : refuse(`${quote(text)} is no state`, "Write MASTER or BACKUP."),
  );
  const priority = scope.value("priority", number(1, OWNER)) ?? (startsAsMaster ? OWNER : 100);
  const last = scope.all("preempt", "nopreempt").at(-1);
  const noPreempt = last?.keyword === "nopreempt" ? last : undefined;
  const delayMs = scope.value("preempt_delay", secondsUpTo(1000)) ?? 0;
  const ignored = (statement: typeof last, why: string): undefined =>
    statement && scope.warn(statement, `it has no effect with ${why}, as in keepalived`, "Remove one of the two.");
  const override = startsAsMaster ? "state MASTER" : priority === OWNER ? "priority 255" : undefined;
  if (override) ignored(noPreempt, override);
  const delayOverride = override ?? noPreempt?.keyword ?? (isStrict ? "strict mode" : undefined);
  if (delayOverride && delayMs > 0) ignored(scope.all("preempt_delay").at(-1), delayOverride);
  return { priority, preempt: !noPreempt || override !== undefined, preemptDelayMs: delayOverride ? 0 : delayMs };
}

/** An empty name is filled in once all instances are known. */
function readVirtualLink(scope: Scope): Instance["virtualLink"] {
  const statement = scope.last("use_vmac", Number.POSITIVE_INFINITY);
  const advertsFromBase = scope.flag("vmac_xmit_base") ?? false;
  if (!statement) return undefined;
  const [name, more] = statement.values;
  if (more !== undefined) scope.refuse(statement, "anything after the link's name");
  return { name: (name && scope.reading.report.take(scope.at(statement), linkName(name))) || "", advertsFromBase };
}

export function readInstance(scope: Scope, globals: Inherited, scripts: ReadonlyMap<string, Definition>): Instance {
  const needed = <T>(keyword: string, parse: (text: string) => Parsed<T>): T | undefined =>
    scope.all(keyword).length > 0
      ? scope.value(keyword, parse)
      : scope.error(undefined, `it has no ${keyword}`, "Add one.");
  const own = readInherited(scope, "");
  const inherited = { ...globals, ...own };
  const { downAdverts = 3, isStrict = false } = inherited;
  const listed = readAddresses(scope, "virtual_ipaddress");
  const peers = readPeers(scope);
  const [unicastSource, multicastSource] = ["unicast_src_ip", "mcast_src_ip"].map((each) => scope.value(each, address));
  const source = unicastSource ?? multicastSource;
  const first = listed[0]?.ip ?? source ?? peers[0]?.ip;
  const isNativeIpv6 = scope.flag("native_ipv6");
  const family = first ? familyOf(first) : isNativeIpv6 ? 6 : 4;
  const stranger = [...listed.map(({ ip }) => ip), ...peers.map(({ ip }) => ip), source].find(
    (ip) => ip && familyOf(ip) !== family,
  );
  if (stranger)
    scope.error(
      undefined,
      `it is IPv${family}, but ${stranger} is not`,
      "Use a second instance, or virtual_ipaddress_excluded.",
    );
  if (family === 6 && own.version === 2) scope.error(undefined, "version 2 cannot carry IPv6", "Write version 3.");
  if (peers.length > MOST_PEERS) scope.error(undefined, `it has over ${MOST_PEERS} peers`, "List fewer.");
  const version = family === 6 || inherited.version === 3 ? 3 : 2;
  const intervalMs = readInterval(scope, version);
  const excluded = [...listed.slice(MOST_ADVERTISED), ...readAddresses(scope, "virtual_ipaddress_excluded")];
  const isBare =
    scope.flag("no_virtual_ipaddress") || excluded.length > 0 || scope.items("virtual_ipaddress").length > 0;
  if (!isBare)
    scope.warn(undefined, "it has no virtual_ipaddress, so it only elects", "Add one, or no_virtual_ipaddress.");
  const old = scope.last("old_unicast_checksum");
  const isOld = old !== undefined && old.values[0] !== "never" && peers.length > 0;
  if (scope.flag("unicast_fault_no_peer") && peers.length === 0)
    scope.error(undefined, "it has no unicast_peer", "Add one.");
  const [ranking, trackers] = [readRanking(scope, isStrict), readTrackers(scope, scripts)];
  const weighted = trackers.find(({ weight }) => weight !== 0);
  if (weighted && ranking.priority === OWNER) {
    const message = `weights do not apply at priority 255, as in keepalived, so ${weighted.name} moves nothing`;
    scope.warn(scope.all("priority").at(-1), message, "Give a priority that the weight can take below the others'.");
  }
  // What buoy does in any case.
  for (const keyword of ["accept", "track_src_ip"]) scope.flag(keyword);
  return {
    name: scope.name,
    link: needed("interface", linkName) ?? "",
    id: needed("virtual_router_id", number(1, 255)) ?? 0,
    family,
    version,
    intervalMs,
    downAdverts,
    ...ranking,
    password: readPassword(scope, version, isStrict),
    checksum: inherited.isPlainChecksum ? "plain" : isOld ? "group" : "pseudo-header",
    addresses: listed.slice(0, MOST_ADVERTISED),
    excluded,
    source,
    group: scope.value("mcast_dst_ip", multicastGroup(family)) ?? globals.groups?.[family] ?? VRRP_GROUP[family],
    peers,
    checksPeers: inherited.checksPeers === true || peers.some(({ minTtl, maxTtl }) => minTtl > 0 || maxTtl < 255),
    unicastTtl: scope.value("unicast_ttl", number(1, 255)) ?? 255,
    virtualLink: readVirtualLink(scope),
    tracksOwnLink: !scope.flag("dont_track_primary"),
    trackers,
    cadence: cadenceOf(inherited),
    answersLower: !inherited.sparesLower,
    answersHigher: inherited.answersHigher ?? true,
    fenceSeconds: fenceFor(intervalMs, downAdverts),
  };
}
