// One BGP connection, from our OPEN on (RFC 4271 §8). We never listen, so connections cannot collide.
import type { Family } from "../../base/address.ts";
import type { Message, Outgoing } from "./message.ts";
import type { Open } from "./open.ts";
import { notified, TROUBLE } from "./troubles.ts";
import type { BgpPeer, Trouble } from "./types.ts";
import { type Notification, notification } from "./wire.ts";

export interface Terms {
  readonly open: Open;
  readonly peerAs: BgpPeer["as"];
  readonly keepaliveSeconds: number | undefined;
}

export interface Agreement {
  readonly localAs: number;
  readonly peerAs: number;
  readonly isInternal: boolean;
  readonly holdSeconds: number;
  readonly families: readonly Family[];
  readonly fourByteAs: boolean;
  readonly extendedNextHop: boolean;
  readonly gracefulRestart: boolean;
}

export interface Session {
  readonly phase: "open-sent" | "open-confirm" | "established" | "ended";
  readonly terms: Terms;
  readonly agreement: Agreement | undefined;
  readonly holdAt: number;
  readonly keepaliveAt: number;
  /** The bytes that the peer had taken when it was last seen to keep up, and when that was. */
  readonly progress: { readonly taken: number; readonly at: number };
}

export type SessionEvent =
  | Message
  /** `taken` counts the bytes that the peer's TCP has acknowledged, and `waiting` the rest. `jitter` is from 0 to 1. */
  | { readonly kind: "tick"; readonly taken: number; readonly waiting: number; readonly jitter: number }
  | { readonly kind: "keepalive-time"; readonly seconds: number | undefined };

export interface Step {
  readonly session: Session;
  readonly send?: Outgoing;
  /** The peer wants this family's routes again. */
  readonly refresh?: Family;
  /** Why the session has ended. */
  readonly trouble?: Trouble;
}

const OPEN_WITHIN_SECONDS = 30;
/** RFC 9687 suggests eight minutes, but a peer that reads nothing keeps routes that we have withdrawn. */
const SEND_HOLD_FACTOR = 2;
const NEVER = Number.POSITIVE_INFINITY;
/** RFC 6608. */
const UNEXPECTED_IN = { "open-sent": 1, "open-confirm": 2, established: 3 } as const;

export function startSession(terms: Terms, now: number): Step {
  const holdAt = now + OPEN_WITHIN_SECONDS * 1000;
  const progress = { taken: 0, at: now };
  return {
    session: { phase: "open-sent", terms, agreement: undefined, holdAt, keepaliveAt: NEVER, progress },
    send: { kind: "open", open: terms.open },
  };
}

export function wakeAt({ holdAt, keepaliveAt }: Session): number {
  return Math.min(holdAt, keepaliveAt);
}

export function acceptsAs(expected: BgpPeer["as"], localAs: number, as: number): boolean {
  if (expected === "internal") return as === localAs;
  if (expected === "external") return as !== localAs;
  return expected === "any" || as === expected;
}

export function stepSession(session: Session, event: SessionEvent, now: number): Step {
  const { phase, terms, agreement } = session;
  if (phase === "ended") return { session };
  if (event.kind === "tick") return tick(session, event, now);
  if (event.kind === "keepalive-time") {
    const changed = { ...session, terms: { ...terms, keepaliveSeconds: event.seconds } };
    return { session: { ...changed, keepaliveAt: Math.min(session.keepaliveAt, now + keepaliveMs(changed)) } };
  }
  if (event.kind === "notification") return end(session, notified(event.notification, terms.open));
  if (event.kind === "malformed")
    return end(session, TROUBLE.malformed(event.refusal.what), event.refusal.notification);
  if (phase === "open-sent" && event.kind === "open") return hearOpen(session, event.open, now);
  const isExpected = event.kind === "keepalive" || (phase === "established" && event.kind !== "open");
  if (!agreement || !isExpected) {
    const what = `an unexpected ${event.kind.toUpperCase()} in the state ${phase}`;
    return end(session, TROUBLE.malformed(what), notification(5, UNEXPECTED_IN[phase]));
  }
  const next: Session = { ...session, phase: "established", holdAt: now + holdMs(agreement) };
  const refresh = event.kind === "refresh" ? agreement.families.find((each) => each === event.family) : undefined;
  return refresh ? { session: next, refresh } : { session: next };
}

function holdMs({ holdSeconds }: Agreement): number {
  return holdSeconds * 1000 || NEVER;
}

