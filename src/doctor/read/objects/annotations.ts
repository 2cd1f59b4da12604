import { closest } from "../../../config/suggest.ts";
import { REQUEST_KEYS } from "../../model/services.ts";
import { type Tree, toData } from "../../text/tree.ts";
import type { Notes } from "../notes.ts";

const KUBE_VIP = `loadbalancerIPs ignore serviceInterface serviceVLAN leaseName forcePerServiceElection
  allow-reconcile-without-endpoints ignore-service-security vipHost hwaddr requestedIP loadbalancerHostname macvlanName
  dhcp-broadcast rp_filter ddns forwardUPNP upnp-lease-duration egress egress-ipv6 egress-internal
  egress-destination-ports egress-source-ports egress-allowed-networks egress-denied-networks
  egress-no-internal-traffic egress-detect-api-server active-endpoint active-endpoint-ipv6 egress-nftables-table
  flush-conntrack`.split(/\s+/);
const METALLB = ["address-pool", "loadBalancerIPs", "allow-shared-ip", "ip-allocated-from-pool"];

/** The names that each prefix takes. */
const NAMES: ReadonlyMap<string, readonly string[]> = new Map([
  ["kube-vip.io", KUBE_VIP],
  ["metallb.io", METALLB],
  ["metallb.universe.tf", METALLB],
  ["lbipam.cilium.io", ["ips", "sharing-key", "sharing-cross-namespace", "sharing-permit-different-pods"]],
  ["io.cilium", ["lb-ipam-ips", "lb-ipam-sharing-key", "lb-ipam-sharing-cross-namespace"]],
  ["projectcalico.org", ["loadBalancerIPs", "ipv4pools", "ipv6pools"]],
]);

export const SHARING_KEYS = [
  "metallb.io/allow-shared-ip",
  "metallb.universe.tf/allow-shared-ip",
  "lbipam.cilium.io/sharing-key",
  "io.cilium/lb-ipam-sharing-key",
];

/** The keys that choose a Service's address. */
export const ADDRESS_KEYS: readonly string[] = [
  ...Object.values(REQUEST_KEYS).flat(),
  "metallb.io/address-pool",
  "metallb.universe.tf/address-pool",
];

/** The key that was probably meant, if `key` is not one itself. */
function meantKey(key: string): string | undefined {
  const [written = "", name = ""] = key.split("/", 2);
  if (key.length > 100 || NAMES.get(written)?.includes(name)) return undefined;
  const prefix = closest(written, NAMES.keys()) ?? (written.startsWith("metallb") ? "metallb.io" : "");
  const meant = closest(name, NAMES.get(prefix) ?? []);
  return meant && `${prefix}/${meant}`;
}

/** Finds the keys that a load balancer passes over: misspelt annotations, and annotations among the labels. */
export function noteStrayKeys(metadata: Tree, spec: Tree, notes: Notes): void {
  const annotations = metadata.get("annotations");
  const inForce = new Set([spec.get("loadBalancerIP").text, ...ADDRESS_KEYS.map((key) => annotations.get(key).text)]);
  for (const [key, value] of annotations.entries()) {
    if (
      NAMES.has(key.split("/", 1)[0] ?? "") &&
      value.text &&
      value.branch &&
      typeof toData(value.branch) !== "string"
    ) {
      const message = `The annotation ${key} is not text in YAML, so the API server refuses the Service.`;
      // kustomize puts the quotes in.
      notes.flaw("setting-invalid", "warning", value.at, message, `Write "${value.text}".`);
    }
    const meant = meantKey(key);
    if (!meant) continue;
    const isHarmless = annotations.get(meant).exists || inForce.has(value.text);
    const message = `No load balancer reads the annotation ${key}, so it has no effect.`;
    notes.flaw("setting-unknown", isHarmless ? "info" : "warning", value.at, message, `Rename it to ${meant}.`);
  }
  for (const key of [...ADDRESS_KEYS, ...SHARING_KEYS]) {
    const label = metadata.get("labels", key);
    if (!label.exists || annotations.get(key).exists) continue;
    const message = `${key} is a label here, and is read only as an annotation.`;
    const severity = inForce.has(label.text) ? "info" : "warning";
    notes.flaw("setting-ignored", severity, label.at, message, "Move it to metadata.annotations.");
  }
}
