import { type Merged, sourceOf } from "./merge.ts";
import type { Given, Report } from "./report.ts";
import type { Name } from "./schema.ts";
import type { Settings } from "./settings.ts";

const OTHER_WAYS: readonly Name[] = ["announce", "service-announce", "bgp-peer", "servers"];
const IDLE: readonly Name[] = ["pool", "upnp", "service-vlan", "preference", "service-role"];

/** kube-vip's WireGuard mode, if `given` switches it on. It replaces every other way to announce. */
export function withGateway<S extends Pick<Settings, "election" | "balance" | "vipSource">>(
  settings: S,
  given: Given | undefined,
  merged: Merged,
  report: Report,
): S {
  if (!given) return settings;
  if (settings.election.kind !== "kubernetes")
    report.error(given.source, "WireGuard mode needs the kubernetes election", "Remove the other election.");
  if (settings.vipSource)
    report.error(given.source, "a tunnel's address cannot come from DNS or DHCP", "Give the VIP as an IP address.");
  for (const name of OTHER_WAYS.filter((each) => merged.origins[each]))
    report.error(sourceOf(merged, name), "vip_wireguard is true as well", "Switch one off.");
  for (const name of IDLE.filter((each) => merged.origins[each] && merged.values[each] !== false))
    report.warn(sourceOf(merged, name), "it has no effect in WireGuard mode", "Remove it.");
  if (settings.balance)
    report.warn(given.source, "the holder's own API server takes every connection", "Set lb_enable to false.");
  return { ...settings, gateway: true, balance: undefined, meshOnTunnel: undefined };
}
