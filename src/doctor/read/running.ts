// What only objects that have been through a server can tell. These read dumps too, so they touch no socket.

import { statusFromLease } from "../../elect/annotations.ts";
import { isBuoys, LEASE_KEYS, readMember, readSummary } from "../../services/lease-records.ts";
import type { Program } from "../model/addresses.ts";
import type { Lease } from "../model/live.ts";
import type { Tree } from "../text/tree.ts";
import { programNamed } from "./launches/programs.ts";
import type { Notes } from "./notes.ts";
import type { KubeObject, Readers } from "./reader.ts";

export function programOf(image: string): Program | undefined {
  const launched = programNamed(image);
  if (launched) return launched === "buoy" ? "buoy" : "kube-vip";
  if (/metallb[/-](speaker|controller)([:@]|$)/.test(image)) return "MetalLB";
  return /keepalived([:@]|$)/.test(image) ? "keepalived" : undefined;
}

function timeOf(tree: Tree): number | undefined {
  const ms = Date.parse(tree.text ?? "");
  return Number.isNaN(ms) ? undefined : ms;
}

function reachesIn(lease: Parameters<typeof readSummary>[0]): Lease["reaches"] {
  const member = readMember(lease);
  if (member?.reach) return { [member.card.node]: member.reach };
  return isBuoys(lease) ? readSummary(lease)?.reaches : undefined;
}

function readLease({ group, namespace = "default", name, isLive, tree }: KubeObject, notes: Notes): void {
  if (group !== "coordination.k8s.io" || !isLive) return;
  const spec = tree.get("spec");
  const record = {
    holder: spec.get("holderIdentity").text ?? "",
    durationSeconds: spec.get("leaseDurationSeconds").integer ?? 0,
    transitions: spec.get("leaseTransitions").integer ?? 0,
  };
  const renewedMs = timeOf(spec.get("renewTime"));
  const object = {
    ...record,
    version: "",
    acquireTime: spec.get("acquireTime").text,
    renewTime: spec.get("renewTime").text,
    annotations: { ...tree.get("metadata", "annotations").labels() },
    raw: undefined,
  };
  notes.add("leases", {
    ...record,
    namespace,
    name,
    at: spec.get("holderIdentity").at,
    createdMs: timeOf(tree.get("metadata", "creationTimestamp")),
    acquiredMs: timeOf(spec.get("acquireTime")),
    renewedMs,
    statuses: statusFromLease(object, renewedMs ?? 0),
    reaches: reachesIn(object),
    isForBuoyServices: Object.values(LEASE_KEYS).some((key) => key in object.annotations),
  });
}

function readPod({ namespace = "default", name: pod, tree }: KubeObject, notes: Notes): void {
  if (tree.get("metadata", "deletionTimestamp").exists) return;
  const containers = tree.get("spec", "containers").items();
  const images = new Map(containers.map((each) => [each.get("name").text, each.get("image").text]));
  const podStartMs = timeOf(tree.get("status", "startTime"));
  for (const status of tree.get("status", "containerStatuses").items()) {
    const name = status.get("name").text ?? "";
    const program = programOf(images.get(name) ?? "");
    if (program === undefined) continue;
    const last = status.get("lastState", "terminated");
    const code = last.get("exitCode").integer;
    const startMs = timeOf(status.get("state", "running", "startedAt"));
    notes.add("announcerContainers", {
      program,
      namespace,
      pod,
      name,
      node: tree.get("spec", "nodeName").text,
      at: status.get("state").at,
      waiting: status.get("state", "waiting", "reason").text,
      restarts: status.get("restartCount").integer ?? 0,
      restartedOverMs: startMs === undefined || podStartMs === undefined ? undefined : startMs - podStartMs,
      lastExit: code === undefined ? undefined : { code, reason: last.get("reason").text },
    });
  }
}

/** The field managers that own a Service's addresses. A write of other addresses ousts the earlier ones. */
export function ingressManagers(service: Tree): string[] {
  const managers = service
    .get("metadata", "managedFields")
    .items()
    .filter((entry) => entry.get("fieldsV1", "f:status", "f:loadBalancer", "f:ingress").exists)
    .flatMap((entry) => entry.get("manager").text ?? []);
  return [...new Set(managers)];
}

function readService({ group, namespace = "default", name, tree }: KubeObject, notes: Notes): void {
  const managers = group === "" ? ingressManagers(tree) : [];
  if (managers.length < 2) return;
  const { at } = tree.get("status", "loadBalancer");
  notes.add("statusWriters", { service: `${namespace}/${name}`, at, managers, alternate: false });
}

const BY_KIND = new Map([
  ["Lease", readLease],
  ["Pod", readPod],
  ["Service", readService],
]);

export function readRunning(object: KubeObject | undefined, notes: Notes): void {
  if (object) BY_KIND.get(object.kind)?.(object, notes);
}

/** Listing a cluster calls `readRunning` itself. */
function readDumped(object: KubeObject, notes: Notes): void {
  if (notes.origin.kind !== "live") readRunning(object, notes);
}

export const readers: Readers = { objects: Object.fromEntries([...BY_KIND.keys()].map((kind) => [kind, readDumped])) };
