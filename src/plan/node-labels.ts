// kube-vip's labels that say which node has an address.
import { familyOf, type Ip, ipToBytes } from "../base/address.ts";
import type { Labels } from "../base/selector.ts";

export const VIP_LABEL = "kube-vip.io/has-ip";
const SERVICE_LABEL = "service-provided.kube-vip.io/";
const MAX_NAME = 63;

export interface Holding {
  /** `namespace/name`, or undefined for the VIP. */
  readonly service: string | undefined;
  readonly address: Ip;
  /** No other node has it too. */
  readonly isSole: boolean;
}

export interface LabelledNode {
  readonly labels: Labels;
  readonly isReady: boolean;
}

/** A label's value cannot hold colons. */
export function labelValue(address: Ip): string {
  return familyOf(address) === 4 ? address : ipToBytes(address).toString("hex");
}

/** Undefined where the names are too long for a label. */
export function labelKey(service: string | undefined): string | undefined {
  if (service === undefined) return VIP_LABEL;
  const name = service.split("/").reverse().join(".");
  return name.length > MAX_NAME ? undefined : `${SERVICE_LABEL}${name}`;
}

export function serviceOfLabel(key: string): string | undefined {
  return key.startsWith(SERVICE_LABEL) ? key.slice(SERVICE_LABEL.length).split(".").reverse().join("/") : undefined;
}

/** The merge patch for each Node's labels. A dead node cannot take its labels off, so its successor does. */
export function planLabels(
  self: string,
  nodes: ReadonlyMap<string, LabelledNode>,
  holdings: readonly Holding[],
  isOurs: (key: string, value: string) => boolean,
): Map<string, Record<string, string | null>> {
  const wanted = new Map<string, Holding>();
  for (const holding of holdings) {
    const key = labelKey(holding.service);
    if (key && (!wanted.has(key) || familyOf(holding.address) === 4)) wanted.set(key, holding);
  }
  const patches = new Map<string, Record<string, string | null>>();
  for (const [name, { labels, isReady }] of nodes) {
    const isStale = (key: string, value: string): boolean => {
      const ours = wanted.get(key);
      if (name === self) return !ours && isOurs(key, value);
      return !isReady && ours?.isSole === true && labelValue(ours.address) === value;
    };
    const patch: Record<string, string | null> = {};
    for (const [key, value] of Object.entries(labels)) if (isStale(key, value)) patch[key] = null;
    for (const [key, { address }] of name === self ? wanted : [])
      if (labels[key] !== labelValue(address)) patch[key] = labelValue(address);
    if (Object.keys(patch).length > 0) patches.set(name, patch);
  }
  return patches;
}