function keepaliveMs({ terms, agreement }: Session): number {
  if (!agreement) return NEVER;
  // The peer may have shortened the hold time for which the setting was chosen.
  const third = holdMs(agreement) / 3;
  const chosen = (terms.keepaliveSeconds ?? 0) * 1000;
  if (chosen === 0 || third === NEVER) return third;
  return Math.min(chosen, agreement.holdSeconds < terms.open.holdSeconds ? third : holdMs(agreement) / 2);
}

function end(session: Session, trouble: Trouble, notification?: Notification): Step {
  const ended: Session = { ...session, phase: "ended", holdAt: NEVER, keepaliveAt: NEVER };
  return notification
    ? { session: ended, trouble, send: { kind: "notification", notification } }
    : { session: ended, trouble };
}

/** RFC 4271 §6.2. */
function hearOpen(session: Session, theirs: Open, now: number): Step {
  const { open: ours, peerAs } = session.terms;
  if (theirs.as === 0 || !acceptsAs(peerAs, ours.as, theirs.as))
    return end(session, TROUBLE.wrongAs(theirs.as, peerAs, ours.as), notification(2, 2));
  const isInternal = theirs.as === ours.as;
  if (theirs.routerId === "0.0.0.0")
    return end(session, TROUBLE.malformed("an OPEN with the router ID 0.0.0.0"), notification(2, 3));
  // RFC 6286 §2.2: it need be unique only within an AS.
  if (isInternal && theirs.routerId === ours.routerId)
    return end(session, TROUBLE.sameRouterId(ours.routerId), notification(2, 3));
  if (theirs.holdSeconds === 1 || theirs.holdSeconds === 2)
    return end(session, TROUBLE.malformed(`an OPEN with a hold time of ${theirs.holdSeconds} s`), notification(2, 6));
  const agreement: Agreement = {
    localAs: ours.as,
    peerAs: theirs.as,
    isInternal,
    holdSeconds: Math.min(ours.holdSeconds, theirs.holdSeconds),
    families: ours.families.filter((family) => theirs.families.includes(family)),
    fourByteAs: ours.fourByteAs && theirs.fourByteAs,
    extendedNextHop: ours.extendedNextHop && theirs.extendedNextHop,
    gracefulRestart: ours.restart !== undefined && theirs.restart !== undefined,
  };
  const next: Session = { ...session, phase: "open-confirm", agreement, progress: { taken: 0, at: now } };
  // Even without a hold time, the KEEPALIVE that ends the handshake must come.
  const holdAt = now + (agreement.holdSeconds || OPEN_WITHIN_SECONDS) * 1000;
  return { session: { ...next, holdAt, keepaliveAt: now + keepaliveMs(next) }, send: { kind: "keepalive" } };
}

function tick(session: Session, { taken, waiting, jitter }: SessionEvent & { kind: "tick" }, now: number): Step {
  const { phase, agreement } = session;
  // Time that we spent paused is no evidence against the peer. A wait for the hold time itself is not prolonged by the
  // few milliseconds that any timer is late, or it would never end.
  const lateMs = Math.max(0, now - wakeAt(session));
  const pausedMs = lateMs > 100 ? lateMs : 0;
  const holdAt = pausedMs > 0 ? Math.max(session.holdAt + pausedMs, now + 1000) : session.holdAt;
  if (now >= holdAt) {
    const trouble = phase === "established" ? TROUBLE.silent(agreement?.holdSeconds ?? 0) : TROUBLE.noOpen();
    return end(session, trouble, notification(4, 0));
  }
  const keepsUp = waiting === 0 || taken !== session.progress.taken;
  const progress = { taken, at: keepsUp ? now : session.progress.at + pausedMs };
  if (agreement && now - progress.at >= SEND_HOLD_FACTOR * holdMs(agreement))
    return end(session, TROUBLE.notReading(SEND_HOLD_FACTOR * agreement.holdSeconds), notification(8, 0));
  const next = { ...session, holdAt, progress };
  if (now < session.keepaliveAt) return { session: next };
  // RFC 4271 §10.
  const keepaliveAt = now + keepaliveMs(session) * (1 - jitter / 4);
  return { session: { ...next, keepaliveAt }, send: { kind: "keepalive" } };
}

const FIRST_RETRY_MS = 100;

/** The wait after that many failures in a row. `jitter` is from 0 to 1. */
export function retryMs(failures: number, mostSeconds: number, jitter: number): number {
  const most = Math.max(FIRST_RETRY_MS, mostSeconds * 1000);
  return Math.min(FIRST_RETRY_MS * 2 ** Math.max(0, failures - 1), most) * (1 - jitter / 4);
}
