// MetalLB's objects for BGP. Its webhook is gone with it, so nothing here can be taken to be valid.

import { familyOf, type Ip, parseIp, rangeOf } from "../../base/address.ts";
import { type Fields, fields, list, text } from "../../base/json.ts";
import { type Labels, matchesAny, type Selector } from "../../base/selector.ts";
import { parseGoSeconds } from "../../config/kube-vip/go.ts";
import { quote } from "../../config/report.ts";
import { MAX_COMMUNITIES, MAX_PASSWORD_BYTES, MAX_PEERS, parseCommunity } from "../../config/values/bgp.ts";
import type { BgpAdvert } from "../../plan/services/routed/types.ts";
import type { Problem } from "../../plan/services/types.ts";
import type { BfdProfile, BgpPeer, Community } from "../../proto/bgp/types.ts";
import { nameOf, readSelector, texts } from "./objects.ts";

/** An object's name and spec. Each kind refers to others, so all are read together. */
export interface Named {
  readonly name: string;
  readonly spec: Fields;
}

export interface BgpObjects {
  readonly peers: readonly Named[];
  readonly profiles: readonly Named[];
  /** The password in a Secret of that name, or why there is none. */
  secret(name: string): string | Pick<Problem, "message" | "fix">;
}

export interface PoolBgpAdvert extends BgpAdvert {
  readonly pools: readonly string[];
  readonly poolSelectors: readonly Selector[];
}

/** MetalLB's own, where it has one. FRR's restart time is 120 s. */
const DEFAULTS = { holdSeconds: 90, retrySeconds: 5, restartSeconds: 120, bfdMs: 300, multiplier: 3, echoMs: 50 };

class Flaw extends Error {
  readonly fix: string;

  constructor(message: string, fix: string) {
    super(message);
    this.fix = fix;
  }
}

export const readNamed = (raw: Fields): Named => ({ name: nameOf(raw), spec: fields(raw.spec) });

const selectors = (value: unknown): Selector[] => list(value).map(readSelector);

function flawIn(kind: string, name: string, error: unknown): Problem {
  if (!(error instanceof Flaw)) throw error;
  return { id: `bad-${kind.toLowerCase()}-${name}`, message: `the ${kind} ${name} ${error.message}`, fix: error.fix };
}

/** `String` throws for an object with a key named toString. */
const shown = (value: unknown): string => (typeof value === "object" ? "{...}" : String(value));

/** Absent and 0 are the same to Go. */
function whole(spec: Fields, key: string, min: number, max: number): number | undefined {
  const value = spec[key] ?? 0;
  if (value === 0) return undefined;
  if (typeof value === "number" && Number.isInteger(value) && value >= min && value <= max) return value;
  throw new Flaw(`has the ${key} ${quote(shown(value))}`, `Give a whole number from ${min} to ${max}.`);
}

function seconds(spec: Fields, key: string, min: number): number | undefined {
  if (spec[key] === undefined || spec[key] === null) return undefined;
  const value = parseGoSeconds(shown(spec[key]));
  if (value !== undefined && (value === 0 || (value >= min && value <= 65535))) return Math.round(value);
  throw new Flaw(`has the ${key} ${quote(shown(spec[key]))}`, `Give a time from ${min}s to 65535s, such as 90s.`);
}

function address(spec: Fields, key: string): Ip | undefined {
  const written = text(spec[key]);
  const ip = written === undefined ? undefined : parseIp(written.trim());
  if (written !== undefined && !ip) throw new Flaw(`has the ${key} ${quote(written)}`, "Give an IP address.");
  return ip;
}

function profileOf(name: string, profiles: readonly Named[]): BfdProfile {
  const spec = profiles.find((each) => each.name === name)?.spec;
  if (!spec)
    throw new Flaw(
      `names the BFDProfile ${name}, which buoy does not find`,
      "Create it, and let buoy list bfdprofiles.",
    );
  return {
    receiveMs: whole(spec, "receiveInterval", 10, 60_000) ?? DEFAULTS.bfdMs,
    transmitMs: whole(spec, "transmitInterval", 10, 60_000) ?? DEFAULTS.bfdMs,
    multiplier: whole(spec, "detectMultiplier", 2, 255) ?? DEFAULTS.multiplier,
    passive: spec.passiveMode === true,
    minimumTtl: whole(spec, "minimumTtl", 1, 254),
    ...(spec.echoMode === true && { echoMs: whole(spec, "echoInterval", 10, 60_000) ?? DEFAULTS.echoMs }),
  };
}

export function secretOf({ spec }: Named): string | undefined {
  return text(fields(spec.passwordSecret).name);
}

function passwordOf(peer: Named, objects: BgpObjects): string | undefined {
  const [plain, name] = [text(peer.spec.password), secretOf(peer)];
  if (plain && name) throw new Flaw("has both a password and a passwordSecret", "Keep one.");
  const password = name ? objects.secret(name) : plain;
  if (typeof password === "object") throw new Flaw(`has no password: ${password.message}`, password.fix);
  if (password && Buffer.byteLength(password) > MAX_PASSWORD_BYTES)
    throw new Flaw("has a password that is too long for TCP MD5", `Use at most ${MAX_PASSWORD_BYTES} bytes.`);
  return password;
}

