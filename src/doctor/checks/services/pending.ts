import { CLOUD_PROVIDER_LEASE } from "../../../config/services.ts";
import { closest } from "../../../config/suggest.ts";
import { indexBy } from "../../grouping.ts";
import { isComplete, type Model, view } from "../../model/model.ts";
import type { Service } from "../../model/services.ts";
import { isStated, spell } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import { about, isLive, keyOf, kubeVipAnnotation } from "./common.ts";
import { allocatorsOf, announcersOf, serversOf, uncomparedServers } from "./servers.ts";

/** Classes of programs that serve them with no setting that doctor reads. */
const BUILT_IN_CLASS = /^(?:io\.cilium\/|calico$|tailscale$|service\.k8s\.aws\/|eks\.amazonaws\.com\/)/;

const idleKubeVip = view((model) =>
  model.all("announcers").find(({ program, services }) => program === "kube-vip" && !services),
);

/** kube-vip's cloud provider holds this Lease, and so does a buoy that only allocates. */
const allocatorsLease = view((model) =>
  model.all("leases").find(({ name, holder }) => name === CLOUD_PROVIDER_LEASE && holder !== ""),
);

function isWaiting(service: Service): boolean {
  return !service.onlyExternal && (service.isPending === true || !isLive(service));
}

/** Only the live cluster shows every program that could serve a Service. */
function severityFor(service: Service, model: Model): Fault["severity"] {
  return service.isPending && isComplete(model, "Service") ? "error" : "warning";
}

function unservedClass(service: Service, model: Model): Fault[] {
  const { className } = service;
  const { announcers, allocators, withPools } = serversOf(model);
  if (!isWaiting(service) || BUILT_IN_CLASS.test(className.value ?? "")) return [];
  if (announcersOf(service, model).length + allocatorsOf(service, model).length > 0) return [];
  if (kubeVipAnnotation(service, "ignore") === "true") return [];
  const servers = [...announcers.map(({ program, at, services }) => ({ program, at, ...services })), ...allocators];
  const classes = servers.flatMap((server) => server.className.value ?? []);
  const wanted = className.value;
  const meant = wanted === undefined ? classes[0] : closest(wanted, classes);
  const server =
    servers.find((each) => meant !== undefined && each.className.value === meant) ??
    servers.find(({ program }) => wanted?.toLowerCase().includes(program.toLowerCase()));
  // A program that shows only by its pools may take Services without a class.
  const hasOthers =
    wanted === undefined && [...withPools].some((program) => servers.every((each) => each.program !== program));
  if (!service.isPending && (!server || hasOthers)) return [];
  if (!server && wanted === undefined) return [];

  const served = server?.className.value;
  const has = wanted === undefined ? "has no loadBalancerClass" : `has the class ${wanted}`;
  const takes = server
    ? `${server.program} serves ${served ? `only the class ${served}` : "only Services without one"}`
    : "no program that doctor knows serves it";
  const remedy = served ? `Set ${spell(className, served)}` : "Remove spec.loadBalancerClass";
  return [
    about(service, {
      severity: severityFor(service, model),
      at: className.at,
      message: `Service ${keyOf(service)} ${has}, but ${takes}.`,
      fix: `${remedy}. The field cannot be changed in place, so delete the Service and create it again.`,
      related: server && [server.at],
    }),
  ];
}

type Step = Pick<Fault, "message" | "fix">;

/** The step that a Service waits for, where its files alone can show that it is missing. */
function switchedOff(service: Service, model: Model): Step | undefined {
  const { announcers, allocators, withPools } = serversOf(model);
  const programs = [...withPools, ...allocators.map(({ program }) => program)];
  const isForKubeVip = kubeVipAnnotation(service, "loadbalancerIPs") !== undefined || programs.includes("kube-vip");
  const hasOthers = announcers.length > 0 || programs.some((program) => program !== "kube-vip");
  if (!idleKubeVip(model) || hasOthers || isStated(service.className) || !(isForKubeVip || service.isPending))
    return undefined;
  return {
    message: "kube-vip runs with Services switched off, and nothing else announces them",
    fix: 'Set svc_enable to "true" for kube-vip, or give it the flag --services.',
  };
}

