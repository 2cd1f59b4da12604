import { formatRange } from "../../../base/range.ts";
import type { Name } from "../../../config/schema.ts";
import type { ServiceSettings } from "../../../config/settings.ts";
import { pools } from "../../../config/values/pools.ts";
import type { Allocator, Method, ServiceRole } from "../../model/addresses.ts";
import type { Need, ServiceRouting } from "../../model/launches.ts";
import { knob, type Setting, type Stated, spell } from "../../model/setting.ts";
import type { Notes } from "../notes.ts";
import { intendedSettings } from "./buoy-inputs.ts";
import type { BuoySettings } from "./buoy-settings.ts";
import type { Launch } from "./launch.ts";

export function servicesOf(settings: BuoySettings): ServiceSettings | undefined {
  // A pool that is hidden or refused switches Services on all the same.
  const has = (name: Name): boolean => settings.all(name).length > 0;
  const followsVip = has("servers") && !settings.inherited && !has("kubeconfig") && !has("election");
  const isImplied = has("pool") && !has("services") && !followsVip;
  return intendedSettings(settings.start, isImplied ? { BUOY_SERVICES: "true" } : {})?.services;
}

/** The daemon's value, at the place where it is written. */
function placed<T>(settings: BuoySettings, value: T | undefined, name: Name, variable?: string): Setting<T> {
  const written = settings.one(name, variable);
  return { ...written, value: written.unknown ? undefined : value };
}

function classOf(settings: BuoySettings, { scope }: ServiceSettings): Pick<Allocator, "className" | "takesClassless"> {
  const className = placed(settings, scope.className, "load-balancer-class", "lb_class_name");
  return { className, takesClassless: scope.takesClassless };
}

export function serviceRoleOf(
  settings: BuoySettings,
  services: ServiceSettings,
  methods: readonly Stated<Method>[],
): ServiceRole | undefined {
  if (services.role === "allocate") return undefined;
  const link = placed(settings, services.link, "service-interface", "vip_servicesinterface");
  const exclusion = placed(settings, services.scope.honoursExclusion, "ignore-exclude-label");
  return {
    ...classOf(settings, services),
    methods,
    enabled: { ...settings.one("services", "svc_enable"), value: true },
    // Without a name, each address has the link of its own subnet.
    link: { ...link, unknown: link.value === undefined },
    // The setting is the inverse, so the knob holds its one useful value.
    honoursExclusion: { ...exclusion, knob: knob(exclusion.knob.name, spell(exclusion, true)) },
  };
}

function notePools(settings: BuoySettings, services: ServiceSettings, notes: Notes): void {
  const entries = settings.all("pool").map((entry) => ({ entry, parsed: pools.parse(entry.value ?? "") }));
  const written = new Map(
    entries.flatMap(({ entry, parsed }) =>
      (parsed.ok ? parsed.value : []).flatMap(({ ranges }) =>
        ranges.map((range) => [formatRange(range), entry] as const),
      ),
    ),
  );
  const isPartial = entries.some(({ parsed }) => !parsed.ok);
  const usual = settings.one("pool");
  const named = isPartial && services.pools.length === 0 ? [{ name: "default", ranges: [] }] : services.pools;
  for (const { name, ranges: values } of named) {
    const ranges = values.map((value) => ({ ...(written.get(formatRange(value)) ?? usual), value }));
    const { at } = ranges[0] ?? usual;
    notes.add("pools", { program: "buoy", name, at, ranges, isPartial, autoAssign: true, skipsEnds: true });
  }
}

/** Without credentials, a mesh's pool only says which addresses go where the VIP goes. */
export function noteMeshedPools(settings: BuoySettings, notes: Notes): void {
  for (const entry of settings.all("pool")) {
    const parsed = pools.parse(entry.value ?? "");
    for (const value of parsed.ok ? parsed.value.flatMap(({ ranges }) => ranges) : [])
      notes.add("meshedRanges", { ...entry, value });
  }
}

