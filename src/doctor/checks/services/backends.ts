import type { Model } from "../../model/model.ts";
import { type Gap, isComplete } from "../../model/model.ts";
import type { ContainerPort, Service, ServicePort, Workload } from "../../model/services.ts";
import { spell } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import { enumerate } from "../wording.ts";
import { about, isLive, keyOf } from "./common.ts";
import { nodesOf } from "./eligibility.ts";
import { type Backed, backedServices, liveEndpoints, MAX_BACKENDS, nameOf } from "./pods.ts";
import { needsNoEndpoints, SYMPTOMS } from "./selectors.ts";

const protocolOf = ({ protocol = "TCP" }: ContainerPort): string => protocol;

/** A Service's ports and its containers', each looked up by name or number. */
class Ports {
  readonly declared = new Map<string | number | undefined, Map<string, ContainerPort>>();
  readonly served: ReadonlySet<string>;
  /** The containers' ports that the Service does not lead to. */
  readonly spare: readonly ContainerPort[];
  readonly anyMatches: boolean;

  constructor(service: Service, workloads: readonly Workload[]) {
    const all = workloads.flatMap(({ ports }) => ports);
    for (const each of all)
      for (const key of [each.name, each.port])
        this.declared.set(key, (this.declared.get(key) ?? new Map()).set(protocolOf(each), each));
    this.served = new Set(service.ports.map(({ targetPort, protocol }) => `${targetPort}/${protocol}`));
    const targets = new Set(service.ports.flatMap(({ targetPort }) => targetPort ?? []));
    this.spare = all.filter(({ name = "", port = 0 }) => !targets.has(name) && !targets.has(port));
    this.anyMatches = this.spare.length < all.length;
  }
}

function portFault(service: Service, port: ServicePort, ports: Ports, owner: Workload): Omit<Fault, "at"> | undefined {
  const { targetPort, protocol } = port;
  const declared = ports.declared.get(targetPort);
  if (targetPort === undefined || declared?.has(protocol)) return undefined;
  const sends = `Service ${keyOf(service)} sends ${protocol} port ${port.port} to`;
  const [other] = declared?.values() ?? [];
  if (other) {
    const isNamed = typeof targetPort === "string";
    if (!isNamed && ports.served.has(`${targetPort}/${protocolOf(other)}`)) return undefined;
    return {
      // A container's protocol is often left out, since only a named port depends on it.
      severity: isNamed ? "error" : other.protocol ? "warning" : "info",
      message: `${sends} port ${targetPort}, which ${nameOf(owner)} declares for ${protocolOf(other)} only.`,
      fix: `Set protocol: ${protocolOf(other)} on the Service's port, or declare a ${protocol} port on the container.`,
    };
  }
  const [spare] = ports.spare;
  if (typeof targetPort === "string")
    return {
      severity: "error",
      message: `${sends} a port named ${targetPort}, and no container of ${nameOf(owner)} has one of that name.`,
      fix: spare
        ? `Set targetPort: ${spare.name ?? spare.port}, or name the container's port ${targetPort}.`
        : `Set targetPort to the number on which the program listens, or declare a container port named ${targetPort}.`,
    };
  if (!spare) return undefined;
  const useful = ports.spare.filter(({ name = "" }) => !/metrics|health|prom/.test(name));
  // Beside ports that do match, an undeclared one is common. It takes a sign that a declared one was meant.
  const meant =
    useful.find(
      (each) =>
        protocolOf(each) === protocol &&
        (each.port === port.port || (each.name !== undefined && each.name === port.name)),
    ) ?? (!ports.anyMatches || (useful.length === 1 && targetPort !== port.port) ? useful[0] : undefined);
  return {
    severity: meant ? "warning" : "info",
    message: `${sends} port ${targetPort}, but ${nameOf(owner)} declares ${enumerate(ports.spare.map((each) => each.port ?? ""))}.`,
    fix: `Set targetPort: ${(meant ?? spare).port}, unless the program also listens on ${targetPort}.`,
  };
}

function* containerPortFaults({ service, workloads = [] }: Backed): Iterable<Fault> {
  const [owner] = workloads;
  if (!owner || workloads.some(({ isPartial }) => isPartial)) return;
  const ports = new Ports(service, workloads);
  for (const port of service.ports) {
    const fault = portFault(service, port, ports, owner);
    if (fault) yield about(service, { ...fault, at: port.at, related: [owner.at] });
  }
}

