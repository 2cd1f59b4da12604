import type { Ip } from "../base/address.ts";
import { type Fields, fields, list, parseJson } from "../base/json.ts";
import { remembering } from "../base/remember.ts";
import { beats, ORDERED, type Placing } from "../plan/services/types.ts";
import type { StoredService } from "./read/service.ts";
import {
  CLEANUP_FINALIZER,
  type Condition,
  MAX_STORED_CLAIM,
  placingsText,
  SERVICE_KEYS,
  type StoredPlacing,
} from "./records.ts";

/** The ways in which a Service should differ from what it is. */
export interface Edit {
  readonly ingress?: readonly Ip[];
  readonly placings?: ReadonlyMap<Ip, StoredPlacing>;
  /** Undefined as the value removes it. */
  readonly condition?: { readonly type: string; readonly value: Condition | undefined };
  /** Marks the addresses as kube-vip's cloud provider does. `inSpec` takes a write of its own, outside the status. */
  readonly kubeVip?: { readonly addresses: readonly Ip[]; readonly inSpec: boolean };
  /** The records of its DHCP leases, and kube-vip's annotations for them. */
  readonly lease?: {
    readonly conditions: readonly NonNullable<Edit["condition"]>[];
    readonly annotations: Readonly<Record<string, string | undefined>>;
  };
  /** MetalLB's pool that `ingress` is from, if it is from one. */
  readonly pool?: string;
  readonly vipHost?: boolean;
  readonly dropsFinalizer?: boolean;
}

export function sameAddresses(a: readonly Ip[], b: readonly Ip[]): boolean {
  return a.length === b.length && a.every((address) => b.includes(address));
}

export function conditionEdit(
  { conditions }: StoredService,
  type: string,
  value: Condition | undefined,
): Edit["condition"] {
  const stored = conditions.get(type);
  const isSame =
    stored?.status === value?.status && stored?.reason === value?.reason && stored?.message === value?.message;
  return isSame ? undefined : { type, value };
}

function isNews(news: Placing, stored: Placing | undefined): boolean {
  // A claim above the limit is stored as the limit, and must not seem new for ever.
  if (news.claim > MAX_STORED_CLAIM && stored?.claim === MAX_STORED_CLAIM)
    return news.holder !== stored.holder || news.blockedBy !== stored.blockedBy;
  if (!stored || beats(news, stored)) return true;
  const fulfils = stored.cause === ORDERED && news.cause !== ORDERED;
  return !beats(stored, news) && (fulfils || news.blockedBy !== stored.blockedBy);
}

/** Whether there is a record of the address, and the news adds nothing to it. */
export function shows(placings: StoredService["placings"], address: Ip, news: Placing | undefined): boolean {
  const stored = placings.get(address);
  return stored !== undefined && !(news && isNews(news, stored));
}

/** Thousands may wait for their turn, and formatting the time was most of the cost of each. */
const stampOf = remembering((ms: number) => new Date(ms).toISOString(), 1);

/** The Service's placings for these addresses with the news in them, unless that changes nothing. */
export function placingsEdit(
  { placings }: StoredService,
  addresses: readonly Ip[],
  newsOf: (address: Ip) => Placing | undefined,
): Edit["placings"] {
  if (addresses.length === placings.size && addresses.every((each) => shows(placings, each, newsOf(each))))
    return undefined;
  const next = new Map<Ip, StoredPlacing>();
  let isChanged = false;
  for (const address of addresses) {
    const [stored, news] = [placings.get(address), newsOf(address)];
    if (news && isNews(news, stored)) {
      const { holder, claim, pinned, cause, blockedBy } = news;
      const since = stored?.holder === news.holder ? stored.since : stampOf(Date.now());
      next.set(address, { holder, claim: Math.min(claim, MAX_STORED_CLAIM), pinned, cause, blockedBy, since });
      isChanged = true;
    } else if (stored) next.set(address, stored);
  }
  return isChanged || next.size !== placings.size ? next : undefined;
}

function withCondition(conditions: unknown, { type, value }: NonNullable<Edit["condition"]>): Fields[] {
  const all = list(conditions).map(fields);
  const before = all.find((each) => each.type === type);
  const others = all.filter((each) => each !== before);
  if (!value) return others;
  const now = new Date().toISOString().replace(/\.\d+Z$/, "Z");
  return [
    ...others,
    { type, ...value, lastTransitionTime: before?.status === value.status ? before.lastTransitionTime : now },
  ];
}

/** The request that makes the edit. A write of the status carries annotations and labels along, so one is enough. */
export function requestFor(service: StoredService, edit: Edit): { readonly path: string; readonly body: Fields } {
  const raw = fields(parseJson(service.json));
  const [metadata, spec, status] = [{ ...fields(raw.metadata) }, { ...fields(raw.spec) }, { ...fields(raw.status) }];
  const annotations: Record<string, unknown> = { ...fields(metadata.annotations), ...edit.lease?.annotations };
  if (edit.placings) {
    annotations[SERVICE_KEYS.placement] = placingsText(edit.placings);
    if (edit.vipHost) annotations[SERVICE_KEYS.vipHost] = [...edit.placings.values()][0]?.holder || undefined;
  }
  if (edit.kubeVip) {
    annotations[SERVICE_KEYS.kubeVipAddresses] = edit.kubeVip.addresses.join(",");
    metadata.labels = { ...fields(metadata.labels), implementation: "kube-vip" };
    if (edit.kubeVip.inSpec) spec.loadBalancerIP ??= edit.kubeVip.addresses[0];
  }
  if (edit.ingress) annotations["metallb.io/ip-allocated-from-pool"] = edit.pool;
  if (edit.dropsFinalizer) metadata.finalizers = list(metadata.finalizers).filter((each) => each !== CLEANUP_FINALIZER);
  if (edit.ingress) status.loadBalancer = { ingress: edit.ingress.map((ip) => ({ ip })) };
  if (edit.condition) status.conditions = withCondition(status.conditions, edit.condition);
  for (const each of edit.lease?.conditions ?? []) status.conditions = withCondition(status.conditions, each);
  const path = `/api/v1/namespaces/${service.namespace}/services/${service.name}${edit.kubeVip?.inSpec ? "" : "/status"}`;
  return {
    path,
    body: { ...raw, apiVersion: "v1", kind: "Service", metadata: { ...metadata, annotations }, spec, status },
  };
}
