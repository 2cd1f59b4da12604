// One BFD session in asynchronous mode (RFC 5880 §6.8). Times are in milliseconds.
import type { BfdProfile } from "../bgp/types.ts";
import { type BfdPacket, type BfdState, DIAGNOSTIC } from "./packet.ts";

interface Rates {
  readonly transmitMs: number;
  readonly receiveMs: number;
}

export interface BfdSession {
  readonly profile: BfdProfile;
  readonly discriminator: number;
  readonly state: BfdState;
  readonly diagnostic: number;
  /** The last packet, until the peer has been silent for the detection time. */
  readonly remote: BfdPacket | undefined;
  /** What our packets state. */
  readonly stated: Rates;
  /** What the peer is known to have heard. While this differs from `stated`, we poll. */
  readonly confirmed: Rates;
  readonly sentAt: number;
  /** The part of an interval to wait after the last packet. */
  readonly share: number;
  readonly heardAt: number;
  /** This silence has been put down to a pause of ours once already. */
  readonly isExcused: boolean;
  /** Until then, or until the peer is heard, we only listen for a session that an earlier process parked. */
  readonly listenUntil: number | undefined;
}

export type BfdEvent =
  | { readonly kind: "tick" }
  | { readonly kind: "packet"; readonly packet: BfdPacket }
  | { readonly kind: "profile"; readonly profile: BfdProfile }
  /** We can no longer vouch for this node. */
  | { readonly kind: "fail" }
  | { readonly kind: "echo-lost" }
  /** A planned end, which the peer is not to take for a failure. */
  | { readonly kind: "disable" }
  /**
   * We will be silent for up to that long, and the session is to stay up. BIRD 2.0 and FRR 8 take AdminDown for a
   * failure, and drop the routes that a graceful restart was to keep. Every router honours a longer detection time.
   */
  | { readonly kind: "park"; readonly seconds: number };

export type BfdFailure = "silence" | "told" | "stalled" | "echo";

export interface BfdStep {
  readonly session: BfdSession;
  readonly send: BfdPacket | undefined;
  /** Set when the session was up and has failed (RFC 5882 §3.2). */
  readonly failure: BfdFailure | undefined;
}

/** §6.8.3: the least interval while the session is not up. */
const SLOW_MS = 1000;
/** A timer that is later than this shows a pause. */
const LATE_MS = 5;
const MOST_MULTIPLIER = 255;
const NEVER = Number.POSITIVE_INFINITY;

function ratesFor({ transmitMs, receiveMs }: BfdProfile, state: BfdState): Rates {
  return { transmitMs: state === "up" ? transmitMs : Math.max(transmitMs, SLOW_MS), receiveMs };
}

const isSame = (a: Rates, b: Rates): boolean => a.transmitMs === b.transmitMs && a.receiveMs === b.receiveMs;

/** `resumesAt` is the time now, if an earlier process may have parked this session. */
export function startBfd(profile: BfdProfile, discriminator: number, resumesAt?: number): BfdSession {
  // A packet that says Down would end it. The peer's next one is due within its own interval, which we do not know.
  const listenUntil = resumesAt === undefined ? undefined : resumesAt + 1.5 * Math.max(SLOW_MS, profile.receiveMs);
  const stated = ratesFor(profile, "down");
  const timers = { stated, confirmed: stated, sentAt: -NEVER, share: 1, heardAt: 0, isExcused: false, listenUntil };
  return { profile, discriminator, state: "down", diagnostic: DIAGNOSTIC.none, remote: undefined, ...timers };
}

/** §6.8.4. A shorter interval counts only once the peer has confirmed it. */
export function detectionMs({ remote, stated, confirmed }: BfdSession): number {
  if (!remote) return NEVER;
  return remote.multiplier * Math.max(stated.receiveMs, confirmed.receiveMs, remote.transmitUs / 1000);
}

function mustKeepQuiet({ profile, remote, listenUntil }: BfdSession): boolean {
  return (profile.passive && !remote) || listenUntil !== undefined;
}

/** §6.8.7. A longer interval counts only once the peer has confirmed it. */
function sendAt(session: BfdSession): number {
  const { remote, stated, confirmed, state } = session;
  const isOnDemand = remote?.demand && remote.state === "up" && state === "up" && isSame(stated, confirmed);
  if (mustKeepQuiet(session) || remote?.receiveUs === 0 || isOnDemand) return NEVER;
  const ours = Math.min(stated.transmitMs, confirmed.transmitMs);
  return session.sentAt + session.share * Math.max(ours, (remote?.receiveUs ?? 0) / 1000);
}

export function bfdWakeAt(session: BfdSession): number {
  return Math.min(sendAt(session), session.heardAt + detectionMs(session), session.listenUntil ?? NEVER);
}

