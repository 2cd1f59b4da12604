import type { Ip } from "../base/address.ts";
import { isGiven, type Merged, sourceOf } from "./merge.ts";
import type { Report } from "./report.ts";
import type { Check, Election } from "./settings.ts";

export const API_PORT = 6443;

/** Clients connect to `front`, and the servers listen on `back`. */
export interface PortPair {
  readonly front: number;
  readonly back: number;
}

export interface BalanceSettings {
  /** Of the VIPs. */
  readonly ports: readonly PortPair[];
  /** Of loopback. */
  readonly localPorts: readonly PortPair[];
  /** Undefined means the control-plane Nodes. */
  readonly servers: readonly Ip[] | undefined;
  /** The servers' port to which `check` applies. */
  readonly checkedPort: number;
  readonly check: Exclude<Check, { kind: "none" }>;
  readonly checkEveryMs: number;
}

/** A refused value counts as yes, which draws no complaint about what would follow from no. */
export function balancesVip(merged: Merged): boolean {
  return merged.values.balance ?? (isGiven(merged, "balance") || isGiven(merged, "balance-port"));
}

export function balancesLocally(merged: Merged): boolean {
  return isGiven(merged, "balance-local");
}

export function resolveBalance(
  merged: Merged,
  known: { election: Election["kind"]; port: number | undefined; check: Check; kubeVipPort: number | undefined },
  report: Report,
): BalanceSettings | undefined {
  const { mode, values, origins } = merged;
  const [onVip, onLoopback] = [balancesVip(merged), balancesLocally(merged)];
  for (const name of ["balance-port", "balance-check", "balance-check-every"] as const)
    if (mode === "run" && origins[name] && !onVip && (!onLoopback || name === "balance-port"))
      report.warn(sourceOf(merged, name), "it has no effect while balancing is off", "Add --balance, or remove it.");
  if (!onVip && !onLoopback) return undefined;

  const usual = known.port ?? API_PORT;
  const given = values["balance-port"] ?? [{ front: known.kubeVipPort ?? usual, back: usual }];
  const ports = onVip ? given.map(({ front, back = front }) => ({ front, back })) : [];
  const localPorts = (values["balance-local"] ?? []).map(({ front, back = usual }) => ({ front, back }));
  const source = sourceOf(merged, onLoopback ? "balance-local" : origins.balance ? "balance" : "balance-port");
  if (known.election !== "kubernetes" && !isGiven(merged, "servers")) {
    // Charts and installers set lb_enable by default, so it must never cost the VIP.
    const say = mode === "manager" && !onLoopback ? "warn" : "error";
    const nodes = known.election === "vrrp" ? "" : ", or give a --kubeconfig with which to read the Nodes";
    const fix = `Name them with --servers${nodes}.`;
    report[say](source, "there are no servers to spread connections over", fix);
  }
  if (
    onVip &&
    !isGiven(merged, "vip") &&
    !isGiven(merged, "keepalived-conf") &&
    (onLoopback || values.services || values.pool)
  )
    report.error(
      sourceOf(merged, origins.balance ? "balance" : "balance-port"),
      "there is no VIP to balance",
      "Add --vip, or remove it.",
    );
  const looksHere = known.election === "kubernetes" || values.vip !== undefined || isGiven(merged, "keepalived-conf");
  if (looksHere && localPorts.some(({ front }) => front === usual))
    report.error(
      source,
      `port ${usual} of loopback is where buoy checks this node's own server`,
      `Use another, as 7445:${usual}.`,
    );
  const own = values.servers?.find((server) => values.vip?.includes(server));
  if (own && onVip) report.error(sourceOf(merged, "servers"), `${own} is the VIP`, "Give the servers' own addresses.");

  const kind = values["balance-check"];
  const followed = known.check.kind === "none" ? ({ kind: "tcp", port: usual } as const) : known.check;
  return {
    ports,
    localPorts,
    servers: values.servers,
    checkedPort: usual,
    check: kind === "auto" ? followed : { kind, port: usual },
    checkEveryMs: values["balance-check-every"],
  };
}
