import type { Family } from "../base/address.ts";
import { type Merged, sourceOf } from "./merge.ts";
import type { Report } from "./report.ts";
import { VIP_SOURCE } from "./schema-vip-source.ts";
import type { Settings, VipSource } from "./settings.ts";

export function hasVip({ vips, vipSource }: Settings): boolean {
  return vips.length > 0 || vipSource !== undefined;
}

const FAMILIES = { first: [4], ipv4: [4], ipv6: [6], dual: [4, 6] } as const satisfies Record<string, Family[]>;

export function resolveVipSource(merged: Merged, election: string, report: Report): VipSource | undefined {
  const { values, origins, mode } = merged;
  const { name, leases = [] } = values.vip?.wish ?? {};
  // kube-vip's manifests carry these whatever the address is.
  for (const setting of mode === "run" && !name && !merged.refused.has("vip") ? Object.keys(VIP_SOURCE) : []) {
    const origin = origins[setting as keyof typeof VIP_SOURCE];
    if (origin) report.warn(origin.source, "it has no effect unless --vip is a DNS name", "Remove it.");
  }
  if (!values.vip?.wish) return undefined;
  const refuse = (message: string, fix: string): void => report.error(sourceOf(merged, "vip"), message, fix);
  if (values.servers || election === "vrrp")
    refuse(`${values.servers ? "--servers" : "VRRP"} needs a fixed address`, "Give the IP address itself.");
  const hostName = (name ?? values["cluster-name"])?.toLowerCase().split(".")[0] ?? "";
  if (name === undefined && !/^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(hostName)) {
    const fix = "Give a DNS name with --ddns (vip_ddns), or add a --cluster-name of letters, digits and hyphens.";
    refuse("a VIP by DHCP needs a name, by which every member asks for the same lease", fix);
  }
  const leased = name && values.ddns ? FAMILIES[values["dhcp-mode"] ?? values["dns-mode"]] : leases;
  return {
    name,
    hostName: leased.length > 0 ? hostName : undefined,
    families: leased.length > 0 ? leased : values["dns-mode"] === "first" ? "first" : FAMILIES[values["dns-mode"]],
  };
}
