// What buoy keeps on Services. docs/placement.md specifies it, and every later release has to read it.
import * as z from "zod/mini";
import { type Ip, parseIp, parseMac } from "../base/address.ts";
import { type Fields, fields, list, parseJson, text } from "../base/json.ts";
import type { Labels } from "../base/selector.ts";
import type { Placing, Problem } from "../plan/services/types.ts";

export const SERVICE_KEYS = {
  placement: "kube-buoy/placement",
  kubeVipAddresses: "kube-vip.io/loadbalancerIPs",
  vipHost: "kube-vip.io/vipHost",
} as const;
export const CLEANUP_FINALIZER = "service.kubernetes.io/load-balancer-cleanup";
export const CONDITION = { ready: "kube-buoy/Ready", allocated: "kube-buoy/Allocated" } as const;
export const LEASE_CONDITIONS = { 4: "kube-buoy/DHCPv4", 6: "kube-buoy/DHCPv6" } as const;
const OUR_CONDITIONS: readonly unknown[] = [...Object.values(CONDITION), ...Object.values(LEASE_CONDITIONS)];

export const NODE_NAME = z.string().check(z.refine((value) => Buffer.byteLength(value) <= 255));

export interface StoredPlacing extends Placing {
  /** RFC 3339. */
  readonly since: string | undefined;
}

/** Leaves room above it in a frame's four bytes. */
export const MAX_STORED_CLAIM = 2 ** 31;

const PLACING = z.object({
  holder: NODE_NAME,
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
