import type { Labels } from "../../base/selector.ts";
import { parseGoSeconds } from "../../config/kube-vip/go.ts";
import type { Service } from "../../plan/services/types.ts";

/** The longest is the most that version 2 of the standard allows. */
const LEASE_SECONDS = { least: 10, usual: 3600, most: 604_800 };

export function readUpnp(annotations: Labels): Service["upnp"] {
  if (annotations["kube-vip.io/forwardUPNP"]?.trim().toLowerCase() !== "true") return undefined;
  const written = annotations["kube-vip.io/upnp-lease-duration"]?.trim();
  const seconds = written ? (parseGoSeconds(written) ?? 0) : LEASE_SECONDS.usual;
  return seconds >= LEASE_SECONDS.least && seconds <= LEASE_SECONDS.most ? Math.round(seconds) : "bad-duration";
}
