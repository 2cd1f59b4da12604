import { isBefore } from "../../../base/version.ts";
import { type Model, view } from "../../model/model.ts";
import type { Service } from "../../model/services.ts";
import { REQUEST_KEYS } from "../../model/services.ts";
import { isStated, spell } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import { about, keyOf } from "./common.ts";
import { announcersOf, serversOf } from "./servers.ts";

type Remark = Pick<Fault, "at" | "message" | "fix">;

const programsOf = view(
  (model): ReadonlySet<string> =>
    new Set(
      [serversOf(model).announcers, model.all("allocators"), model.all("pools"), model.all("advertisements")]
        .flat()
        .map(({ program }) => program),
    ),
);

/** It asks in the words of a load balancer other than the one whose pools are in view. */
function foreignRequest(service: Service, model: Model): Remark | undefined {
  const [request] = service.requested;
  if (!request || service.asksInSpec || service.className.value || programsOf(model).has("buoy")) return undefined;
  if (service.assigned?.some(({ value }) => value === request.value)) return undefined;
  const readers = Object.entries(REQUEST_KEYS);
  const addressed = readers
    .filter(([, keys]) => keys.some((key) => service.annotations.has(key)))
    .map(([name]) => name);
  const pooled: ReadonlySet<string> = serversOf(model).withPools;
  const [program, keys] = readers.find(([name]) => pooled.has(name)) ?? [];
  if (!keys || addressed.some((name) => programsOf(model).has(name))) return undefined;
  return {
    at: request.at,
    message: `Service ${keyOf(service)} asks for ${request.value} with ${addressed[0]}'s annotation, but the pools are those of ${program}, which does not read it.`,
    // Every release of MetalLB reads its old prefix.
    fix: `Rename it to ${program === "MetalLB" ? keys.at(-1) : keys[0]}.`,
  };
}

const runsOf = view((model) => new Map(model.all("kubeVipRuns").map((run) => [run.announcer, run])));

/** What keeps the one kube-vip that takes the Service from serving it. */
function passedOver(service: Service, model: Model): Remark | undefined {
  const [announcer, ...others] = announcersOf(service, model);
  const run = announcer && others.length === 0 ? runsOf(model).get(announcer) : undefined;
  if (!run || service.assigned?.length) return undefined;
  const {
    announcer: { version, services },
    watches,
    electsOnDemand,
  } = run;
  const name = `Service ${keyOf(service)}`;
  const [request, lease, forced] = ["loadbalancerIPs", "leaseName", "forcePerServiceElection"].map((key) =>
    service.annotations.get(`kube-vip.io/${key}`),
  );
  if (isStated(request) && isStated(watches) && service.namespace !== undefined && service.namespace !== watches.value)
    return {
      at: watches.at,
      message: `kube-vip serves only the namespace ${watches.value}, so it passes over ${name}.`,
      fix: `Remove ${watches.knob.name}, or move the Service.`,
    };
  if (!version) return undefined;
  if (isStated(request) && !service.asksInSpec && isBefore(version, [0, 5, 12]))
    return {
      at: request.at,
      message: `${name} asks for ${request.value} in an annotation that kube-vip reads only from v0.5.12.`,
      fix: `Set spec.loadBalancerIP: ${request.value}, or run a later kube-vip.`,
    };
  if (
    isStated(lease) &&
    service.policy.value === "Local" &&
    services?.perService?.value &&
    !isBefore(version, [1, 0, 1])
  )
    return {
      at: lease.at,
      message: `${name} has both ${lease.knob.name} and the Local traffic policy, for which kube-vip refuses it.`,
      fix: `Remove the annotation, or set ${spell(service.policy, "Cluster")}.`,
    };
  const isUnelected = electsOnDemand.value === false && services?.perService?.value === false;
  if (forced?.value !== "true" || !isUnelected || isBefore(version, [1, 2, 2])) return undefined;
  return {
    at: forced.at,
    message: `${name} asks for an election of its own, which this kube-vip does not hold, so nothing serves it.`,
    fix: `Set ${spell(electsOnDemand, true)} for kube-vip, or remove the annotation.`,
  };
}

export const checks: readonly Check[] = [
  {
    id: "service-request-unread",
    title: "The load balancer does not act on a Service's annotation",
    explanation:
      "Each load balancer reads only its own annotations, so after a migration a Service gets some other address in silence. kube-vip also passes over a Service outside svc_namespace, and one whose annotations its release or its elections cannot honour.",
    hides: ["service-pending"],
    find: (model) =>
      model.all("services").flatMap((service) => {
        const remark = foreignRequest(service, model) ?? passedOver(service, model);
        return remark ? [about(service, { ...remark, severity: "warning" })] : [];
      }),
  },
];
