import type { Allocator, Announcer, ServiceRole } from "../../model/addresses.ts";
import { type Gap, type Model, view } from "../../model/model.ts";
import type { Service } from "../../model/services.ts";
import { kubeVipAnnotation } from "./common.ts";

export type ServiceAnnouncer = Announcer & { readonly services: ServiceRole };

/** Copies of one program, as a static pod has on each node, add nothing beyond the first few. */
const MAX_PROGRAMS = 32;

/** A class that cannot be seen may be any. */
function takes({ className, takesClassless }: ServiceRole | Allocator, { className: wanted }: Service): boolean {
  if (className.unknown || wanted.unknown) return true;
  return wanted.value === undefined ? takesClassless : wanted.value === className.value;
}

export const serversOf = view((model) => ({
  announcers: model
    .all("announcers")
    .filter((announcer): announcer is ServiceAnnouncer => announcer.services !== undefined)
    .slice(0, MAX_PROGRAMS),
  allocators: model.all("allocators").slice(0, MAX_PROGRAMS),
  /** The programs that have pools, whether or not they are seen to run. */
  withPools: new Set(model.all("pools").map(({ program }) => program)),
}));

export function uncomparedServers(model: Model): Gap[] {
  const announcers = model.all("announcers").filter(({ services }) => services);
  const reason = `Services are compared with only ${MAX_PROGRAMS} announcers and as many allocators.`;
  const beyond =
    model.all("services").length > 0 && (announcers[MAX_PROGRAMS] ?? model.all("allocators")[MAX_PROGRAMS]);
  return beyond ? [{ at: beyond.at, reason }] : [];
}

export function announcersOf(service: Service, model: Model): ServiceAnnouncer[] {
  const isIgnored = kubeVipAnnotation(service, "ignore") === "true";
  return serversOf(model).announcers.filter(
    ({ program, services }) =>
      !service.onlyExternal && takes(services, service) && !(isIgnored && program === "kube-vip"),
  );
}

export function allocatorsOf(service: Service, model: Model): Allocator[] {
  return serversOf(model).allocators.filter((allocator) => takes(allocator, service));
}

/** Whether a request for a node's address has a known outcome: kube-vip takes the address, or buoy refuses. */
export function isRequestHeeded(service: Service, model: Model): boolean {
  return (
    electingKubeVip(service, model) !== undefined ||
    announcersOf(service, model).some(({ program }) => program === "buoy")
  );
}

/** kube-vip, where it answers ARP for the Service and so needs one holder. */
export function electingKubeVip(service: Service, model: Model): ServiceAnnouncer | undefined {
  return announcersOf(service, model).find(
    ({ program, methods }) => program === "kube-vip" && methods.some(({ value }) => value === "arp"),
  );
}
