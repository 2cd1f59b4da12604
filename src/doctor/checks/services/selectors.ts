import { type Labels, labelOf } from "../../../base/selector.ts";
import { closest } from "../../../config/suggest.ts";
import { indexBy } from "../../grouping.ts";
import { vipsOf } from "../../model/claims.ts";
import { type Gap, isComplete, type Model, view } from "../../model/model.ts";
import type { Service, Workload } from "../../model/services.ts";
import { isUnset } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import { about, folderOf, isLive, keyOf, kubeVipAnnotation, mayShareNamespace, NamespaceIndex } from "./common.ts";
import {
  type Backed,
  backedServices,
  isAddedLater,
  liveEndpoints,
  MAX_BACKENDS,
  nameOf,
  pairsOf,
  selectedBy,
  unmetKeys,
} from "./pods.ts";

/** What follows from a Service having no pods. */
export const SYMPTOMS = [
  "service-pending",
  "service-reports-fault",
  "service-blocked-by-policy",
  "service-backends-on-one-node",
  "local-traffic-misses-pods",
  "local-traffic-one-leader",
  "no-eligible-node",
];

/** Among more workloads than this, lying side by side says nothing. */
const NEIGHBOURS = 16;
/** Labels and annotations of programs that supply a Service's endpoints, or forward its traffic themselves. */
const SUPPLIED =
  /^(?:service\.cilium\.io|io\.cilium[./](?:global|gateway)|cilium\.io\/ingress|gateway\.networking\.k8s\.io|endpoint-copier|cluster\.x-k8s\.io|mirror\.linkerd\.io|multicluster\.)/;

const neighbourhood = view((model) => {
  const workloads = model.all("workloads").filter(({ labels }) => Object.keys(labels).length > 0);
  return {
    byName: new NamespaceIndex(workloads, ({ name }) => [name]),
    byFile: indexBy(workloads, ({ at }) => (at.file === undefined ? [] : [at.file])),
    byFolder: indexBy(workloads, ({ at }) => (at.file === undefined ? [] : [folderOf(at) ?? ""])),
  };
});

/** The workloads that the Service may be meant for, the likeliest first. */
function neighboursOf(service: Service, model: Model): Workload[] {
  const { byName, byFile, byFolder } = neighbourhood(model);
  const few = (group: readonly Workload[] = []): readonly Workload[] => (group.length <= NEIGHBOURS ? group : []);
  const near = [...few(byFile.get(service.at.file ?? "")), ...few(byFolder.get(folderOf(service.at) ?? ""))];
  const named = [
    ...near.filter(({ name }) => name === service.name),
    ...byName.find(service.namespace, service.name, 1),
  ];
  return [...new Set([...named, ...near])].filter((workload) => mayShareNamespace(service, workload));
}

function isNamesake(service: Service, { name }: Workload): boolean {
  return (
    service.name === name ||
    service.name.replace(/-(?:svc|service|lb)$/, "") === name.replace(/-(?:deploy|deployment)$/, "")
  );
}

function servesPort(service: Service, { ports }: Workload): boolean {
  const targets = new Set(service.ports.map(({ targetPort }) => targetPort));
  return ports.some(({ name = "", port = 0 }) => targets.has(name) || targets.has(port));
}

function selectorFix(workload: Workload | undefined): string {
  if (!workload) return "Set spec.selector to the labels of the pods that should answer.";
  const all = Object.entries(workload.labels).filter(([key]) => !isAddedLater(key));
  const stable = all.filter(([key]) => !/version|chart|managed-by/.test(key));
  const quoted = (value: string): string =>
    /^[a-z][\w.-]*$/i.test(value) && !/^(?:true|false|yes|no|on|off|y|n|null)$/i.test(value) ? value : `"${value}"`;
  const pairs = (stable.length > 0 ? stable : Object.entries(workload.labels)).map(
    ([key, value]) => `${key}: ${quoted(value)}`,
  );
  return `Set spec.selector: { ${pairs.join(", ")} }, which the pods of ${nameOf(workload)} carry.`;
}

function isSuppliedElsewhere(service: Service, model: Model): boolean {
  const isForApi =
    service.ports.some(({ port, targetPort }) => port === 6443 || targetPort === 6443) ||
    (service.namespace === "kube-system" && service.requested.some(({ value }) => vipsOf(model).has(value)));
  const keys = [...Object.keys(service.labels), ...service.annotations.keys()];
  return isForApi || service.isOwned === true || keys.some((key) => SUPPLIED.test(key));
}

/** It asks for its address to be announced with nothing behind it. */
export function needsNoEndpoints(service: Service): boolean {
  return kubeVipAnnotation(service, "allow-reconcile-without-endpoints")?.toLowerCase() === "true";
}

function withoutSelector({ service, backends }: Backed, model: Model): (Fault | Gap)[] {
  const { at, selector } = service;
  const unseen = service.isFromChart ? "pods and ports" : "selector";
  if (selector.unknown) return [{ at, reason: `The ${unseen} of Service ${keyOf(service)} cannot be seen.` }];
  const hasEndpoints = backends.some(({ endpoints, isPartial }) => isPartial || endpoints.length > 0);
  if (!isUnset(selector) || hasEndpoints || needsNoEndpoints(service)) return [];
  if (isSuppliedElsewhere(service, model))
    return [
      { at, reason: `Service ${keyOf(service)} has no selector, and seems to get its endpoints from elsewhere.` },
    ];
  const neighbours = neighboursOf(service, model);
  const likely =
    neighbours.find((each) => isNamesake(service, each)) ??
    neighbours.find((each) => servesPort(service, each)) ??
    (neighbours.length === 1 ? neighbours[0] : undefined);
  const message = `Service ${keyOf(service)} has no selector and no endpoints, so its address leads to no pod: connections are refused or time out.`;
  const fix = likely
    ? selectorFix(likely)
    : `${selectorFix(likely)} For a backend outside the cluster, add an EndpointSlice labelled kubernetes.io/service-name: ${service.name}.`;
  return [about(service, { severity: "error", at: selector.at, message, fix, related: likely && [likely.at] })];
}

