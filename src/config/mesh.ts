import { contains, formatRange } from "../base/range.ts";
import { API_PORT, balancesLocally, balancesVip } from "./balance.ts";
import { isGiven, type Merged, sourceOf } from "./merge.ts";
import type { Report } from "./report.ts";
import type { Name } from "./schema.ts";
import type { Election, Settings } from "./settings.ts";

const IDLE: readonly Name[] = [
  "allow-unnumbered",
  "announce-every",
  "arp-proxy",
  "cluster-name",
  "preference",
  "key-file",
  "strict",
];

/** With servers and no credentials, --pool only says which prefixes go where the VIP goes. */
export function poolFollowsVip(merged: Merged): boolean {
  const { mode, values } = merged;
  const wantsApi = mode === "manager" || isGiven(merged, "kubeconfig") || isGiven(merged, "election");
  return isGiven(merged, "servers") && isGiven(merged, "pool") && !(values.services ?? wantsApi);
}

export function resolveMesh(
  merged: Merged,
  { election, port }: { election: Election["kind"]; port: number | undefined },
  report: Report,
): Pick<Settings, "mesh" | "meshOnTunnel"> {
  const { mode, values, origins, refused } = merged;
  const { servers, vip } = values;
  const source = sourceOf(merged, "servers");
  const balances = balancesVip(merged) || balancesLocally(merged);
  // They are the backends, and a mesh's servers only where the link is WireGuard's.
  if (servers && vip && balances && !poolFollowsVip(merged)) {
    const checked = port ?? values["balance-port"]?.map(({ front, back }) => back ?? front)[0] ?? API_PORT;
    return { mesh: undefined, meshOnTunnel: { servers, port: checked, pools: [], yields: mode === "manager" } };
  }
  if (servers === undefined || vip === undefined) {
    if (servers && values.services && !balances)
      report.warn(source, "it has no effect without a VIP", "Remove it, or add --vip.");
    const isOpen = vip !== undefined && election === "kubernetes" && port !== undefined;
    return {
      mesh: undefined,
      meshOnTunnel: isOpen ? { servers: undefined, port, pools: [], yields: true } : undefined,
    };
  }
  if (values.election === "link" || election === "etcd")
    report.error(sourceOf(merged, "election"), "a mesh has no election", "Remove it, or --servers.");
  // kube-vip's manifests carry such settings whatever the link.
  for (const name of IDLE.filter((each) => origins[each] && (mode === "run" || each === "strict")))
    report.warn(sourceOf(merged, name), "it has no effect on a mesh", "Remove it.");
  const both = servers.find((server) => vip.includes(server));
  if (both) report.error(source, `${both} is the VIP`, "Give the servers' own addresses, and a VIP that no host has.");
  if (values.check === "none")
    report.error(sourceOf(merged, "check"), "on a mesh, only a check shows which server is alive", "Remove it.");
  if (port === undefined && !refused.has("port") && values.check !== "tcp")
    report.error(source, "the servers have no port to be checked on", "Add --port, such as --port 6443.");
  const pools = poolFollowsVip(merged) ? (values.pool ?? []).flatMap(({ ranges }) => ranges) : [];
  for (const pool of pools) {
    const inside = servers.find((server) => contains(pool, server));
    const fix = "Give only the range that the Services' addresses come from.";
    if (inside) report.error(sourceOf(merged, "pool"), `${formatRange(pool)} holds the server ${inside}`, fix);
  }
  const mesh = port === undefined ? undefined : { servers, port, pools, yields: mode === "manager" };
  return { mesh, meshOnTunnel: undefined };
}
