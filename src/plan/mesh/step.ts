import type { Ip } from "../../base/address.ts";
import type { Time } from "../ownership/types.ts";
import { choose, verdictOn } from "./choose.ts";
import { aged, answered, inDoubt, newTrack, nextChange, nextTry, type Pace, type Track, tried } from "./track.ts";
import type { MeshConfig, MeshEffect, MeshEvent, MeshState, Site, Target } from "./types.ts";

export interface Step {
  readonly state: MeshState;
  readonly effects: readonly MeshEffect[];
}

/** The VIP is what clients use, so it is tried often. The servers need only be known when it fails. */
const EVERY_MS = { vip: 200, server: 1000, urgent: 200, urgentUrl: 500 };
/** A death just after a pass is found in 200 + 550 ms, with nine tries unanswered. */
const CONNECTION: Pace = { doubtMs: 150, hurryMs: 50, silenceMs: 550 };
const REQUEST: Pace = { doubtMs: 500, hurryMs: 250, silenceMs: 1500 };
/** A timer that is later than this shows that the process was not running. */
export const LATE_MS = 20;

export const START: MeshState = {
  site: undefined,
  tracks: new Map(),
  choice: undefined,
  vip: undefined,
  leftAt: new Map(),
  looked: false,
  wakeAt: Number.POSITIVE_INFINITY,
};

export function paceOf({ byUrl, deadAfterMs }: Pick<MeshConfig, "byUrl" | "deadAfterMs">, target: Target): Pace {
  const pace = byUrl && target !== "vip" ? REQUEST : CONNECTION;
  if (deadAfterMs <= pace.silenceMs) return pace;
  // A longer patience is for a slower path, and needs no more tries.
  const scale = deadAfterMs / pace.silenceMs;
  return { doubtMs: pace.doubtMs * scale, hurryMs: pace.hurryMs * scale, silenceMs: deadAfterMs };
}

/** The driver owes a `tick` at `wakeAt`, and a `pointed` whenever it has found or made the VIP lead to the choice. */
export function step(config: MeshConfig, before: MeshState, event: MeshEvent, now: Time): Step {
  const pausedMs = now - before.wakeAt > LATE_MS ? now - before.wakeAt : 0;
  const effects: MeshEffect[] = [];
  let state = withTracks(absorb(config, before, event, now), (track, target) =>
    aged(track, paceOf(config, target), now, pausedMs),
  );

  const choice = choose(config, state, now);
  if (choice !== state.choice) {
    const leftAt = choice?.cause.code === "no-vip" ? new Map(state.leftAt).set(choice.cause.left, now) : state.leftAt;
    state = { ...state, choice, leftAt, vip: undefined };
    effects.push({ kind: "reconcile" });
  }

  // `wg syncconf` takes our entry away and tells nobody. It must be mended before the server gets the blame.
  const doubted = state.vip !== undefined && inDoubt(state.vip, paceOf(config, "vip"), now);
  if (doubted && !state.looked) effects.push({ kind: "reconcile" });

  const chosen = choice && state.tracks.get(choice.server);
  const ailing = choice && chosen && (chosen.verdict !== "well" || inDoubt(chosen, paceOf(config, choice.server), now));
  const urgent = doubted || ailing || state.vip?.verdict !== "well";
  const troubleSince = (doubted ? state.vip : ailing ? chosen : undefined)?.waitingSince;
  const everyMs = (target: Target, { triedAt }: Track): number => {
    // A server's tries of its own VIP can only raise a warning.
    if (target === "vip") return choice?.server === state.site?.self ? EVERY_MS.server : EVERY_MS.vip;
    // Only a pass from after the trouble began makes a server the next choice.
    if (troubleSince !== undefined && triedAt <= troubleSince) return CONNECTION.hurryMs;
    if (!urgent && target !== state.site?.self) return EVERY_MS.server;
    return config.byUrl ? EVERY_MS.urgentUrl : EVERY_MS.urgent;
  };
  let wakeAt = Number.POSITIVE_INFINITY;
  state = withTracks(state, (track, target) => {
    const pace = paceOf(config, target);
    const due = now >= nextTry(track, pace, everyMs(target, track));
    if (due) effects.push({ kind: "try", target });
    const next = due ? tried(track, now) : track;
    wakeAt = Math.min(wakeAt, nextChange(next, pace, everyMs(target, next)));
    return next;
  });
  return { state: { ...state, looked: doubted, wakeAt }, effects };
}

function absorb(config: MeshConfig, state: MeshState, event: MeshEvent, now: Time): MeshState {
  switch (event.kind) {
    case "tick":
      return state;
    case "site":
      return withSite(config, state, event.site, now);
    case "pointed":
      if (!state.site || event.server !== state.choice?.server || (state.vip && !event.changed)) return state;
      return { ...state, vip: newTrack(now) };
    case "answer": {
      const next = withTracks(state, (track, target) =>
        target === event.target ? answered(track, event.triedAt, event.fault) : track,
      );
      const server = state.choice?.server;
      const rose = server && verdictOn(state, server) === "down" && verdictOn(next, server) === "well";
      // That the VIP failed while its server was down does not show that the server lacks it.
      return rose && next.vip?.verdict === "down" ? { ...next, vip: newTrack(now) } : next;
    }
  }
}

/** A server that no peer covers is not tried: the try would leave by the default route. */
function withSite({ servers }: MeshConfig, state: MeshState, site: Site | undefined, now: Time): MeshState {
  const reached = servers.filter((server) => server === site?.self || site?.peers.has(server));
  const tracks = new Map(reached.map((server) => [server, state.tracks.get(server) ?? newTrack(now)]));
  return { ...state, site, tracks, vip: state.choice && tracks.has(state.choice.server) ? state.vip : undefined };
}

function withTracks(state: MeshState, change: (track: Track, target: Target) => Track): MeshState {
  const tracks = new Map<Ip, Track>();
  for (const [server, track] of state.tracks) tracks.set(server, change(track, server));
  return { ...state, tracks, vip: state.vip && change(state.vip, "vip") };
}
