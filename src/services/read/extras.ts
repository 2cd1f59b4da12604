// What a Service asks for beside an address.
import { type Labels, type Selector, selectorOf } from "../../base/selector.ts";
import { quote } from "../../config/report.ts";
import type { Scope } from "../../config/settings.ts";
import { parseVlan } from "../../config/values/vlans.ts";
import { type EgressWish, noEgress, readEgress } from "../../plan/services/egress/wish.ts";
import type { Problem } from "../../plan/services/types.ts";

export const EGRESS_NOTES = {
  4: "kube-vip.io/active-endpoint",
  6: "kube-vip.io/active-endpoint-ipv6",
  table: "kube-vip.io/egress-nftables-table",
} as const;

export interface ServiceExtras {
  readonly egress?: EgressWish;
  /** Only beside `egress`. It is never empty, which would match every pod. */
  readonly podSelector?: Selector;
  /** Those of `EGRESS_NOTES` that it has. */
  readonly egressNotes?: Labels;
  readonly flushesConntrack?: true;
  /** The allowed VLAN link that it asks for. */
  readonly vlan?: string;
  readonly caveat?: Problem;
}

function egressOf(annotations: Labels, selector: Labels, scope: Scope): ServiceExtras {
  const reading = readEgress(annotations);
  if (!reading) return {};
  if (!scope.egress)
    return { caveat: noEgress("egress is off", "Start buoy with --egress, and let it list and watch pods.") };
  if (scope.way === "mesh")
    return { caveat: noEgress("its address is on a WireGuard mesh", "Remove the annotation kube-vip.io/egress.") };
  if (Object.keys(selector).length === 0)
    return { caveat: noEgress("it has no selector", "Select its pods: endpoints written by hand are not trusted.") };
  return reading.wish ? { egress: reading.wish, podSelector: selectorOf(selector) } : { caveat: reading.problem };
}

/** `link` is set even beside a fault, so that an address which the Service has already is not announced on another. */
export function readVlan(annotations: Labels, scope: Scope): { link?: string; vlan?: string; fault?: Problem } {
  const asked = annotations["kube-vip.io/serviceVLAN"]?.trim().slice(0, 127);
  if (!asked) return {};
  const refuse = (why: string, fix: string): { link: string; fault: Problem } => ({
    link: asked,
    fault: { id: "vlan-refused", message: `it asks for the VLAN link ${quote(asked)}, ${why}`, fix },
  });
  if (!parseVlan(asked))
    return refuse("which is not PARENT.TAG in at most 15 characters", "Write it as eth0.100, with a tag below 4095.");
  if (scope.way !== "link") return refuse("but its address is routed", "Remove kube-vip.io/serviceVLAN.");
  if (!scope.vlans?.includes(asked))
    return refuse("which buoy may not make", `Start buoy with --service-vlan ${asked} (BUOY_SERVICE_VLAN).`);
  return { link: asked, vlan: asked };
}

export function readExtras(annotations: Labels, selector: Labels, scope: Scope): ServiceExtras {
  const notes = Object.values(EGRESS_NOTES).flatMap((key) => (key in annotations ? [[key, annotations[key]]] : []));
  return {
    ...egressOf(annotations, selector, scope),
    ...(scope.egress && notes.length > 0 && { egressNotes: Object.fromEntries(notes) }),
    ...(annotations["kube-vip.io/flush-conntrack"] === "true" && { flushesConntrack: true }),
  };
}
