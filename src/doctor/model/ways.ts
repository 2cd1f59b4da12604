// How buoy announces, where that depends on more than its own settings.
import { covers, subnet } from "../../base/range.ts";
import type { Announcer, Method } from "./addresses.ts";
import type { BgpSession } from "./bgp.ts";
import type { BuoyServices, ServiceRouting } from "./launches.ts";
import { type Model, view } from "./model.ts";
import { isStated, type Place, type Stated } from "./setting.ts";
import { makerOf } from "./tunnels.ts";

export function isRoute({ value }: Stated<Method>): boolean {
  return value === "bgp" || value === "table";
}

/** Whether it is a buoy whose VIP is on `lo` of every well node. */
export function routesVip({ program, methods }: Announcer): boolean {
  return program === "buoy" && methods.some(isRoute);
}

const tunnelsOf = view((model) => {
  const tunnels = model.all("tunnels");
  const addresses = new Map(tunnels.flatMap((each) => each.addresses.map(({ value }) => [value.ip, value] as const)));
  const subnets = [...addresses.values()].map(({ ip, prefix }) => subnet(ip, prefix));
  const pools = subnets.length > 0 ? model.all("pools").flatMap(({ ranges }) => ranges) : [];
  return {
    subnets,
    names: new Set(tunnels.flatMap(({ link, stem }) => link ?? stem ?? [])),
    hasPool: pools.some(({ value }) => subnets.some((each) => covers(each, value))),
    isTold:
      model.all("leases").some(({ reaches = {} }) => Object.values(reaches).some(({ way }) => way === "mesh")) ||
      model.all("liveHosts").some(({ statuses }) => statuses.some(({ mesh }) => mesh)),
  };
});

function isOnTunnel({ vips, link }: Announcer, named: string | undefined, model: Model): boolean {
  const { subnets, names, hasPool, isTold } = tunnelsOf(model);
  const name = named ?? link?.value;
  if (name !== undefined && (makerOf(name) === "WireGuard" || names.has(name))) return true;
  if (isTold || name !== undefined) return isTold && name !== "lo";
  return vips.length === 0 ? hasPool : vips.some(({ value }) => subnets.some((each) => covers(each, subnet(value))));
}

function actual(announcer: Announcer, forServices: boolean, model: Model): readonly Stated<Method>[] {
  const role = forServices ? announcer.services : undefined;
  const methods = role?.methods ?? announcer.methods;
  const named = isStated(role?.link) ? role.link.value : undefined;
  return announcer.followsTunnel && isOnTunnel(announcer, named, model)
    ? methods.map((method) => ({ ...method, value: "mesh" }))
    : methods;
}

export function vipMethods(announcer: Announcer, model: Model): readonly Stated<Method>[] {
  return actual(announcer, false, model);
}

export function serviceMethods(announcer: Announcer, model: Model): readonly Stated<Method>[] {
  return announcer.services ? actual(announcer, true, model) : [];
}

function isAllMesh(announcer: Announcer, model: Model): boolean {
  const methods = [...vipMethods(announcer, model), ...serviceMethods(announcer, model)];
  return methods.length > 0 && methods.every(({ value }) => value === "mesh");
}

type Heir = BuoyServices & { readonly routing: ServiceRouting };

const announcingBuoy = view((model) => model.all("buoyServices").find((each): each is Heir => !!each.routing));

/** The buoy that announces in MetalLB's place, by its objects. */
export const heirOf = view((model): Heir | undefined =>
  model.all("metallbInstalls").every(({ lacksSpeaker }) => lacksSpeaker) ? announcingBuoy(model) : undefined,
);

/** MetalLB's BGPPeers as buoy opens them. It does so beside MetalLB's own speakers too, unless it is told not to. */
export const adoptedSessions = view((model): readonly (BgpSession & { readonly original: BgpSession })[] => {
  const buoy = announcingBuoy(model);
  if (!buoy?.routing.readsPeers) return [];
  const objects = model.all("definitions").filter(({ program, kind }) => program === "MetalLB" && kind === "BGPPeer");
  const names = new Set<string | undefined>(objects.map(({ name }) => name));
  const daemon = { at: buoy.at, serves: buoy.routing.hasVip ? "both" : "services" } as const;
  return model
    .all("bgpSessions")
    .filter(({ program, name }) => program === "MetalLB" && names.has(name))
    .map((original) => ({
      ...original,
      original,
      daemon,
      program: "buoy",
      carriesBothFamilies: original.carriesBothFamilies ?? false,
    }));
});

/** Every session, under the program that really opens it. */
export const sessionsOf = view((model): readonly BgpSession[] => {
  const adopted = heirOf(model) ? adoptedSessions(model) : [];
  const replaced = new Map<BgpSession, BgpSession>(adopted.map((each) => [each.original, each]));
  const meshed = new Set<Place | undefined>(
    model.all("announcers").flatMap((each) => (each.followsTunnel && isAllMesh(each, model) ? each.at : [])),
  );
  return model
    .all("bgpSessions")
    .map((each) => replaced.get(each) ?? each)
    .filter(({ daemon }) => !meshed.has(daemon?.at));
});
