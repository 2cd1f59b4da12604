// One instance as `buoy status`, the log and the metrics tell of it.
import { addressesOf, type Instance } from "../../plan/vrrp/config.ts";
import type { Loss } from "../../plan/vrrp/types.ts";
import type { AddressStatus } from "../status.ts";
import type { InstanceView } from "./messages.ts";
import type { VrrpStatus } from "./types.ts";

export interface Local {
  readonly node: string;
  readonly isDrained: boolean;
  /** Why this node fails buoy's own check. */
  readonly illness: string | undefined;
  readonly isStopping: boolean;
  readonly warnings: AddressStatus["warnings"];
}

export const LOSSES: Readonly<Record<Loss, string>> = {
  outranked: "a member of higher priority was heard",
  "handed-over": "another member took over, as this one had asked",
  fault: "this instance has a fault",
  paused: "buoy did not run for so long that the fence ended",
  rival: "another host took the address, and does not hear this one",
  stopped: "buoy is stopping",
};

type Verdict = readonly [state: string, reason: string, why: string, fix?: string];

function judge(
  { role, master, blocker, fault, priority }: InstanceView,
  { isDrained, illness, isStopping }: Local,
): Verdict {
  if (isStopping) return ["standby", "stopped", LOSSES.stopped];
  if (role === "fault") return ["blocked", fault?.id ?? "fault", fault?.message ?? LOSSES.fault, fault?.fix];
  if (role === "idle")
    return ["listening", "starting", "it waits for the start-up delay, or for a script's first result"];
  if (role === "master" && (isDrained || illness))
    return [
      "holding",
      "vrrp-last-resort",
      `it ${isDrained ? "is drained" : "fails its check"}, but no other member takes over`,
    ];
  if (role === "master") return ["holding", "vrrp-master", `it is the master, at priority ${priority}`];
  if (blocker) {
    const fix =
      "If its daemon was killed, the address ends with buoy's fence, but after keepalived it must be removed by hand. " +
      "Otherwise let IP protocol 112 pass between the members. If that MAC answers on behalf of others, name it with --arp-proxy.";
    return [
      "blocked",
      "vrrp-still-answered",
      `${blocker} still answers for the address, though VRRP has elected this node`,
      fix,
    ];
  }
  if (role === "claiming") return ["claiming", "vrrp-claiming", "it waits for the last holder to let go"];
  if (!master) return ["listening", "listening", "it listens for a master"];
  if (master.priority === 0) return ["standby", "vrrp-resigning", "the master asks another member to take over"];
  return ["standby", "vrrp-master", `it is the master, at priority ${master.priority}`];
}

/** VRRP carries no names, so another holder is given by its address or, if only the witness finds it, its MAC. */
export function holderOf({ role, blocker, master }: InstanceView, { node, isStopping }: Local): string | null {
  return isStopping ? null : role === "master" ? node : (blocker ?? master?.source ?? null);
}

export function statusOf(
  instance: Instance,
  group: string | undefined,
  view: InstanceView,
  local: Local,
  since: string | null,
): AddressStatus[] {
  const { name, id, version, intervalMs } = instance;
  const { role, priority, master, failing } = view;
  const { node, isDrained, illness } = local;
  const [state, reason, why, fix] = judge(view, local);
  const well = role !== "fault" && !illness && failing.length === 0;
  const vrrp: VrrpStatus = {
    ...{ instance: name, group: group ?? null, id, version, intervalMs, state: role, priority },
    basePriority: instance.priority,
    masterPriority: role === "master" ? priority : (master?.priority ?? null),
    failing: failing.map((each) => each.name),
  };
  const unwell = illness
    ? [{ id: "unwell", message: illness, fix: "Until it passes, any other member goes first." }]
    : [];
  return addressesOf(instance).map(({ ip, link = instance.link }) => ({
    address: ip,
    holder: holderOf(view, local),
    since,
    why,
    reason,
    fix: fix ?? null,
    successor: null,
    confirmed: null,
    decidedBy: "vrrp",
    claim: null,
    members: [{ node, mac: view.mac ?? "", role: state, well, drained: isDrained, preference: priority }],
    drained: isDrained ? [node] : [],
    warnings: [...view.warnings, ...unwell, ...local.warnings],
    local: { node, state, interface: link },
    vrrp,
  }));
}
