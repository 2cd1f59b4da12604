import { surveyLoopback } from "../announce/routes/loopback.ts";
import type { Ip } from "../base/address.ts";
import { OperatorError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { printable } from "../base/text.ts";
import type { Settings, VipSource } from "../config/settings.ts";
import type { AddressStatus } from "../elect/status.ts";
import { requireCapabilities } from "../linux/capabilities.ts";
import { openRtnetlink, type Rtnetlink } from "../linux/rtnetlink.ts";
import type { Problem } from "../plan/services/types.ts";
import { isFenced } from "../proto/rtnetlink.ts";
import { type Overseer, runDaemon } from "./daemon.ts";
import { fitToTunnels } from "./mesh/settings.ts";
import { surveyHost } from "./survey.ts";
import { VipFinder } from "./vip-finder.ts";

const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1"] as const;
const REVIEW_MS = 500;
/** A refused lease is mostly followed by another, and two families seldom come at the same moment. */
const SETTLE_MS = 1500;

/** DNS and DHCP may name anything: the node's own address, or the gateway. `own` is what this daemon has now. */
function objectionTo(
  vips: readonly Ip[],
  own: readonly Ip[],
  given: Settings,
  netlink: Rtnetlink,
): Problem | undefined {
  const refuse = (message: string): Problem => {
    return { id: "address-unusable", message, fix: "Mend the DNS record, or the DHCP server's range." };
  };
  const fresh = vips.filter((vip) => !own.includes(vip));
  const taken = netlink.addresses().find((each) => fresh.includes(each.ip));
  // At the start, such an address may be kube-vip's, which the survey can tell.
  if (taken && own.length > 0 && !isFenced(taken)) return refuse(`${taken.ip} is this host's own address`);
  try {
    const { settings } = fitToTunnels({ ...given, vips: fresh }, netlink, () => {});
    if (fresh.length === 0 || settings.mesh) return undefined;
    if (settings.routing.way === "link") surveyHost(settings, netlink);
    else surveyLoopback(netlink, fresh, settings.leftoverPrefixes);
    return undefined;
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    return { ...refuse(`cannot use ${fresh.join(" and ")}: ${error.message}`), fix: error.fix };
  }
}

/** What status, readiness and doctor are shown while there is no address. */
function lacking({ nodeName, interface: link = "" }: Settings, source: VipSource, problem?: Problem): AddressStatus {
  return {
    address: (source.families[0] === 6 ? "::" : "0.0.0.0") as Ip,
    ...{ holder: null, since: null, successor: null, confirmed: null, claim: null, decidedBy: "link" },
    ...{ members: [], drained: [], warnings: [] },
    why: `${source.name ?? "the VIP"} has no address${problem ? `: ${problem.message}` : " yet"}`,
    reason: problem?.id ?? "awaiting-address",
    fix: problem?.fix ?? null,
    local: { node: nodeName, state: "blocked", interface: link },
  };
}

/** Runs the daemon with the addresses that DNS or DHCP give, and starts it afresh whenever they change. */
export async function runWithFoundVip(given: Settings, source: VipSource, log: Log, version: string): Promise<void> {
  const netlink = openRtnetlink();
  let vips: readonly Ip[] = [];
  let problems: Problem[] = [];
  let status = (): readonly AddressStatus[] => [];
  let restart = (): void => {};
  let differsSince: number | undefined;
  let isStopping = false;
  let failure: { readonly error: unknown } | undefined;
  const holds = (address: Ip): boolean =>
    status().some((each) => each.address === address && each.local?.state === "holding" && !each.holders && !each.mesh);
  const finder = new VipFinder({ source, netlink, link: given.interface, holds });

  /** Returns the addresses to change to, if that is due. */
  function review(): readonly Ip[] | undefined {
    finder.review();
    const { addresses } = finder;
    const differs = addresses.join() !== vips.join();
    const objection = differs ? objectionTo(addresses, vips, given, netlink) : undefined;
    const told = problems.map(({ id }) => id);
    problems = [...(objection ? [objection] : []), ...finder.problems];
    for (const { id, message, fix } of problems)
      if (!told.includes(id) && id !== "awaiting-lease") log("warn", message, { reason: id, fix });
    for (const id of told)
      if (id !== "awaiting-lease" && !problems.some((each) => each.id === id)) log("info", `the warning ${id} is over`);
    differsSince = differs && !objection ? (differsSince ?? performance.now()) : undefined;
    if (differsSince === undefined) return undefined;
    const isWhole = addresses.length >= (source.families === "first" ? 1 : source.families.length);
    return isWhole || performance.now() - differsSince > SETTLE_MS ? addresses : undefined;
  }

  if (!given.dryRun) requireCapabilities();
  const onSignal = (signal: NodeJS.Signals): void => {
    isStopping ||= signal === "SIGTERM" || signal === "SIGINT";
    if (isStopping) restart();
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  await finder.start(given.dryRun);
  let next = review() ?? vips;
  const reviewing = setInterval(() => {
    try {
      const due = review();
      if (!due) return;
      next = due;
    } catch (error) {
      failure = { error };
    }
    restart();
  }, REVIEW_MS);
  try {
    while (!isStopping && !failure) {
      vips = next;
      const how = source.hostName === undefined ? "" : `, leased as ${source.hostName},`;
      const line = `${source.name ?? "the VIP"}${how} is ${vips.join(" and ") || "not known yet"}`;
      if (given.dryRun) process.stdout.write(`${printable(line)}\n`);
      else log("info", line);
      const overseer: Overseer = {
        netlink,
        restarting: new Promise((resolve) => {
          restart = resolve;
        }),
        watch(own) {
          status = own;
          return () =>
            vips.length === 0
              ? [lacking(given, source, problems[0])]
              : own().map((each) => ({ ...each, warnings: [...each.warnings, ...problems] }));
        },
      };
      await runDaemon({ ...given, vips }, log, version, overseer);
      status = () => [];
      // They would keep the daemon that has ended alive.
      for (const signal of SIGNALS)
        for (const each of process.listeners(signal)) if (each !== onSignal) process.off(signal, each);
      if (given.dryRun) break;
    }
    if (failure) throw failure.error;
  } finally {
    clearInterval(reviewing);
    finder.close();
  }
}
