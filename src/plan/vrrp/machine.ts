// VRRP's election (RFC 9568 §6.4) for one sync group, as a pure step function. On the wire it is the standard's. The
// fence and the witness only decide when a master puts the addresses on its link.
import { type Ip, ipToBytes, type Mac } from "../../base/address.ts";
import { type Instance, OWNER } from "./config.ts";
import { announceOverLower, extendFence, hold, holderWakeAt, release, sightRival, tickHolder } from "./holder.ts";
import type { Action, Event, Heard, Loss, Member, Role, State, Step, Turn } from "./types.ts";
import { advance, askAgain, PROBES, SILENT, sight, witnessBy, witnessOf } from "./witness.ts";

const NEVER = Number.POSITIVE_INFINITY;
const PROBE_GAP_MS = { least: 1, most: 50 } as const;
/** This close to its end, extending a fence might create the address anew. */
const FENCE_MARGIN_MS = 50;

function newMember(instance: Instance): Member {
  return {
    instance,
    footing: { priority: instance.priority, source: undefined, mac: undefined },
    master: undefined,
    downAt: NEVER,
    isDown: false,
    lowerSince: undefined,
    witness: SILENT,
    advertAt: NEVER,
    fencedAt: -NEVER,
    fencedUntil: NEVER,
    announcedAt: -NEVER,
    announceAgain: { at: NEVER, count: 0 },
    refreshAt: NEVER,
    lookAt: NEVER,
    rival: undefined,
    intruder: undefined,
  };
}

export function initial(instances: readonly Instance[]): State {
  return { role: "idle", isReluctant: false, loss: undefined, members: instances.map(newMember) };
}

export function wakeAt({ role, members }: State): number {
  let at = NEVER;
  for (const member of members) {
    if (role === "backup") at = Math.min(at, member.isDown ? NEVER : member.downAt, member.witness.at);
    else if (role === "claiming") at = Math.min(at, member.advertAt, member.witness.at);
    else if (role === "master") at = Math.min(at, member.advertAt, holderWakeAt(member));
  }
  return at;
}

/**
 * The kernel may have taken the addresses while we did not run. They are still ours if no backup's timer can have run
 * out and nobody has spoken meanwhile: the driver delivers what was queued before anything else.
 */
function hasLapsed({ fencedUntil, advertAt, instance }: Member, now: number, isFromOthers: boolean): boolean {
  const safeUntil = advertAt + (Math.min(3, instance.downAdverts) - 1.5) * instance.intervalMs;
  return now >= fencedUntil - FENCE_MARGIN_MS && (isFromOthers || now >= safeUntil);
}

function take(before: State, now: number, isFromOthers: boolean, rules: (turn: Turn) => void): Step {
  const state = { ...before, members: before.members.map((member) => ({ ...member })) };
  const effects: [number, Action][] = [];
  const turn: Turn = {
    state,
    now,
    act: (member, action) => void effects.push([state.members.indexOf(member), action]),
  };
  // Whoever has the addresses now will be heard within an interval.
  if (state.role === "master" && state.members.some((member) => hasLapsed(member, now, isFromOthers))) {
    become(turn, "backup", "paused");
    for (const member of state.members) arm(turn, member, 1.5 * member.instance.intervalMs);
  }
  rules(turn);
  settle(turn);
  return { state, effects };
}

export function step(before: State, event: Event, now: number): Step {
  return take(before, now, "heard" in event || "mac" in event, (turn) => {
    if (event.kind === "standing") return stand(turn, event);
    if (!("at" in event)) return event.kind === "tick" ? tick(turn) : resign(turn, "idle", "stopped");
    const member = turn.state.members[event.at];
    if (!member) return;
    if (event.kind === "advert") hear(turn, member, event.heard);
    else if (event.kind !== "stripped") notice(turn, member, event.mac, event.kind === "answer");
    else if (turn.state.role === "master") hold(turn, member);
  });
}

