// One lease, in either family (RFC 2131 §4.4, RFC 8415 §18.2). Times are milliseconds on the caller's clock.
import type { Ip } from "../../base/address.ts";
import type { Answer, Ask, Grant, Server } from "./types.ts";

export interface Lease {
  readonly address: Ip;
  /** Undefined for an address that is in use, and that no server has confirmed to us yet. */
  readonly server: Server | undefined;
  readonly renewAt: number;
  readonly rebindAt: number;
  readonly endsAt: number;
}

export interface Trouble {
  readonly kind: "silent" | "expired" | "refused" | "unusable";
  readonly detail: string;
}

export interface Client {
  readonly phase: "bound" | "asking" | "requesting";
  readonly lease: Lease | undefined;
  /** The address to ask for while there is no lease. */
  readonly hint: Ip | undefined;
  /** Its identity may be another's, so it takes no address but the one that it had. Refused that, it ceases to be. */
  readonly isBorrowed: boolean;
  readonly offer: { readonly address: Ip; readonly server: Server } | undefined;
  readonly xid: number;
  /** Messages since the last lease or refusal, and since the last offer. */
  readonly tries: number;
  readonly requests: number;
  readonly refusals: number;
  readonly beganAt: number;
  readonly wakeAt: number;
  readonly trouble: Trouble | undefined;
}

export interface Tick {
  /** An answer sent to the leased address would reach us. */
  readonly isReachable: boolean;
  /** Go on using a lease that has ended, for as long as no server refuses it. */
  readonly outstays: boolean;
  /** 24 random bits. */
  readonly random: number;
}

const RETRY_MS = { first: 2000, last: 64_000 };
/** What was recorded of a lease may be older than its last renewal, so it is not given up unasked. */
const TRIES = { beforeTrouble: 2, beforeEnding: 3, requests: 3 };
/** A server can make us neither busy nor deaf for ever. */
const SECONDS = { shortest: 10, longest: 366 * 86_400, soonestRenewal: 3, latestRenewal: 86_400 };
const NEVER = Number.POSITIVE_INFINITY;

const backoff = (count: number): number => Math.min(RETRY_MS.last, RETRY_MS.first * 2 ** count);

export function unconfirmed(address: Ip): Lease {
  return { address, server: undefined, renewAt: 0, rebindAt: 0, endsAt: NEVER };
}

export function begin(from: Pick<Client, "lease" | "hint" | "isBorrowed" | "trouble">): Client {
  const counts = { xid: 0, tries: 0, requests: 0, refusals: 0, beganAt: 0 };
  return { ...from, ...counts, phase: "bound", offer: undefined, wakeAt: from.lease?.renewAt ?? 0 };
}

function askingKind({ lease, tries }: Client, now: number, { isReachable }: Tick): Ask["kind"] {
  if (!lease) return "discover";
  const isDirect = isReachable && lease.server !== undefined && now < lease.endsAt;
  if (isDirect && now < lease.rebindAt) return "renew";
  // A server that has lost its records answers nothing else (RFC 2131 §4.3.2).
  if (tries >= TRIES.beforeTrouble && tries % 2 === 0) return "discover";
  return isDirect ? "rebind" : "confirm";
}

/** To be called at `wakeAt`, or later. */
export function wake(before: Client, now: number, tick: Tick): { readonly client: Client; readonly ask: Ask } {
  let client = before;
  if (client.phase === "bound") client = { ...client, phase: "asking", xid: tick.random, tries: 0, beganAt: now };
  if (client.phase === "requesting" && client.requests >= TRIES.requests) client = { ...client, phase: "asking" };
  if (client.lease && now >= client.lease.endsAt && client.tries >= TRIES.beforeEnding) {
    const { address } = client.lease;
    const lease = tick.outstays ? client.lease : undefined;
    client = { ...client, lease, hint: address, trouble: { kind: "expired", detail: address } };
  }
  if (client.tries >= TRIES.beforeTrouble && !client.trouble)
    client = { ...client, trouble: { kind: "silent", detail: "" } };

  const { lease, xid, tries, requests } = client;
  const offer = client.phase === "requesting" ? client.offer : undefined;
  const deadline = [lease?.rebindAt, lease?.endsAt].find((at) => at !== undefined && at > now) ?? NEVER;
  const waitMs = backoff(offer ? requests : tries) * (0.9 + (tick.random % 256) / 1280);
  return {
    client: { ...client, tries: tries + 1, requests: requests + 1, wakeAt: Math.min(now + waitMs, deadline) },
    ask: {
      kind: offer ? "request" : askingKind(client, now, tick),
      xid,
      address: offer?.address ?? lease?.address ?? client.hint,
      server: offer?.server ?? lease?.server,
      elapsedMs: now - client.beganAt,
    },
  };
}

