import type { AddressStatus } from "../../../elect/status.ts";
import type { AnnouncerContainer } from "../../model/live.ts";
import { onHost } from "../../model/membership.ts";
import type { Model } from "../../model/model.ts";
import { isRoutedStatus } from "../../model/routed.ts";
import type { Place } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import { balancingImpaired } from "./balancing.ts";
import { lapses } from "./leases.ts";

const DAY_MS = 86_400_000;
const RESTLESS = { restarts: 20, perDay: 5 };
const CANNOT_START = /^(ImagePullBackOff|ErrImage\w+|InvalidImageName|(Create|Run)Container\w*Error)$/;
/** A daemon passes through these within a second or so. */
const PASSING = new Set(["listening", "searching", "claiming", "released", "following", "stopped"]);

function troubleOf(container: AnnouncerContainer): Pick<Fault, "severity" | "message" | "fix"> | undefined {
  const { program, namespace, pod, name, node, waiting = "", restarts, restartedOverMs, lastExit } = container;
  const who = `${program} in the Pod ${namespace}/${pod}${node ? ` on ${node}` : ""}`;
  const reason = lastExit?.reason === "OOMKilled" ? ", out of memory" : "";
  const exit = lastExit ? `, last with status ${lastExit.code}${reason}` : "";
  const fix = `Read why: kubectl -n ${namespace} logs ${pod} -c ${name} --previous | buoy doctor -`;
  if (waiting === "CrashLoopBackOff")
    return { severity: "error", message: `${who} is in a crash loop: it has exited ${restarts} times${exit}.`, fix };
  if (CANNOT_START.test(waiting)) {
    const message = `${who} cannot start (${waiting}).`;
    return { severity: "error", message, fix: `Read why: kubectl -n ${namespace} describe pod ${pod}` };
  }
  const days = Math.max(1, Math.round((restartedOverMs ?? Number.POSITIVE_INFINITY) / DAY_MS));
  if (restarts < RESTLESS.restarts || restarts / days < RESTLESS.perDay) return undefined;
  const message = `${who} has exited ${restarts} times in ${days === 1 ? "a day" : `${days} days`}${exit}.`;
  return { severity: "warning", message, fix };
}

const crashing: Check = {
  id: "announcer-crashing",
  title: "An announcer's pod cannot start, or keeps exiting",
  explanation:
    "Its node cannot take an address over, and drops those that it holds at each exit. kube-vip exits when its link does not exist, and whenever it fails to renew its Lease.",
  find: (model) =>
    model.all("announcerContainers").flatMap((container) => {
      const trouble = troubleOf(container);
      return trouble ? [{ ...trouble, at: container.at }] : [];
    }),
};

const contested: Check = {
  id: "service-status-contested",
  title: "Two controllers write one Service's address",
  explanation:
    "Each takes the Service for its own. If they disagree, they overwrite each other without end, and the address comes and goes. doctor reads the field managers, and samples a Service again if it changes meanwhile.",
  find: (model) =>
    model.all("statusWriters").map(({ service, at, managers, alternate }) => ({
      severity: alternate ? "error" : "warning",
      at,
      message: `${managers.join(" and ")} ${alternate ? "keep overwriting each other in" : "both write"} the status of ${service}.`,
      fix: "Remove one of the controllers, or give each a class of its own and set the Service's spec.loadBalancerClass.",
      about: [service],
    })),
};

/** The local daemon knows more than the Lease, and a Lease that has lapsed tells only of the past. */
function statusesIn(model: Model): { readonly status: AddressStatus; readonly at: Place }[] {
  const local = model.all("liveHosts").flatMap(({ statuses }) => statuses);
  const known = new Set(local.map(({ address }) => address));
  const written = model
    .all("leases")
    .filter((lease) => lease.holder !== "" && !lapses(model).has(lease))
    .flatMap(({ statuses, at }) => statuses.map((status) => ({ status, at })));
  return [
    ...local.map((status) => ({ status, at: onHost("buoy status") })),
    ...written.filter(({ status }) => !known.has(status.address)),
  ];
}

const READ_STATUS = "Run buoy status again, and read the daemon's log.";

const noHolder: Check = {
  id: "buoy-has-no-holder",
  title: "buoy says that nobody holds an address",
  explanation: "The daemon on this host gives the reason, in the same words as its log and buoy status.",
  hides: ["address-unanswered"],
  find: (model) =>
    statusesIn(model)
      .filter(({ status }) => status.holder === null && !isRoutedStatus(status))
      .map(({ status: { address, reason, why, fix }, at }) => ({
        severity: PASSING.has(reason) ? "warning" : "error",
        at,
        message: `Nobody holds ${address}: ${why}.`,
        fix: fix ?? READ_STATUS,
        about: [address],
      })),
};

const notRouting: Check = {
  id: "buoy-does-not-route-vip",
  title: "buoy says that this host does not route the VIP",
  explanation:
    "Each node decides that for itself and knows nothing of the others, which may well route it. A node that is drained or fails its check is right not to, so that is a warning.",
  find: (model) =>
    statusesIn(model)
      .filter(({ status }) => status.holder === null && isRoutedStatus(status))
      .map(({ status: { address, reason, why, fix, local }, at }) => ({
        severity: local?.state === "blocked" ? "error" : "warning",
        at,
        message: `This host does not route ${address}: ${why}.`,
        fix: fix ?? READ_STATUS,
        about: [reason],
      })),
};

/** The subject of buoy's own warning that something else answers for an address. */
export function duplicateOf(address: string): string {
  return `duplicate ${address}`;
}

const warns: Check = {
  id: "buoy-warns",
  title: "buoy holds an address, and warns of something",
  explanation:
    "These are the warnings of buoy status, from the daemon on this host or from what the holder has written on its Lease.",
  *find(model) {
    for (const { status, at } of statusesIn(model)) {
      const { address, holder, reason, why, fix } = status;
      const own = holder !== null && fix !== null ? [{ id: reason, message: why, fix }] : [];
      // An address on the link's subnet has a check of its own.
      for (const warning of [...own, ...status.warnings.filter(({ id }) => !id.startsWith("on-link-"))]) {
        yield {
          severity: "warning",
          at,
          message: `Of ${address}, buoy says: ${warning.message}.`,
          fix: warning.fix ?? READ_STATUS,
          about: [warning.id.startsWith("duplicate-") ? duplicateOf(address) : warning.id],
        };
      }
    }
    for (const { statuses, troubles } of model.all("liveHosts")) {
      const told = new Set(statuses.flatMap(({ warnings }) => warnings.map(({ id }) => id)));
      for (const { id, message, fix } of troubles)
        if (!told.has(id))
          yield {
            severity: "warning",
            at: onHost("buoy status"),
            message: `Of the Services, buoy says: ${message}.`,
            fix,
            about: [id],
          };
    }
  },
};

export const programChecks: readonly Check[] = [crashing, contested, noHolder, notRouting, warns, balancingImpaired];