/** The state of a group after a reload, from what each of its instances was before. A master stays one. */
export function carryOver(
  parts: readonly { readonly instance: Instance; readonly was?: { readonly state: State; readonly member: Member } }[],
  standing: Event & { readonly kind: "standing" },
  now: number,
): Step {
  const roles = parts.map(({ was }) => was?.state.role);
  const role = (["master", "claiming", "backup", "fault"] as const).find((each) => roles.includes(each)) ?? "idle";
  const isKept = (at: number): boolean => roles[at] === role;
  const members = parts.map(({ instance, was }, at) => ({
    ...(was && isKept(at) ? was.member : newMember(instance)),
    instance,
  }));
  return take({ ...initial([]), role, members }, now, false, (turn) => {
    stand(turn, standing);
    for (const [at, member] of turn.state.members.entries()) {
      const { role: current } = turn.state;
      if (current === "master" || current === "claiming") advertise(turn, member);
      if (current === "master") hold(turn, member);
      else if (!isKept(at) && current !== "fault" && current !== "idle")
        arm(turn, member, current === "backup" ? downMs(turn.state, member) : 0);
    }
  });
}

/** A reluctant member goes last as a backup. As a master it sends 0, which asks any other to take over. */
function rankOf({ isReluctant }: State, { footing }: Member): number {
  return isReluctant ? 0 : footing.priority;
}

function skewMs(state: State, member: Member): number {
  const { version, intervalMs } = member.instance;
  return ((256 - rankOf(state, member)) * (version === 2 ? 1000 : (member.master?.intervalMs ?? intervalMs))) / 256;
}

function downMs(state: State, member: Member): number {
  return member.instance.downAdverts * (member.master ?? member.instance).intervalMs + skewMs(state, member);
}

function arm({ now }: Turn, member: Member, ms: number): void {
  const fitting = Math.min((member.master ?? member.instance).intervalMs / 2, PROBE_GAP_MS.most, ms / PROBES);
  const gapMs = Math.max(PROBE_GAP_MS.least, fitting);
  member.downAt = now + ms;
  member.isDown = false;
  member.witness = member.footing.mac ? witnessBy(now + Math.max(ms, PROBES * gapMs), gapMs) : SILENT;
}

function advertise(turn: Turn, member: Member, plannedAt: number = turn.now): void {
  const { intervalMs } = member.instance;
  member.advertAt = Math.max(plannedAt + intervalMs, turn.now + intervalMs / 2);
  turn.act(member, { kind: "advert", priority: rankOf(turn.state, member) });
}

function become(turn: Turn, role: Role, loss?: Loss): void {
  const { state } = turn;
  const wasMaster = state.role === "master";
  state.role = role;
  if (wasMaster) state.loss = loss;
  for (const member of state.members) {
    if (wasMaster) release(turn, member);
    member.master = undefined;
    member.lowerSince = undefined;
    if (role === "backup") arm(turn, member, downMs(state, member));
  }
}

/** The addresses go first, so that a successor's witness finds silence. */
function resign(turn: Turn, role: "idle" | "fault", loss: Loss): void {
  const wasActive = turn.state.role === "master" || turn.state.role === "claiming";
  become(turn, role, loss);
  if (wasActive) for (const member of turn.state.members) turn.act(member, { kind: "advert", priority: 0 });
}

function stand(turn: Turn, { fitness, footings }: Event & { readonly kind: "standing" }): void {
  const { state } = turn;
  const wasReluctant = state.isReluctant;
  state.isReluctant = fitness === "reluctant";
  for (const [at, member] of state.members.entries()) member.footing = footings[at] ?? member.footing;
  if (fitness === "fault") resign(turn, "fault", "fault");
  else if (fitness === "pending") return;
  else if (state.role === "idle" || state.role === "fault") {
    become(turn, "backup");
    if (state.members.every((member) => rankOf(state, member) === OWNER))
      for (const member of state.members) arm(turn, member, 0);
  } else if (state.role !== "backup" && wasReluctant !== state.isReluctant) {
    for (const member of state.members) advertise(turn, member);
  }
}

function tick(turn: Turn): void {
  const { state, now } = turn;
  const { role } = state;
  for (const member of role === "idle" || role === "fault" ? [] : state.members) {
    if (role === "backup" && now >= member.downAt) member.isDown = true;
    if (role !== "backup" && now >= member.advertAt) {
      advertise(turn, member, member.advertAt);
      if (role === "master") extendFence(turn, member);
    }
    if (role === "master") tickHolder(turn, member);
    else if (now >= member.witness.at) {
      const [witness, targets] = advance(member.witness, now);
      member.witness = witness;
      for (const to of targets) turn.act(member, { kind: "probe", to });
    }
  }
}