/** The selector would match but for a slip in one key or value. */
function isSlip(selector: Labels, workload: Workload): boolean {
  const [key, ...others] = unmetKeys(selector, workload);
  if (key === undefined || others.length > 0) return false;
  const [wanted = "", found] = [selector[key], labelOf(workload.labels, key)];
  if (found === undefined) return Object.values(workload.labels).includes(wanted);
  // web-1 and web-2 are two programs, not one misspelt.
  const digitless = (text: string): string => text.replace(/\d/g, "");
  return wanted.length < 64 && digitless(wanted) !== digitless(found) && closest(wanted, [found]) !== undefined;
}

/** The workload that the selector was evidently meant for. */
function nearMiss(service: Service, selector: Labels, neighbours: readonly Workload[]): Workload | undefined {
  if (neighbours.some((each) => each.isPartial || unmetKeys(selector, each).length === 0)) return undefined;
  const lasting = neighbours.filter(({ kind }) => !kind.endsWith("Job"));
  const inFile = lasting.filter(({ at }) => at.file === service.at.file);
  const isLabelledAlike = ({ labels }: Workload): boolean =>
    Object.keys(selector).every((key) => labelOf(labels, key) !== undefined);
  const [mate, ...others] = inFile.length === 0 && lasting.length === 1 ? lasting.filter(isLabelledAlike) : inFile;
  return (
    lasting.find((each) => isNamesake(service, each)) ??
    lasting.find((each) => isSlip(selector, each)) ??
    (mate && others.length === 0 && servesPort(service, mate) ? mate : undefined)
  );
}

function inOtherNamespace(service: Service, selector: Labels, isCertain: boolean, model: Model): Fault | undefined {
  const isNear = ({ at }: Workload): boolean => folderOf(at) === folderOf(service.at);
  const other = selectedBy(selector, undefined, model)?.find(isNear);
  if (!other) return undefined;
  return about(service, {
    severity: isCertain || other.at.file === service.at.file ? "error" : "warning",
    at: service.at,
    message: `Service ${keyOf(service)} selects pods only in its own namespace, and those of ${nameOf(other)} are in ${other.namespace}.`,
    fix: `Set metadata.namespace: ${other.namespace} on the Service.`,
    related: [other.at],
  });
}

function unmatched(backed: Backed, model: Model): (Fault | Gap)[] {
  const { service, workloads } = backed;
  const { value: selector, at } = service.selector;
  if (selector && !workloads)
    return [{ at, reason: `The selector may take more than ${MAX_BACKENDS} workloads, which are not compared.` }];
  if (!selector || workloads?.length || liveEndpoints(backed)?.length || needsNoEndpoints(service)) return [];
  const isCertain = isLive(service) && isComplete(model, "Pod");
  const misplaced = inOtherNamespace(service, selector, isCertain, model);
  if (misplaced) return [misplaced];

  const near = nearMiss(service, selector, neighboursOf(service, model));
  const wanted = `Service ${keyOf(service)} selects ${pairsOf(selector).join(",")}`;
  if (!near && !isCertain) return [{ at, reason: `${wanted}, and no such pods are among the files.` }];
  const isPlain =
    near &&
    near.at.file === service.at.file &&
    isNamesake(service, near) &&
    !unmetKeys(selector, near).every(isAddedLater);
  return [
    about(service, {
      severity: isCertain || isPlain ? "error" : "warning",
      at,
      message: near
        ? `${wanted}, but the pods of ${nameOf(near)} are labelled ${pairsOf(near.labels).join(",")}.`
        : `${wanted}, and no pod in its namespace has those labels.`,
      fix: selectorFix(near),
      related: near && [near.at],
    }),
  ];
}

export const checks: readonly Check[] = [
  {
    id: "service-without-selector",
    title: "A Service has no selector and no endpoints",
    explanation:
      "Kubernetes finds a Service's pods by spec.selector; the labels under metadata select nothing. Without endpoints, kube-proxy refuses connections, which clients mostly see as a timeout, and MetalLB and recent kube-vip do not announce the address at all. Add a selector, or an EndpointSlice for a backend outside the cluster.",
    hides: [...SYMPTOMS, "service-without-ready-pod", "buoy-service-no-backend"],
    find: (model) => backedServices(model).flatMap((backed) => withoutSelector(backed, model)),
  },
  {
    id: "service-selects-nothing",
    title: "A Service's selector matches no pod",
    explanation:
      "Every label in the selector must be on the pod template, and the pods must be in the Service's namespace. Pods often come from charts and operators, so in files this is reported only beside a workload that the Service seems meant for.",
    hides: [...SYMPTOMS, "service-without-ready-pod"],
    find: (model) => backedServices(model).flatMap((backed) => unmatched(backed, model)),
  },
];