/** `jitter` is from 0 to 1. */
export function stepBfd(before: BfdSession, event: BfdEvent, now: number, jitter: number): BfdStep {
  if (event.kind === "packet" && before.state === "admin-down")
    return { session: before, send: undefined, failure: undefined };
  let session = settleRates(react(before, event, now));
  const final = event.kind === "packet" && event.packet.poll;
  const isNews = session.state !== before.state || event.kind === "disable" || event.kind === "park";
  const isDue = (isNews && !mustKeepQuiet(session)) || now >= sendAt(session);
  const send = final || isDue ? packetOf(session, final) : undefined;
  // An answer to a poll is extra, and cannot carry a poll of our own, so it puts off no other packet.
  if (send && !final) {
    const most = session.profile.multiplier === 1 ? 0.9 : 1;
    session = { ...session, sentAt: now, share: most - jitter * (most - 0.75) };
  }
  return { session, send, failure: before.state === "up" && session.state === "down" ? failureOf(event) : undefined };
}

function failureOf(event: BfdEvent): BfdFailure | undefined {
  if (event.kind === "packet") return event.packet.state === "admin-down" ? undefined : "told";
  if (event.kind === "echo-lost") return "echo";
  return event.kind === "fail" ? "stalled" : "silence";
}

function react(session: BfdSession, event: BfdEvent, now: number): BfdSession {
  if (event.kind === "profile") return { ...session, profile: event.profile };
  if (event.kind === "park" && session.state === "up") return park(session, event.seconds * 1000);
  if (event.kind === "disable" || event.kind === "park")
    return { ...session, state: "admin-down", diagnostic: DIAGNOSTIC.adminDown };
  if (event.kind === "fail") return goDown(session, DIAGNOSTIC.pathDown);
  if (event.kind === "echo-lost") return goDown(session, DIAGNOSTIC.echoFailed);
  if (event.kind === "packet") return hear(session, event.packet, now);
  const { remote, heardAt, isExcused, listenUntil } = session;
  if (listenUntil !== undefined && now >= listenUntil) return { ...session, listenUntil: undefined };
  const silenceMs = detectionMs(session);
  if (!remote || now < heardAt + silenceMs) return session;
  // A pause of ours is no evidence against the peer, which may have been paused with us. It gets one more interval.
  if (now - bfdWakeAt(session) > LATE_MS && !isExcused)
    return { ...session, heardAt: now - silenceMs + silenceMs / remote.multiplier, isExcused: true };
  return { ...goDown(session, DIAGNOSTIC.timedOut), remote: undefined };
}

/** The multiplier does the most, since not every router takes an interval above a second. */
function park(session: BfdSession, ms: number): BfdSession {
  const transmitMs = Math.max(session.profile.transmitMs, SLOW_MS, Math.ceil(ms / MOST_MULTIPLIER));
  const multiplier = Math.max(session.profile.multiplier, Math.ceil(ms / transmitMs));
  const profile = { ...session.profile, transmitMs, multiplier };
  return { ...session, profile, stated: ratesFor(profile, "up") };
}

/** Whether the packet is for this session (§6.8.6). A parked one has the discriminator of the process before. */
export function isFor({ discriminator, listenUntil }: BfdSession, { yours, state }: BfdPacket): boolean {
  return yours === 0 || yours === discriminator || (listenUntil !== undefined && state === "up");
}

function goDown(session: BfdSession, diagnostic: number): BfdSession {
  return session.state === "up" || session.state === "init" ? { ...session, state: "down", diagnostic } : session;
}

/** §6.8.6. */
function hear(before: BfdSession, remote: BfdPacket, now: number): BfdSession {
  const confirmed = remote.final ? before.stated : before.confirmed;
  const session = { ...before, remote, heardAt: now, isExcused: false, listenUntil: undefined, confirmed };
  if (before.listenUntil !== undefined && remote.state === "up")
    return { ...session, state: "up", discriminator: remote.yours };
  const { state } = session;
  if (remote.state === "admin-down" || (remote.state === "down" && state === "up"))
    return goDown(session, DIAGNOSTIC.neighbourDown);
  if (state === "down" && remote.state === "down") return { ...session, state: "init" };
  if (remote.state === "init" || (remote.state === "up" && state === "init"))
    return { ...session, state: "up", diagnostic: DIAGNOSTIC.none };
  return session;
}

/** §6.8.3: while up, one change of rates at a time, each with a poll sequence. */
function settleRates(session: BfdSession): BfdSession {
  const wanted = ratesFor(session.profile, session.state);
  if (session.state !== "up") return { ...session, stated: wanted, confirmed: wanted };
  return isSame(session.stated, session.confirmed) ? { ...session, stated: wanted } : session;
}

function packetOf(session: BfdSession, final: boolean): BfdPacket {
  const { state, diagnostic, stated, confirmed } = session;
  return {
    state,
    diagnostic,
    poll: !final && !isSame(stated, confirmed),
    final,
    demand: false,
    multiplier: session.profile.multiplier,
    mine: session.discriminator,
    yours: session.remote?.mine ?? 0,
    transmitUs: Math.round(stated.transmitMs * 1000),
    receiveUs: Math.round(stated.receiveMs * 1000),
    echoUs: session.profile.loopsEcho ? (session.profile.echoMs ?? 0) * 1000 : 0,
  };
}