/** The moves that a group makes only when all of its instances can. */
function settle(turn: Turn): void {
  const { state, now } = turn;
  const { members } = state;
  const isDue = ({ isDown, witness }: Member): boolean => isDown && (witness.isSilent || witness.holder !== undefined);
  if (state.role === "backup" && members.every(isDue)) {
    become(turn, "claiming");
    for (const member of members) {
      advertise(turn, member);
      if (!member.witness.isSilent) member.witness = askAgain(member.witness, now);
    }
  }
  if (state.role === "claiming" && members.every(({ witness }) => witness.isSilent)) {
    become(turn, "master");
    for (const member of members) hold(turn, member);
  }
}

function isAbove(a: Ip, b: Ip | undefined): boolean {
  return b === undefined || Buffer.compare(ipToBytes(a), ipToBytes(b)) > 0;
}

function hear(turn: Turn, member: Member, heard: Heard): void {
  const { state } = turn;
  if (state.role === "backup") hearAsBackup(turn, member, heard);
  if (state.role !== "master" && state.role !== "claiming") return;
  const { answersLower, answersHigher } = member.instance;
  const rank = rankOf(state, member);
  if (heard.priority > rank || (heard.priority === rank && isAbove(heard.source, member.footing.source))) {
    const hasHeld = state.role === "master";
    become(turn, "backup", state.isReluctant ? "handed-over" : "outranked");
    // After a split the neighbours may know only us. A last advert makes the winner announce.
    if (answersHigher && hasHeld) for (const each of state.members) advertise(turn, each);
    member.master = heard;
    arm(turn, member, downMs(state, member));
    return;
  }
  if (answersLower || heard.priority === 0) advertise(turn, member);
  if (state.role !== "master") return;
  // Each answer puts off the next advert, with which the fence would have been extended.
  extendFence(turn, member);
  announceOverLower(turn, member);
}

function hearAsBackup(turn: Turn, member: Member, heard: Heard): void {
  const { state, now } = turn;
  const { preempt, preemptDelayMs } = member.instance;
  const rank = rankOf(state, member);
  // The answer shows whether the group uses the virtual MAC, which decides whose answers count later.
  if (!member.master && heard.priority > 0 && member.footing.mac) turn.act(member, { kind: "probe", to: undefined });
  const isResigning = heard.priority === 0 && rank > 0;
  const hadResigned = member.master?.priority === 0 && rank > 0;
  member.master = heard;
  if (isResigning) {
    // A reluctant master says so again and again, which must not put off the takeover.
    if (!hadResigned || member.downAt > now + skewMs(state, member)) arm(turn, member, skewMs(state, member));
    return;
  }
  const mayPreempt = heard.priority < rank && (preempt || rank === OWNER);
  member.lowerSince = mayPreempt ? (member.lowerSince ?? now) : undefined;
  if (member.lowerSince === undefined || now - member.lowerSince < preemptDelayMs)
    arm(turn, member, downMs(state, member));
}

function notice(turn: Turn, member: Member, mac: Mac, isAnswer: boolean): void {
  const { state, now } = turn;
  if (member.footing.mac === undefined) return;
  if (state.role === "backup" || state.role === "claiming") {
    const witness = sight(member.witness, mac, isAnswer, now);
    const isAlive = witness.answers > member.witness.answers;
    member.witness = isAlive && state.role === "claiming" ? askAgain(witness, now) : witness;
  } else if (state.role === "master") {
    const verdict = sightRival(turn, member, mac, isAnswer);
    if (verdict === "new") {
      advertise(turn, member);
      extendFence(turn, member);
    }
    if (verdict !== "yield") return;
    become(turn, "claiming", "rival");
    member.witness = witnessOf(mac, now);
    // keepalived does not know that we were here, and so would not announce again.
    if (mac !== member.footing.mac) turn.act(member, { kind: "refer", mac });
  }
}