function placeOf(spec: Fields): BgpPeer["at"] {
  const [ip, link] = [address(spec, "peerAddress"), text(spec.interface)];
  if (ip && familyOf(ip) === 6 && rangeOf(ip) === "linkLocal" && !link)
    throw new Flaw("has a link-local peerAddress", "Name its link with interface instead.");
  if (ip) return rangeOf(ip) === "linkLocal" && link ? { ip, link } : { ip };
  if (link) return { link };
  throw new Flaw("has neither a peerAddress nor an interface", "Give one of them.");
}

function peerOf(peer: Named, objects: BgpObjects): BgpPeer {
  const { name, spec } = peer;
  const asOf = (key: string): number | undefined => whole(spec, key, 1, 2 ** 32 - 1);
  const localAs = asOf("localASN") ?? asOf("myASN");
  const as = asOf("peerASN") ?? (["internal", "external"] as const).find((each) => each === spec.dynamicASN);
  if (!localAs || !as) throw new Flaw(`has no ${localAs ? "peerASN or dynamicASN" : "myASN"}`, "Give it one.");
  const [at, routerId, sourceAddress] = [placeOf(spec), address(spec, "routerID"), address(spec, "sourceAddress")];
  if (routerId && familyOf(routerId) === 6) throw new Flaw("has an IPv6 routerID", "Give an IPv4 address, or none.");
  if (sourceAddress && familyOf(sourceAddress) !== (at.ip ? familyOf(at.ip) : 6))
    throw new Flaw("has a sourceAddress of another family than the peer's", "Change it, or remove it.");
  const keepalive = seconds(spec, "keepaliveTime", 1) || undefined;
  const profile = text(spec.bfdProfile);
  return {
    name,
    at,
    port: whole(spec, "peerPort", 1, 65535) ?? 179,
    localAs,
    as,
    routerId,
    password: passwordOf(peer, objects),
    multihop: spec.ebgpMultiHop === true || undefined,
    sourceAddress,
    sourceLink: text(spec.vrf),
    families: spec.dualStackAddressFamily === true || at.ip === undefined ? "both" : "own",
    nextHops: {},
    holdSeconds: seconds(spec, "holdTime", 3) ?? (keepalive ? Math.min(3 * keepalive, 65535) : DEFAULTS.holdSeconds),
    keepaliveSeconds: keepalive,
    retrySeconds: seconds(spec, "connectTime", 1) || DEFAULTS.retrySeconds,
    restartSeconds: spec.enableGracefulRestart === true ? DEFAULTS.restartSeconds : undefined,
    bfd: profile === undefined ? undefined : profileOf(profile, objects.profiles),
  };
}

export function selects({ spec }: Named, labels: Labels): boolean {
  return matchesAny(selectors(spec.nodeSelectors), labels);
}

/** A peer whose object has turned bad stays as it was `before`, so that a slip of the pen drops no route. */
export function readPeers(objects: BgpObjects, before: readonly BgpPeer[]): { peers: BgpPeer[]; problems: Problem[] } {
  const found: { peers: BgpPeer[]; problems: Problem[] } = { peers: [], problems: [] };
  for (const [index, peer] of objects.peers.toSorted((a, b) => (a.name < b.name ? -1 : 1)).entries()) {
    try {
      if (index >= MAX_PEERS)
        throw new Flaw(`is past the limit of ${MAX_PEERS} peers for a node`, "Narrow the nodeSelectors.");
      found.peers.push(peerOf(peer, objects));
    } catch (error) {
      found.problems.push(flawIn("BGPPeer", peer.name, error));
      if (index >= MAX_PEERS) break;
      found.peers.push(...before.filter(({ name }) => name === peer.name));
    }
  }
  return found;
}

export function readAliases(objects: Iterable<Named>): Map<string, string> {
  const entries = [...objects].flatMap(({ spec }) => list(spec.communities).map(fields));
  return new Map(entries.map(({ name, value }) => [text(name) ?? "", text(value) ?? ""]));
}

function communitiesOf(spec: Fields, aliases: ReadonlyMap<string, string>): Community[] {
  const written = texts(spec.communities);
  if (written.length > MAX_COMMUNITIES)
    throw new Flaw(`has ${written.length} communities`, `Give at most ${MAX_COMMUNITIES}.`);
  return written.map((each) => {
    const community = parseCommunity(aliases.get(each) ?? each);
    if (community) return community;
    const fix = "Write 65000:100 or large:65000:1:100, or define the name in a Community object.";
    throw new Flaw(`has the community ${quote(each)}, which is neither a value nor a name for one`, fix);
  });
}

export function readBgpAdvert({ name, spec }: Named, aliases: ReadonlyMap<string, string>): PoolBgpAdvert {
  const peers = texts(spec.peers);
  const plain: PoolBgpAdvert = {
    pools: texts(spec.ipAddressPools),
    poolSelectors: selectors(spec.ipAddressPoolSelectors),
    nodeSelectors: selectors(spec.nodeSelectors),
    serviceSelectors: selectors(spec.serviceSelectors),
    peers: peers.length > 0 ? peers : undefined,
    communities: [],
    localPref: undefined,
    lengths: { 4: 32, 6: 128 },
    problem: undefined,
  };
  try {
    return {
      ...plain,
      communities: communitiesOf(spec, aliases),
      localPref: whole(spec, "localPref", 1, 2 ** 32 - 1),
      lengths: {
        4: whole(spec, "aggregationLength", 1, 32) ?? 32,
        6: whole(spec, "aggregationLengthV6", 1, 128) ?? 128,
      },
    };
  } catch (error) {
    return { ...plain, problem: { ...flawIn("BGPAdvertisement", name, error), id: "bad-advertisement" } };
  }
}
