// What buoy keeps on Services and on the Leases for them. docs/services.md specifies it, and every later release has to read it.
import * as z from "zod/mini";
import { type Ip, parseIp, parseMac } from "../base/address.ts";
import { type Fields, fields, list, parseJson, text } from "../base/json.ts";
import { parsePrefixed } from "../base/range.ts";
import type { Labels } from "../base/selector.ts";
import type { Scope } from "../config/settings.ts";
import { DRAINS, readAnnotation } from "../elect/annotations.ts";
import type { LeaseObject } from "../kube/lease.ts";
import { ANY_PEER, type Reach } from "../plan/services/routed/types.ts";
import type { Placing, Problem } from "../plan/services/types.ts";
import { type Card, STAGES } from "../proto/beacon.ts";
import type { Drain } from "../proto/hello.ts";

export const SERVICE_KEYS = {
  placement: "kube-buoy/placement",
  kubeVipAddresses: "kube-vip.io/loadbalancerIPs",
  vipHost: "kube-vip.io/vipHost",
} as const;
export const CLEANUP_FINALIZER = "service.kubernetes.io/load-balancer-cleanup";
export const CONDITION = { ready: "kube-buoy/Ready", allocated: "kube-buoy/Allocated" } as const;
export const LEASE_CONDITIONS = { 4: "kube-buoy/DHCPv4", 6: "kube-buoy/DHCPv6" } as const;
const OUR_CONDITIONS: readonly unknown[] = [...Object.values(CONDITION), ...Object.values(LEASE_CONDITIONS)];
export const LEASE_KEYS = { member: "kube-buoy/member", placer: "kube-buoy/placer" } as const;

const name = z.string().check(z.refine((value) => Buffer.byteLength(value) <= 255));

export interface StoredPlacing extends Placing {
  /** RFC 3339. */
  readonly since: string | undefined;
}

/** Leaves room above it in a frame's four bytes. */
export const MAX_STORED_CLAIM = 2 ** 31;

const PLACING = z.object({
  holder: name,
  claim: z.int().check(z.minimum(0), z.maximum(MAX_STORED_CLAIM)),
  cause: z.string().check(z.regex(/^[a-z-]{0,40}$/)),
  pinned: z.optional(z.boolean()),
  since: z.optional(z.string().check(z.maxLength(40))),
  blockedBy: z.optional(z.string()),
});
const NO_PLACINGS: ReadonlyMap<Ip, StoredPlacing> = new Map();

/** Whoever may edit a Service can write this, so a damaged entry counts as absent. */
export function readPlacings(annotations: Labels): ReadonlyMap<Ip, StoredPlacing> {
  const stored = annotations[SERVICE_KEYS.placement];
  if (stored === undefined) return NO_PLACINGS;
  const placings = new Map<Ip, StoredPlacing>();
  for (const [key, value] of Object.entries(fields(parseJson(stored)))) {
    const [address, { data }] = [parseIp(key), PLACING.safeParse(value)];
    if (address && data)
      placings.set(address, {
        holder: data.holder,
        claim: data.claim,
        cause: data.cause,
        pinned: data.pinned ?? false,
        since: data.since,
        blockedBy: parseMac(data.blockedBy ?? ""),
      });
  }
  return placings;
}

export function placingsText(placings: ReadonlyMap<Ip, StoredPlacing>): string | undefined {
  const entries = Array.from(placings, ([address, { holder, claim, cause, pinned, since, blockedBy }]) => [
    address,
    { holder, claim, cause, pinned: pinned || undefined, since, blockedBy },
  ]);
  return entries.length === 0 ? undefined : JSON.stringify(Object.fromEntries(entries));
}

export interface Condition {
  readonly status: string;
  readonly reason: string;
  readonly message: string;
}

const FIX_MARK = ". Fix: ";
/** Any other first word may be a name, whose case matters. */
const PLAIN_OPENING = /^(?:it|its|the|there|no|none)(?= )/i;
const MAX_CHARACTERS = { message: 700, fix: 300 };

/** The API replaces half a surrogate pair, and a text that never comes back as it was sent is written without end. */
function storable(words: string, most: number): string {
  return Buffer.from(words.length > most ? `${words.slice(0, most - 3)}...` : words).toString();
}

