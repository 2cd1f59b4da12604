// Whether the nodes that Services' addresses lead to are alive.
import type { Ip } from "../../base/address.ts";
import type { Time } from "../ownership/types.ts";
import { LATE_MS } from "./step.ts";
import { aged, answered, inDoubt, newTrack, nextChange, nextTry, type Pace, type Track, tried } from "./track.ts";

/** The kubelet's, which firewalls between nodes leave open. */
export const PULSE_PORT = 10250;
const EVERY_MS = 200;
/** After this host's own outage every node returns, each at its own moment, and the first must not get everything. */
const RECOVERY_MS = 1000;

/** An `unsure` node keeps its addresses, and takes none from a dead one. */
export type Health = "unknown" | "well" | "unsure" | "down";

interface Pulse {
  readonly track: Track;
  readonly downAt: Time;
  readonly health: Health;
}

export interface Pulses {
  readonly nodes: ReadonlyMap<Ip, Pulse>;
  readonly wakeAt: Time;
}

export type PulseEvent =
  | { readonly kind: "tick" }
  | { readonly kind: "watch"; readonly nodes: ReadonlySet<Ip> }
  | { readonly kind: "answer"; readonly node: Ip; readonly triedAt: Time; readonly fault: string | undefined };

export const NO_PULSES: Pulses = { nodes: new Map(), wakeAt: Number.POSITIVE_INFINITY };

/** The driver owes an answer for each of `tries`, and a `tick` at `wakeAt`. `changed` is about some node's health. */
export function stepPulses(
  pace: Pace,
  before: Pulses,
  event: PulseEvent,
  now: Time,
): { readonly state: Pulses; readonly tries: readonly Ip[]; readonly changed: boolean } {
  const pausedMs = now - before.wakeAt > LATE_MS ? now - before.wakeAt : 0;
  const nodes = new Map<Ip, Pulse>();
  const tries: Ip[] = [];
  let wakeAt = Number.POSITIVE_INFINITY;
  let changed = false;
  for (const node of event.kind === "watch" ? event.nodes : before.nodes.keys()) {
    const last = before.nodes.get(node);
    let track = last?.track ?? newTrack(now);
    if (event.kind === "answer" && event.node === node) track = answered(track, event.triedAt, event.fault);
    track = aged(track, pace, now, pausedMs);
    if (now >= nextTry(track, pace, EVERY_MS)) {
      tries.push(node);
      track = tried(track, now);
    }
    const downAt = track.verdict === "down" ? now : (last?.downAt ?? Number.NEGATIVE_INFINITY);
    const isUnsure = track.verdict !== "down" && (inDoubt(track, pace, now) || now < downAt + RECOVERY_MS);
    const health = isUnsure ? "unsure" : track.verdict;
    changed ||= health !== (last?.health ?? "unknown");
    nodes.set(node, { track, downAt, health });
    wakeAt = Math.min(wakeAt, nextChange(track, pace, EVERY_MS));
  }
  return { state: { nodes, wakeAt }, tries, changed };
}