export function noteServices(
  settings: BuoySettings,
  services: ServiceSettings,
  routing: ServiceRouting | undefined,
  notes: Notes,
): void {
  const { at } = settings.start.launch;
  const { role, scope, announceRate } = services;
  notes.add("buoyServices", {
    at,
    routing,
    allocates: role !== "announce",
    announceRate: placed(settings, announceRate, "announce-rate"),
    metallbNamespace: placed(settings, scope.metallbNamespace, "metallb-namespace"),
  });
  if (role === "announce") return;
  notePools(settings, services, notes);
  const offFix = `Set ${spell(settings.one("class-only"), true)}, which leaves Services without a class to the other.`;
  notes.add("allocators", { program: "buoy", at, ...classOf(settings, services), offFix });
  const map = settings.one("pool-config-map");
  if (!map.unknown) notes.add("poolMapReaders", { ...scope.configMap, at: map.at, buoys: map.knob });
}

/** Events and namespaces are left out: buoy serves every address without them. */
export function serviceNeeds(launch: Launch, { role, scope, lease }: ServiceSettings): Need[] {
  const namespace = scope.namespace ?? "*";
  const watch = { group: "", verbs: ["list", "watch"], namespace, isVital: true };
  const optional = { ...watch, isVital: false };
  const metallb = {
    ...optional,
    group: "metallb.io",
    namespace: scope.metallbNamespace,
    forPoolsOf: "MetalLB",
  } as const;
  const bgp = { ...watch, group: "metallb.io", namespace: scope.metallbNamespace, forPeers: "any" } as const;
  // biome-ignore format: a table reads best with one row on a line
  const needs: [isNeeded: boolean, Need][] = [
    [true, { ...watch, resource: "services", purpose: "to learn of Services" }],
    [true, { ...watch, resource: "services/status", verbs: ["update"], purpose: "to record a Service's address" }],
    [true, { ...watch, resource: "nodes", namespace: "*", purpose: "to know the nodes and their addresses" }],
    [true, { ...watch, group: "coordination.k8s.io", resource: "leases", verbs: ["get", "list", "watch", "create", "update"], namespace: lease.namespace ?? launch.namespace, purpose: "to agree on the Services' addresses" }],
    [role !== "allocate", { ...optional, group: "discovery.k8s.io", resource: "endpointslices", otherwise: { group: "", resource: "endpoints" }, purpose: "to find a Service's pods" }],
    // Under kube-vip's settings egress is on whether or not any Service wants it.
    [role !== "allocate" && scope.egress === true && !scope.routesAnyAddress, { ...optional, resource: "pods", verbs: ["list"], purpose: "to find the pods that get egress" }],
    [role !== "allocate", { ...metallb, resource: "l2advertisements", purpose: "to keep to MetalLB's advertisements" }],
    [role !== "allocate", { ...bgp, resource: "bgppeers", purpose: "to open the sessions of MetalLB's BGPPeers" }],
    [role !== "allocate", { ...bgp, resource: "bgpadvertisements", purpose: "to know which pools those peers are sent" }],
    [role !== "allocate", { ...bgp, resource: "bfdprofiles", isVital: false, purpose: "to read the peers' BFD profiles" }],
    [role !== "allocate", { ...bgp, resource: "communities", isVital: false, purpose: "to read the names of communities" }],
    [role !== "allocate", { ...bgp, group: "", resource: "secrets", forPeers: "secrets", purpose: "to read a BGPPeer's passwordSecret" }],
    [role !== "announce", { ...metallb, resource: "ipaddresspools", purpose: "to read MetalLB's pools" }],
    [role !== "announce", { ...optional, resource: "configmaps", namespace: scope.configMap.namespace, forPoolsOf: "kube-vip", purpose: "to read kube-vip's pools" }],
  ];
  return needs.flatMap(([isNeeded, need]) => (isNeeded ? [need] : []));
}