export function conditionFor(problem: Problem | undefined): Condition {
  if (!problem) return { status: "True", reason: "Announced", message: "Its address is announced." };
  const reason = problem.id.replace(/(?:^|-)(.)/g, (_, letter: string) => letter.toUpperCase());
  const sentence = problem.message.replace(PLAIN_OPENING, (word) => word.charAt(0).toUpperCase() + word.slice(1));
  const message = [storable(sentence, MAX_CHARACTERS.message), storable(problem.fix, MAX_CHARACTERS.fix)];
  return { status: "False", reason, message: message.join(FIX_MARK) };
}

export function problemIn(condition: Condition | undefined): Problem | undefined {
  if (!condition || condition.status === "True") return undefined;
  // The sentence may quote a tenant's words, which must not pass for buoy's advice.
  const parts = condition.message.split(FIX_MARK);
  const fix = parts.length > 1 ? parts.pop() : undefined;
  const id = condition.reason.replace(/(?<!^)[A-Z]/g, "-$&").toLowerCase();
  return { id, message: parts.join(FIX_MARK).replace(PLAIN_OPENING, (word) => word.toLowerCase()), fix: fix ?? "" };
}

const NO_CONDITIONS: ReadonlyMap<string, Condition> = new Map();

export function readConditions(status: Fields): ReadonlyMap<string, Condition> {
  const ours = list(status.conditions)
    .map(fields)
    .filter(({ type }) => OUR_CONDITIONS.includes(type))
    .map((each): [string, Condition] => [
      String(each.type),
      { status: text(each.status) ?? "", reason: text(each.reason) ?? "", message: text(each.message) ?? "" },
    ]);
  return ours.length === 0 ? NO_CONDITIONS : new Map(ours);
}

const CARD = z.object({
  node: name,
  stage: z.string(),
  preference: z.int(),
  cutOff: z.boolean(),
  fresh: z.boolean(),
  fixedLink: z.boolean(),
  links: z.array(z.object({ name: z.string(), addresses: z.array(z.string()) })),
  vips: z.array(z.string()),
});

function toCard({ stage, links, vips, ...rest }: z.infer<typeof CARD>): Card {
  return {
    ...rest,
    stage: STAGES.find((each) => each === stage) ?? "out",
    links: links.map(({ name, addresses }) => ({
      name,
      addresses: addresses.flatMap((each) => parsePrefixed(each) ?? []),
    })),
    vips: vips.flatMap((each) => parseIp(each) ?? []),
  };
}

function fromCard(card: Card): z.infer<typeof CARD> {
  const links = card.links.map(({ name, addresses }) => ({
    name,
    addresses: addresses.map(({ ip, prefix }) => `${ip}/${prefix}`),
  }));
  return { ...card, links, vips: [...card.vips] };
}

const PROBLEM = z.object({ id: z.string(), message: z.string(), fix: z.string() });
/** A way that a later release adds is not the link, and that is what counts. */
const WAY = z.catch(z.enum(["link", "bgp", "table", "mesh"]), "bgp");
const REACH = z.object({
  way: WAY,
  sessions: z.array(z.object({ peer: z.string(), families: z.array(z.literal([4, 6])) })),
  fault: z.optional(PROBLEM),
});

/** A member that only answers on the link says nothing of routes. */
export function worthTelling(reach: Reach | undefined): Reach | undefined {
  return reach && (reach.way !== "link" || reach.sessions.length > 0 || reach.fault) ? reach : undefined;
}

export interface MemberRecord {
  /** `namespace/name` of its placer's Lease. */
  readonly group: string;
  readonly card: Card;
  readonly drains: readonly Drain[];
  readonly reach?: Reach;
}

const MEMBER = z.object({ group: z.string(), card: CARD, drains: DRAINS, reach: z.optional(REACH) });

export function readMember(lease: Pick<LeaseObject, "annotations">): MemberRecord | undefined {
  const said = readAnnotation(lease, LEASE_KEYS.member, MEMBER);
  return said && { ...said, card: toCard(said.card) };
}

export function memberAnnotation(record: MemberRecord): LeaseObject["annotations"] {
  return { [LEASE_KEYS.member]: JSON.stringify({ ...record, card: fromCard(record.card) }) };
}