function leaseOf({ address, seconds }: Grant, answer: Answer, now: number): Lease {
  const whole = Math.min(seconds, SECONDS.longest);
  const within = (given: number, most: number): number | undefined => (given > 0 && given < most ? given : undefined);
  const rebind = within(answer.rebindSeconds, whole) ?? whole * 0.875;
  const stated = within(answer.renewSeconds, rebind) ?? Math.min(whole / 2, rebind);
  const renew = Math.max(SECONDS.soonestRenewal, Math.min(stated, SECONDS.latestRenewal));
  const at = (after: number): number => now + after * 1000;
  return { address, server: answer.server, renewAt: at(renew), rebindAt: at(rebind), endsAt: at(whole) };
}

/** Begins again, and later each time, so that a server that offers and then refuses cannot keep us busy. */
function again(client: Client, now: number, changes: Partial<Client>): Client {
  const wakeAt = now + (client.refusals === 0 ? 0 : backoff(client.refusals - 1));
  return { ...client, phase: "bound", refusals: client.refusals + 1, wakeAt, ...changes };
}

function disown(client: Client, now: number): Client {
  const lease = client.lease && { ...unconfirmed(client.lease.address), endsAt: client.lease.endsAt };
  return again(client, now, { isBorrowed: false, lease });
}

/** `answer` is for this client's identity. `fits` says whether an address can be used here. */
export function hear(client: Client, answer: Answer, now: number, fits: (address: Ip) => boolean): Client {
  const { phase, lease, offer, isBorrowed } = client;
  if (phase === "bound" || answer.xid !== client.xid) return client;
  const isRequesting = phase === "requesting";
  if (isRequesting && (answer.kind === "offer" || answer.server.id !== offer?.server.id)) return client;
  if (!isRequesting && !lease && answer.kind !== "offer") return client;

  const had = lease?.address ?? client.hint;
  if (answer.kind === "refusal" || (answer.kind === "unknown" && isRequesting)) {
    if (isBorrowed) return disown(client, now);
    return again(client, now, { lease: undefined, hint: undefined, trouble: { kind: "refused", detail: answer.text } });
  }
  const request = (address: Ip): Client => {
    return { ...client, phase: "requesting", offer: { address, server: answer.server }, requests: 0, wakeAt: 0 };
  };
  if (answer.kind === "unknown") return lease ? request(lease.address) : client;

  const usable = answer.grants.filter(({ address, seconds }) => seconds >= SECONDS.shortest && fits(address));
  const grant = usable.find(({ address }) => address === had) ?? usable[0];
  if (!grant) {
    const [first] = answer.grants;
    const detail = first ? `${first.address} for ${first.seconds} s` : answer.text;
    return client.trouble && client.trouble.kind !== "silent"
      ? client
      : { ...client, trouble: { kind: first ? "unusable" : "refused", detail } };
  }
  if (isBorrowed && grant.address !== had) return disown(client, now);
  // A server that pings before it offers finds our own address in use, so we ask for that one all the same.
  if (answer.kind === "offer") return request(lease?.address ?? grant.address);
  const next = leaseOf(grant, answer, now);
  return begin({ lease: next, hint: undefined, isBorrowed, trouble: undefined });
}

/** Gives back what a server has confirmed to this identity, or may be confirming just now. */
export function farewell({ lease, phase, offer }: Client, random: number): Ask | undefined {
  const { address, server } = (phase === "requesting" ? offer : lease) ?? {};
  return server && { kind: "release", xid: random, address, server, elapsedMs: 0 };
}