function missingStep(service: Service, model: Model): Step {
  const [[announcer], [allocator], [request]] = [
    announcersOf(service, model),
    allocatorsOf(service, model),
    service.requested,
  ];
  const program = allocator?.program ?? [...serversOf(model).withPools].find((each) => each !== "kube-vip");
  if (request && announcer && !program)
    return {
      message: `it asks for ${request.value}, but ${announcer.program} has not written that to its status`,
      fix: `Read the log of ${announcer.program}: it must have a leader, and the right to update services/status.`,
    };
  if (program === "kube-vip" && request)
    return {
      message: `it has the address ${request.value}, but kube-vip's cloud provider only allocates, and ${announcer ? "kube-vip has not taken the address up" : "no kube-vip announces Services"}`,
      fix: announcer
        ? "Read kube-vip's log: it must have a leader, and the right to update services/status."
        : 'Deploy kube-vip with svc_enable set to "true".',
    };
  const lease = allocatorsLease(model);
  if (request && !announcer && (program === undefined || program === "buoy"))
    return {
      message: `the address ${request.value} is recorded in it, but ${lease ? `${lease.holder}, which holds the Lease ${lease.name}, only allocates, and ` : ""}nothing was found that announces it and writes the status`,
      fix: 'Run an announcer on the nodes: buoy with --services and without --service-role allocate, or kube-vip with svc_enable set to "true".',
    };
  if (program === "buoy" && !service.complaints?.some(({ isBuoys }) => isBuoys))
    return {
      message: "buoy has written neither an address nor a reason to its status",
      fix: "Read buoy's log: it must be running, and have the right to update services/status.",
    };
  if (program === "ServiceLB")
    return {
      message: "ServiceLB has no ready pod for it, as happens when another Service has the same port on the nodes",
      fix: `See why its pods wait: kubectl -n kube-system describe pods -l svccontroller.k3s.cattle.io/svcname=${service.name}`,
    };
  if (program)
    return {
      message: `${program} has given it no address`,
      fix: `Check that ${program} has a pool with a free address for it, and read its Events: kubectl -n ${service.namespace ?? "default"} describe service ${service.name}`,
    };
  if (lease)
    return {
      message: `${lease.holder}, which holds the Lease ${lease.name}, has given it no address`,
      fix: "Check that it has a pool with a free address for this namespace, and read its log.",
    };
  if (announcer)
    return {
      message: `it asks for no address, and ${announcer.program} announces addresses but nothing allocates them`,
      fix: "Name one in the annotation kube-vip.io/loadbalancerIPs, or deploy kube-vip's cloud provider with a pool.",
    };
  return {
    message: "no program that allocates or announces addresses was found",
    fix: isComplete(model, "Service")
      ? "Install a load balancer for Services, and give it a pool of addresses."
      : "Run buoy doctor --cluster, or add the load balancer's files, to see which step is missing.",
  };
}

function pending(service: Service, model: Model): Fault[] {
  const off = isWaiting(service) ? switchedOff(service, model) : undefined;
  const step = off ?? (service.isPending ? missingStep(service, model) : undefined);
  if (!step) return [];
  const message = `Service ${keyOf(service)} ${service.isPending ? "is" : "will stay"} pending: ${step.message}.`;
  // A Service may have been made a moment ago, so only a switch that is off is an error.
  const severity = off ? severityFor(service, model) : "warning";
  const idle = off && idleKubeVip(model);
  return [
    about(service, { severity, at: idle?.at ?? service.at, message, fix: step.fix, related: idle && [service.at] }),
  ];
}

function* reported(model: Model): Iterable<Fault> {
  const events = indexBy(model.all("serviceEvents"), ({ service }) => [service]);
  for (const service of model.all("services")) {
    const conditions = service.complaints ?? [];
    const own = events.get(keyOf(service))?.filter(({ uid }) => !uid || !service.uid || uid === service.uid);
    const latest = new Map(own?.map((event) => [event.reason, event]));
    // buoy's conditions have checks of their own, and its Events repeat them.
    const told = new Set(conditions.flatMap(({ isBuoys, reason }) => (isBuoys ? reason : [])));
    for (const complaint of [...conditions, ...latest.values()].filter(({ reason }) => !told.has(reason))) {
      const { at, reason, message } = complaint;
      // Events outlive their causes.
      const isCurrent = service.isPending || conditions.includes(complaint);
      yield about(service, {
        severity: isCurrent && !/deprecat/i.test(reason) ? "warning" : "info",
        at,
        message: `Service ${keyOf(service)} reports ${reason}: ${message.slice(0, 300).replace(/\.$/, "")}.`,
        fix: `Mend what it names, and look again with: kubectl -n ${service.namespace ?? "default"} describe service ${service.name}`,
      });
    }
  }
}

export const checks: readonly Check[] = [
  {
    id: "service-class-unserved",
    title: "Nothing serves a Service's loadBalancerClass",
    explanation:
      "A load balancer serves one class, or the Services that have none, and passes over the rest without an Event. The class must match to the letter.",
    hides: ["service-pending"],
    find: (model) => model.all("services").flatMap((service) => unservedClass(service, model)),
  },
  {
    id: "service-pending",
    title: "A Service gets no address in its status",
    explanation:
      "An address is allocated, announced, and written to the Service's status, and kube-proxy forwards it only after the last step. With kube-vip, the cloud provider does the first and kube-vip itself the others. The finding says which step is missing.",
    find: (model) => [
      ...uncomparedServers(model),
      ...model.all("services").flatMap((service) => pending(service, model)),
    ],
  },
  {
    id: "service-reports-fault",
    title: "A Service has a failed condition or a warning Event",
    explanation:
      "Load balancers say in conditions and Events why they refuse a Service. An Event stays for about an hour, so on a Service that has its address it may be out of date.",
    find: reported,
  },
];
