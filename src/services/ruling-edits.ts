import { type Ip, ip } from "../base/address.ts";
import type { ServiceSettings } from "../config/settings.ts";
import type { Ruling } from "../plan/services/placer.ts";
import { poolOf } from "../plan/services/pools.ts";
import type { Placing, Pool } from "../plan/services/types.ts";
import { conditionEdit, type Edit, placingsEdit, sameAddresses, shows } from "./edit.ts";
import type { StoredSnapshot } from "./mirror.ts";
import type { StoredService } from "./read/service.ts";
import { CONDITION, conditionFor } from "./records.ts";
import { announcedAddresses } from "./standing.ts";
import type { Write } from "./writer.ts";

export interface Brief extends Pick<ServiceSettings, "role" | "writesStatus" | "writesVipHost"> {
  /** No other program allocates. */
  readonly picks: boolean;
  readonly pools: readonly Pool[];
  placingOf(address: Ip): Placing | undefined;
}

function announced(service: StoredService, ruling: Ruling, brief: Brief): Edit {
  const addresses = ruling.addresses ?? [...new Set([...service.ingress, ...service.placings.keys()])];
  const placings = placingsEdit(service, addresses, brief.placingOf);
  if (!brief.writesStatus) return { placings };
  const ingress = ruling.addresses && !sameAddresses(ruling.addresses, service.ingress) ? ruling.addresses : undefined;
  // kube-vip's cloud provider counts an address as used only if it is marked, which matters after a roll-back.
  const isKubeVips =
    service.requested.length === 0 && ingress?.some((each) => poolOf(each, brief.pools)?.source === "kube-vip");
  const pool = ingress?.[0] && poolOf(ingress[0], brief.pools);
  return {
    ingress,
    pool: pool?.source === "metallb" ? pool.name : undefined,
    placings,
    condition: conditionEdit(service, CONDITION.ready, conditionFor(ruling.problem)),
    kubeVip: ingress && isKubeVips ? { addresses: ingress, inSpec: false } : undefined,
    vipHost: brief.writesVipHost && ruling.addresses !== undefined,
  };
}

/** As kube-vip's cloud provider does it: the address goes into the request, and the announcer writes the status. */
function allocated(service: StoredService, { addresses = [], problem }: Ruling): Edit {
  if (!service.fault && addresses.some((address) => !service.requested.includes(address)))
    return { kubeVip: { addresses, inSpec: true } };
  return { condition: conditionEdit(service, CONDITION.allocated, problem && conditionFor(problem)) };
}

function unmarked(service: StoredService, { role }: Brief): Edit {
  if (role === "allocate") return { condition: conditionEdit(service, CONDITION.allocated, undefined) };
  return {
    condition: conditionEdit(service, CONDITION.ready, undefined),
    placings: placingsEdit(service, [], () => undefined),
  };
}

/** What the placer has to write for a Service to show its ruling. A Service that is not ours has none. */
export function editFor(service: StoredService, ruling: Ruling | undefined, brief: Brief): Edit | undefined {
  // Another class's Service may be another buoy's.
  if (service.isOtherClass) return undefined;
  // With the cloud provider gone, nobody else would let the deletion finish.
  if (service.awaitsCleanup && brief.picks) return { dropsFinalizer: true };
  if (ruling?.problem?.id === "to-be-leased")
    return { kubeVip: { addresses: [ip("0.0.0.0")], inSpec: brief.role === "allocate" } };
  const edit = !ruling
    ? unmarked(service, brief)
    : brief.role === "allocate"
      ? allocated(service, ruling)
      : announced(service, ruling, brief);
  return (edit.ingress ?? edit.placings ?? edit.condition ?? edit.kubeVip) ? edit : undefined;
}

/** A member that is not the placer writes only what it has taken on the link. */
export function ownRecords(
  { services }: StoredSnapshot,
  own: Brief["placingOf"],
  { writesStatus, writesVipHost }: ServiceSettings,
): Write[] {
  const hasNews = ({ placings }: StoredService, address: Ip): boolean => {
    const news = own(address);
    return news !== undefined && !shows(placings, address, news);
  };
  return services
    .filter(
      (service) => service.isOurs && announcedAddresses(service, writesStatus).some((each) => hasNews(service, each)),
    )
    .flatMap((service) => {
      const placings = placingsEdit(service, [...new Set([...service.placings.keys(), ...service.ingress])], own);
      return placings ? { service, edit: { placings, vipHost: writesVipHost }, isAllowed: () => true } : [];
    });
}
