import type { Lease } from "../../model/live.ts";
import { shortName } from "../../model/membership.ts";
import { isComplete, type Model, view } from "../../model/model.ts";
import type { Check, Fault } from "../check.ts";
import { type AddressLease, API_LEASE, addressLeases, keyOfLease, leaseNameOf } from "./address-leases.ts";

const DAY_MS = 86_400_000;
/** A dump has no clock but its newest Lease, and the nodes' clocks may differ. */
export const DUMP_SLACK_MS = 300_000;
const FLAPPING = { transitions: 50, perDay: 10 };
const MANY_LEASES = 24;

/** For each Lease that nobody is renewing, how that shows. */
export const lapses = view((model): ReadonlyMap<Lease, string> => {
  const watched = new Map(model.all("stalledLeases").map(({ lease, watchedSeconds }) => [lease, watchedSeconds]));
  const newest = new Map<string | undefined, number>();
  for (const { at, renewedMs = 0 } of model.all("leases"))
    newest.set(at.file, Math.max(renewedMs, newest.get(at.file) ?? 0));
  const describe = (lease: Lease): string | undefined => {
    const { at, holder, renewedMs = 0, durationSeconds } = lease;
    if (at.file === undefined) {
      const seconds = watched.get(keyOfLease(lease));
      const state = holder === "" ? "has no holder" : `was last held by ${holder} and has run out`;
      return seconds === undefined ? undefined : `${state}, and nobody took it in the ${seconds} s that doctor watched`;
    }
    if (holder === "") return "has no holder";
    const behindMs = (newest.get(at.file) ?? 0) - renewedMs;
    if (behindMs < durationSeconds * 1000 + DUMP_SLACK_MS) return undefined;
    return `was last renewed by ${holder} ${Math.floor(behindMs / 60_000)} minutes before the newest in this file`;
  };
  return new Map(
    model.all("leases").flatMap((lease): [Lease, string][] => {
      const lapse = describe(lease);
      return lapse ? [[lease, lapse]] : [];
    }),
  );
});

/** Those that somebody holds now, as far as can be told. */
function held(model: Model): AddressLease[] {
  const newestMs = model.all("leases").reduce((ms, { renewedMs = 0 }) => Math.max(ms, renewedMs), 0);
  return addressLeases(model).filter(
    ({ lease, isInUse }) =>
      lease.holder !== "" &&
      !lapses(model).has(lease) &&
      (isInUse || (lease.renewedMs ?? 0) > newestMs - DUMP_SLACK_MS),
  );
}

function howToLook(program: string): string {
  return program === "buoy"
    ? "Run buoy status on a node: the members may hold the address without the Lease."
    : `Check that ${program} runs on a node and read its log: it cannot reach the API, may not write Leases, or has crashed.`;
}

function* neverTaken(model: Model): Iterable<Fault> {
  if (!isComplete(model, "Lease")) return;
  const names = new Set<string | undefined>(model.all("leases").map(({ name }) => name));
  for (const announcer of model.all("announcers")) {
    const { program, at, vips } = announcer;
    const name = leaseNameOf(announcer, model);
    // What is only in a file may not be deployed yet.
    if (name === undefined || names.has(name) || at.file !== undefined || vips.length === 0) continue;
    names.add(name);
    const about = vips.map(({ value }) => value);
    const message = `The Lease ${name} does not exist, so ${program} has never been elected for ${about.join(" and ")}.`;
    yield { severity: "warning", at, message, fix: howToLook(program), about };
  }
}

const notHeld: Check = {
  id: "lease-not-held",
  title: "Nobody holds the Lease for an address",
  explanation:
    "kube-vip and Cilium announce an address only while they renew its Lease. doctor compares the last renewal with the API server's clock, and then watches for up to 15 s, so a wrong clock raises no alarm. buoy can hold an address without the Lease, so for it this is a warning.",
  hides: ["address-unanswered"],
  *find(model) {
    for (const { lease, program, subject, about, isInUse, isPerService } of addressLeases(model)) {
      const lapse = lapses(model).get(lease);
      const isDump = lease.at.file !== undefined;
      if (lapse === undefined || !(isInUse || (isDump && lease.name === API_LEASE))) continue;
      // A Service may have moved to another announcer, and left its Lease behind.
      const isCertain = !isDump && program !== "buoy" && !isPerService;
      yield {
        severity: isCertain ? "error" : "warning",
        at: lease.at,
        message: `The Lease ${keyOfLease(lease)}, which decides who holds ${subject}, ${lapse}.`,
        fix: howToLook(program),
        about,
      };
    }
    yield* neverTaken(model);
  },
};