const POOL_STATUS = z.object({
  name: z.string(),
  source: z.string(),
  family: z.nullable(z.number()),
  ranges: z.array(z.string()),
  used: z.number(),
  size: z.number(),
  problem: z.nullable(PROBLEM),
});
export type PoolStatus = z.infer<typeof POOL_STATUS>;

/** What the placer tells the members and `buoy status`. */
export interface Summary {
  readonly scope: Scope;
  readonly living: readonly Card[];
  /** By node. */
  readonly reaches: Readonly<Record<string, Reach>>;
  /** The API's addresses, which another daemon on the same hosts may hold. */
  readonly vips: readonly Ip[];
  readonly pools: readonly PoolStatus[];
  readonly warnings: readonly Problem[];
}

const PLACER = z.object({
  scope: z.object({
    className: z.string(),
    takesClassless: z.boolean(),
    namespace: z.optional(z.string()),
    configMap: z.object({ namespace: z.string(), name: z.string() }),
    metallbNamespace: z.string(),
    honoursExclusion: z.boolean(),
    way: z.optional(WAY),
    routesAnyAddress: z.optional(z.boolean()),
    egress: z.optional(z.boolean()),
    vlans: z.optional(z.array(z.string())),
  }),
  living: z.array(CARD),
  reaches: z.optional(z.record(z.string(), REACH)),
  vips: z.optional(z.array(z.string())),
  pools: z.array(POOL_STATUS),
  warnings: z.array(PROBLEM),
});
const SIGNATURE = z.object({ renewTime: z.string() });

/** client-go carries annotations along, so ours counts only for the renewal that it names. */
export function isBuoys(lease: Pick<LeaseObject, "annotations" | "renewTime">): boolean {
  const signature = readAnnotation(lease, LEASE_KEYS.placer, SIGNATURE);
  return signature !== undefined && signature.renewTime === lease.renewTime;
}

export function readSummary(lease: LeaseObject): Summary | undefined {
  const said = readAnnotation(lease, LEASE_KEYS.placer, PLACER);
  return (
    said && {
      ...said,
      scope: {
        ...said.scope,
        namespace: said.scope.namespace,
        way: said.scope.way ?? "link",
        routesAnyAddress: said.scope.routesAnyAddress ?? false,
      },
      reaches: said.reaches ?? {},
      living: said.living.map(toCard),
      vips: said.vips?.flatMap((each) => parseIp(each) ?? []) ?? [],
    }
  );
}

/** A Lease with more than 256 KiB of annotations cannot be renewed, and then there is no placer. */
const WHOLE_REACHES_BYTES = 32 * 1024;
const BRIEF_FAULT = { message: "routing has a fault", fix: "See buoy status there." };

function briefly({ way, sessions, fault }: Reach): Reach {
  const families = [...new Set(sessions.flatMap((session) => session.families))];
  return {
    way,
    sessions: sessions.length > 0 ? [{ peer: ANY_PEER, families }] : [],
    fault: fault && { id: fault.id, ...BRIEF_FAULT },
  };
}

/** For the cards, each with a brief reach. */
const ROLL_BYTES = { all: 208 * 1024, briefReach: 200 };

/** The members that the placer's Lease has room to tell of. Those that are out are the first to be left off. */
export function fittingRoll(living: readonly Card[]): Card[] {
  let room = ROLL_BYTES.all;
  return living
    .toSorted((a, b) => Number(a.stage === "out") - Number(b.stage === "out"))
    .filter((card) => {
      room -= Buffer.byteLength(JSON.stringify(fromCard(card))) + ROLL_BYTES.briefReach;
      return room >= 0;
    });
}

export function placerAnnotation(renewTime: string, summary: Summary): LeaseObject["annotations"] {
  const roll = fittingRoll(summary.living);
  const leftOff = new Set(summary.living.map(({ node }) => node));
  for (const { node } of roll) leftOff.delete(node);
  let room = WHOLE_REACHES_BYTES;
  const told = Object.entries(summary.reaches)
    .filter(([node]) => !leftOff.has(node))
    .map(([node, reach]) => {
      if (room >= 0) room -= Buffer.byteLength(JSON.stringify(reach));
      return [node, room >= 0 ? reach : briefly(reach)];
    });
  const [living, reaches] = [roll.map(fromCard), Object.fromEntries(told)];
  return { [LEASE_KEYS.placer]: JSON.stringify({ renewTime, ...summary, living, reaches }) };
}