/** Endpoints that are written by hand are joined to a Service's ports by name. */
function* endpointPortFaults({ service, backends }: Backed): Iterable<Fault> {
  const names = new Set(backends.flatMap(({ portNames }) => portNames));
  const [first] = backends;
  if (!first || names.size === 0 || service.selector.value || backends.some(({ isPartial }) => isPartial)) return;
  const offered = enumerate([...names].map((name) => `"${name}"`));
  for (const { name = "", port, at } of service.ports)
    if (!names.has(name))
      yield about(service, {
        severity: "error",
        at: first.at,
        message: `Port ${port} of Service ${keyOf(service)} is named "${name}", but its endpoints have only ${offered}, so it leads nowhere.`,
        fix: name
          ? `Set name: ${name} on the endpoints' port.`
          : "Give the port the same name in both, or none in either.",
        related: [at],
      });
}

function unready(backed: Backed, model: Model): (Fault | Gap)[] {
  const { service, workloads = [] } = backed;
  if (backed.isCut)
    return [{ at: service.at, reason: `Only ${MAX_BACKENDS} of the Service's EndpointSlices are read.` }];
  const isCertain = isLive(service) && (isComplete(model, "EndpointSlice") || isComplete(model, "Endpoints"));
  const endpoints = liveEndpoints(backed) ?? (isCertain ? [] : undefined);
  if (endpoints?.some(({ ready }) => ready) || needsNoEndpoints(service)) return [];
  const [first] = workloads;
  if (first?.replicas && workloads.every(({ replicas }) => replicas?.value === 0))
    return [
      about(service, {
        severity: "warning",
        at: first.replicas.at,
        message: `${nameOf(first)} has 0 replicas, so Service ${keyOf(service)} has no pod to answer.`,
        fix: `Set ${spell(first.replicas, 1)}, unless it is meant to be off or an autoscaler starts it.`,
        related: [service.at],
      }),
    ];
  if (!endpoints || !service.selector.value) return [];
  const command = `kubectl -n ${service.namespace ?? "default"} describe pods -l ${Object.entries(
    service.selector.value,
  )
    .map((pair) => pair.join("="))
    .join(",")}`;
  return [
    about(service, {
      severity: isCertain || backed.backends.length > 0 ? "error" : "warning",
      at: service.selector.at,
      message: `Service ${keyOf(service)} has ${endpoints.length > 0 ? "endpoints, but none is ready" : "no endpoints"}, so nothing answers at its address.`,
      fix: `Find out why the pods are not ready: ${command}`,
    }),
  ];
}

function onOneNode(backed: Backed, model: Model): Fault[] {
  const { service, workloads = [] } = backed;
  const ready = liveEndpoints(backed)?.filter((endpoint) => endpoint.ready) ?? [];
  const [node, ...others] = new Set(ready.map((endpoint) => endpoint.node));
  const nodes = nodesOf(model).length;
  if (node === undefined || others.length > 0 || nodes === 1) return [];
  // A pod has an endpoint in each family and in each kind of object.
  const counts = backed.backends.map(({ endpoints }) => endpoints.filter((endpoint) => endpoint.ready).length);
  const pods = Math.max(workloads.filter(({ running }) => running?.ready).length, ...counts);
  if (pods < 2 && nodes < 2) return [];
  return [
    about(service, {
      severity: pods > 1 ? "warning" : "info",
      at: service.at,
      message: `Every ready pod of Service ${keyOf(service)} is on ${node}: if that node dies, the address moves but nothing answers for about five minutes, until the pods are evicted.`,
      fix: `${pods > 1 ? "Spread the pods" : "Run a second replica, and spread the two"} with a topologySpreadConstraint on kubernetes.io/hostname.`,
    }),
  ];
}

export const checks: readonly Check[] = [
  {
    id: "service-port-mismatch",
    title: "A Service's port leads to no port of its backends",
    explanation:
      "A named targetPort must be declared by a container, with the same protocol, or the port gets no endpoint. A numbered one defaults to the Service's own port and needs no declaration, so a mismatch is only a hint that the program listens elsewhere. Endpoints that are written by hand must repeat the names of the Service's ports.",
    hides: ["service-without-ready-pod"],
    find: (model) =>
      backedServices(model).flatMap((backed) => [...containerPortFaults(backed), ...endpointPortFaults(backed)]),
  },
  {
    id: "service-without-ready-pod",
    title: "No pod of a Service is ready",
    explanation:
      "The workload is scaled to zero, or its pods are not running or fail their readiness probes. kube-proxy refuses connections to such a Service, and MetalLB stops announcing its address. Mend the pods before looking at the network.",
    hides: SYMPTOMS,
    find: (model) => backedServices(model).flatMap((backed) => unready(backed, model)),
  },
  {
    id: "service-backends-on-one-node",
    title: "All of a Service's pods share a node",
    explanation:
      "An address moves off a dead node in seconds, but Kubernetes waits about five minutes before it replaces that node's pods. Only a replica on another node keeps the Service answering.",
    find: (model) => backedServices(model).flatMap((backed) => onOneNode(backed, model)),
  },
];
