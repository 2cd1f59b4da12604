// What a master does besides advertising: the fence, announcements, and looking out for a second holder.
import type { Mac } from "../../base/address.ts";
import type { Member, Turn } from "./types.ts";

const NEVER = Number.POSITIVE_INFINITY;
const LOOK_MS = { usual: 2000, withIntruder: 10_000 } as const;
/** The first probe waits, so that VRRP can settle the matter. */
const RIVAL = { firstMs: 50, gapMs: 150, unanswered: 3 } as const;
/** Answers after which we yield. Of two buoys the lower MAC goes first. A rival that outlasts that will never go. */
const PATIENCE = { lower: 2, higher: 5 } as const;
const BURST_EVERY_MS = 1000;
/** A port in hairpin mode sends our own announcements back, and a virtual MAC does not tell them from a rival's. */
const ECHO_MS = 100;

export function fence(turn: Turn, member: Member): void {
  member.fencedAt = turn.now;
  member.fencedUntil = turn.now + member.instance.fenceSeconds * 1000;
  turn.act(member, { kind: "fence" });
}

/** Only ever with an advert, so that the backups' timers and the fence start together. */
export function extendFence(turn: Turn, member: Member): void {
  if (turn.now - member.fencedAt >= (member.instance.fenceSeconds * 1000) / 3) fence(turn, member);
}

function announce(turn: Turn, member: Member, count: number): void {
  member.announcedAt = turn.now;
  if (count > 0) turn.act(member, { kind: "announce", count });
}

function burst(turn: Turn, member: Member, count: number, againMs: number): void {
  announce(turn, member, count);
  member.announceAgain = { at: againMs > 0 ? turn.now + againMs : NEVER, count };
}

export function hold(turn: Turn, member: Member): void {
  const { repeat, againMs, refreshMs } = member.instance.cadence;
  fence(turn, member);
  burst(turn, member, Math.max(1, repeat), againMs);
  member.refreshAt = refreshMs > 0 ? turn.now + refreshMs : NEVER;
  member.lookAt = turn.now + LOOK_MS.usual;
}

export function release(turn: Turn, member: Member): void {
  turn.act(member, { kind: "withdraw" });
  member.rival = undefined;
  member.intruder = undefined;
}

export function announceOverLower(turn: Turn, member: Member): void {
  const { lowerRepeat, lowerAgainMs } = member.instance.cadence;
  const allowedAt = member.announcedAt + BURST_EVERY_MS;
  if (turn.now >= allowedAt) burst(turn, member, lowerRepeat, lowerAgainMs);
  else if (lowerRepeat > 0) member.refreshAt = Math.min(member.refreshAt, allowedAt);
}

export function holderWakeAt({ announceAgain, refreshAt, rival, lookAt }: Member): number {
  return Math.min(announceAgain.at, refreshAt, rival?.at ?? lookAt);
}

export function tickHolder(turn: Turn, member: Member): void {
  const { now } = turn;
  const { cadence, virtualLink } = member.instance;
  const { rival, announceAgain } = member;
  if (now >= announceAgain.at) burst(turn, member, announceAgain.count, 0);
  if (now >= member.refreshAt) {
    announce(turn, member, cadence.refreshRepeat);
    member.refreshAt = cadence.refreshMs > 0 ? now + cadence.refreshMs : NEVER;
  }
  if (!rival) {
    if (now < member.lookAt) return;
    member.lookAt = now + LOOK_MS.usual;
    member.intruder = undefined;
    // With a virtual MAC, a switch that answers from its cache would pass for a rival.
    if (member.footing.mac && !virtualLink) turn.act(member, { kind: "probe", to: undefined });
  } else if (now >= rival.at && rival.unanswered < RIVAL.unanswered) {
    member.rival = { ...rival, at: now + RIVAL.gapMs, unanswered: rival.unanswered + 1 };
    // A frame to our own virtual MAC would not leave our port of the switch.
    turn.act(member, { kind: "probe", to: rival.mac === member.footing.mac ? undefined : rival.mac });
  } else if (now >= rival.at) {
    member.rival = undefined;
    member.lookAt = now + LOOK_MS.usual;
    // It has gone, and the neighbours may have followed it.
    if (rival.hasAnnounced || rival.answers > 0) announce(turn, member, Math.max(1, cadence.lowerRepeat));
  }
}

/** `new`: a rival was noticed, which an advert may send away. `yield`: it does not hear us, and stays. */
export function sightRival(turn: Turn, member: Member, mac: Mac, isAnswer: boolean): "new" | "yield" | undefined {
  const { rival, footing } = member;
  if (footing.mac === undefined) return undefined;
  if (mac === footing.mac && (isAnswer ? !rival : turn.now - member.announcedAt < ECHO_MS)) return undefined;
  if (!rival || (!isAnswer && !rival.hasAnnounced && mac !== rival.mac)) {
    member.rival = { mac, hasAnnounced: !isAnswer, at: turn.now + RIVAL.firstMs, answers: 0, unanswered: 0 };
    return "new";
  }
  if (mac !== rival.mac) return undefined;
  if (!isAnswer) member.rival = { ...rival, hasAnnounced: true };
  if (!isAnswer || rival.unanswered === 0) return undefined;
  const answers = rival.answers + 1;
  member.rival = { ...rival, answers, unanswered: 0 };
  // A buoy learns from this that it is not alone, and shows by its own announcement that it is a master.
  if (answers === 1 && mac !== footing.mac) announce(turn, member, 1);
  if (answers < (footing.mac < mac && rival.hasAnnounced ? PATIENCE.lower : PATIENCE.higher)) return undefined;
  if (rival.hasAnnounced) return "yield";
  // Many hosts answer for an address that they do not serve. None of those takes it from a master.
  member.rival = undefined;
  member.intruder = mac;
  member.lookAt = turn.now + LOOK_MS.withIntruder;
  return undefined;
}