const holderUnfit: Check = {
  id: "lease-holder-not-ready",
  title: "An address is held by a node that is gone or not ready",
  explanation:
    "A static pod goes on renewing its Lease after its node was deleted or its kubelet failed, and so keeps the address on a machine that may no longer forward or serve.",
  *find(model) {
    const nodes = new Map(
      model.all("nodes").flatMap(({ name, live }) => (name && live ? [[shortName(name), live]] : [])),
    );
    const readiness = [...nodes.values()].map(({ ready }) => ready);
    for (const { lease, program, subject, about } of held(model)) {
      const node = nodes.get(shortName(lease.holder));
      const isGone = node === undefined && nodes.size > 0 && isComplete(model, "Node");
      // Until a CNI is installed no node is ready, and the VIP works all the same.
      const isUnready = node?.ready === false && readiness.includes(true);
      if (!isGone && !isUnready) continue;
      const state = isGone ? "is no Node of this cluster" : "is not Ready";
      const move = program === "buoy" ? `run buoy drain ${lease.holder}` : `stop ${program} there`;
      yield {
        // buoy may run on machines in front of the cluster.
        severity: isGone && program === "buoy" ? "info" : "warning",
        at: lease.at,
        message: `${lease.holder} holds the Lease ${keyOfLease(lease)} for ${subject}, and ${state}.`,
        fix: isGone
          ? `If that machine has left the cluster, ${move}. If its Node has another name, set vip_nodename to that.`
          : `Mend the node, or ${move} to move the address.`,
        about,
      };
    }
  },
};

const flapping: Check = {
  id: "lease-flapping",
  title: "An address changes hands many times a day",
  explanation:
    "Each change of holder drops connections. The usual cause is an etcd that is slower than the renew deadline, at which kube-vip gives the address up and exits.",
  *find(model) {
    for (const { lease, program, subject, about } of held(model)) {
      const { transitions, createdMs, acquiredMs = 0, renewedMs = 0 } = lease;
      const days = Math.max(1, Math.round((renewedMs - (createdMs ?? 0)) / DAY_MS));
      const isOver = renewedMs - acquiredMs > DAY_MS;
      if (isOver || transitions < FLAPPING.transitions || transitions / days < FLAPPING.perDay) continue;
      const remedy =
        program === "kube-vip"
          ? "raise vip_leaseduration and vip_renewdeadline"
          : `read why in the log of ${program} on ${lease.holder}`;
      yield {
        severity: "warning",
        at: lease.at,
        message: `The Lease ${keyOfLease(lease)} for ${subject} has changed hands ${transitions} times in ${days === 1 ? "a day" : `${days} days`}.`,
        fix: `Look for slow writes in etcd's log, and ${remedy}.`,
        about,
      };
    }
  },
};

const perService: Check = {
  id: "lease-per-service",
  title: "Dozens of Services each have a Lease",
  explanation:
    "Every node polls every such Lease, so an idle cluster's load on the API, etcd and the audit log grows with Services times nodes.",
  *find(model) {
    const all = held(model).filter(({ isPerService }) => isPerService);
    const [first] = all;
    if (!first || all.length < MANY_LEASES) return;
    yield {
      severity: "info",
      at: first.lease.at,
      message: `${all.length} Services have a Lease each, which every node polls every few seconds.`,
      fix:
        first.program === "kube-vip"
          ? "Group Services with the annotation kube-vip.io/leaseName, or switch svc_election off if none has the Local policy."
          : "Raise l2announcements.leaseDuration and leaseRenewDeadline, and size k8sClientRateLimit to match.",
    };
  },
};

export const leaseChecks: readonly Check[] = [notHeld, holderUnfit, flapping, perService];
