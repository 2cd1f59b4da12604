// What buoy keeps on the Services' Leases. docs/placement.md specifies it, and every later release has to read it.
import * as z from "zod/mini";
import { type Ip, parseIp } from "../base/address.ts";
import { parsePrefixed } from "../base/range.ts";
import type { Scope } from "../config/settings.ts";
import { DRAINS, readAnnotation } from "../elect/annotations.ts";
import type { LeaseObject } from "../kube/lease.ts";
import { ANY_PEER, type Reach } from "../plan/services/routed/types.ts";
import type { Problem } from "../plan/services/types.ts";
import { type Card, STAGES } from "../proto/beacon.ts";
import type { Drain } from "../proto/hello.ts";
import { NODE_NAME } from "./records.ts";

export const LEASE_KEYS = { member: "kube-buoy/member", placer: "kube-buoy/placer" } as const;

const CARD = z.object({
  node: NODE_NAME,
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
