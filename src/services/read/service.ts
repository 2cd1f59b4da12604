import { type Family, familyOf, type Ip, isForHosts, parseIp } from "../../base/address.ts";
import { type Fields, fields, list, text } from "../../base/json.ts";
import { formatSelector, type Labels, selectorOf } from "../../base/selector.ts";
import { quote } from "../../config/report.ts";
import type { Scope } from "../../config/settings.ts";
import { PROBLEMS } from "../../plan/services/problems.ts";
import type { Problem, Service } from "../../plan/services/types.ts";
import {
  CLEANUP_FINALIZER,
  type Condition,
  LEASE_CONDITIONS,
  readConditions,
  readPlacings,
  SERVICE_KEYS,
  type StoredPlacing,
} from "../records.ts";
import { readExtras, readVlan, type ServiceExtras } from "./extras.ts";
import { ips, labelsOf, nameOf, stringMap } from "./objects.ts";
import { readUpnp } from "./upnp.ts";
import { isWish, readWish, type Wish } from "./wish.ts";

const MAX_REQUESTED = 16;

/** A Service, with what is needed to write it back. */
export interface StoredService extends Service, Omit<ServiceExtras, "caveat"> {
  readonly clusterIps: readonly Ip[];
  readonly name: string;
  readonly isOtherClass: boolean;
  /** It is being deleted, or is a LoadBalancer no more, and still has the finalizer of kube-vip's cloud provider. */
  readonly awaitsCleanup: boolean;
  readonly wish: Wish | undefined;
  /** It has a wish, or the record of a lease. */
  readonly isDynamic: boolean;
  readonly version: string;
  readonly placings: ReadonlyMap<Ip, StoredPlacing>;
  /** Ours, by type. */
  readonly conditions: ReadonlyMap<string, Condition>;
  /** Who else has written its addresses. */
  readonly statusManager: string | undefined;
  /** The whole object, since installers grant update but not patch. Empty if buoy has no reason to write it. */
  readonly json: string;
}

/** MetalLB's newer prefix wins, even when its value is empty. */
function metallb(annotations: Labels, name: string): string | undefined {
  return text((annotations[`metallb.io/${name}`] ?? annotations[`metallb.universe.tf/${name}`])?.trim());
}

/** Both allocators copy their annotation to `spec.loadBalancerIP`, so an annotation comes first. */
function readRequest(annotations: Labels, spec: Fields): { requested: Ip[]; wishes?: string[]; fault?: Problem } {
  const sources = [
    [`the annotation ${SERVICE_KEYS.kubeVipAddresses}`, text(annotations[SERVICE_KEYS.kubeVipAddresses]?.trim())],
    ["the annotation metallb.io/loadBalancerIPs", metallb(annotations, "loadBalancerIPs")],
    ["spec.loadBalancerIP", text(spec.loadBalancerIP)],
  ] as const;
  const [where = "", value = ""] = sources.find(([, each]) => each !== undefined) ?? [];
  const items = [...new Set(value.split(/[\s,]+/).filter(Boolean))];
  const refuse = (fault: Problem): { requested: Ip[]; fault: Problem } => ({ requested: [], fault });
  if (items.length > MAX_REQUESTED)
    return refuse(PROBLEMS.badRequest(where, `has more than ${MAX_REQUESTED} addresses`));
  const families = familiesOf(spec, []);
  for (const item of items) {
    const address = parseIp(item);
    if (address && isWish(item) && !families.includes(familyOf(address))) return refuse(PROBLEMS.wrongFamily(address));
    if (isWish(item)) continue;
    if (!address || !isForHosts(address)) return refuse(PROBLEMS.badRequest(where, `holds ${quote(item)}`));
  }
  return { requested: ips(items).filter(isForHosts), wishes: items.filter(isWish) };
}

/** These go into the guard's script, where one bad number would fail every Service's rules. */
const isPort = (value: unknown): value is number =>
  Number.isInteger(value) && Number(value) > 0 && Number(value) < 65_536;

function familiesOf(spec: Fields, requested: readonly Ip[]): Family[] {
  const stated = list(spec.ipFamilies).flatMap((name): Family[] =>
    name === "IPv6" ? [6] : name === "IPv4" ? [4] : [],
  );
  return stated.length > 0 ? stated : [...new Set([...ips([spec.clusterIP]), ...requested].map(familyOf))];
}

function otherStatusManager(metadata: Fields): string | undefined {
  const entry = list(metadata.managedFields)
    .map(fields)
    .findLast(
      ({ manager, fieldsV1 }) => manager !== "buoy" && "f:loadBalancer" in fields(fields(fieldsV1)["f:status"]),
    );
  return text(entry?.manager)?.slice(0, 128);
}

export function readService(raw: Fields, scope: Scope): StoredService {
  const [metadata, spec, status] = [fields(raw.metadata), fields(raw.spec), fields(raw.status)];
  const annotations = stringMap(metadata.annotations);
  const [name, namespace] = [nameOf(raw), text(metadata.namespace) ?? ""];
  const className = text(spec.loadBalancerClass);
  const conditions = readConditions(status);
  const isBalancer = spec.type === "LoadBalancer";
  const isOtherClass = isBalancer && !(className ? className === scope.className : scope.takesClassless);
  const isOurs = isBalancer && !isOtherClass && annotations["kube-vip.io/ignore"] !== "true";
  // Every cloud's controller uses that finalizer, so it is ours to remove only from a Service that shows kube-vip's marks.
  const isKubeVips =
    SERVICE_KEYS.kubeVipAddresses in annotations ||
    labelsOf(raw).implementation === "kube-vip" ||
    (isOurs && conditions.size > 0);
  const awaitsCleanup =
    isKubeVips &&
    list(metadata.finalizers).includes(CLEANUP_FINALIZER) &&
    (!isBalancer || text(metadata.deletionTimestamp) !== undefined);
  const { requested, wishes = [], fault } = isBalancer ? readRequest(annotations, spec) : { requested: [] };
  const wish = isOurs ? readWish(wishes, annotations, familiesOf(spec, requested)) : undefined;
  const hasLease = !isOtherClass && (conditions.has(LEASE_CONDITIONS[4]) || conditions.has(LEASE_CONDITIONS[6]));

  const link = text(annotations["kube-vip.io/serviceInterface"]?.trim());
  const vlan = isOurs ? readVlan(annotations, scope) : {};
  const lease = text(annotations["kube-vip.io/leaseName"]) ?? `kubevip-${name}`;
  const isWritable = isOurs || awaitsCleanup || conditions.size > 0 || SERVICE_KEYS.placement in annotations;
  return {
    key: `${namespace}/${name}`,
    name,
    namespace,
    uid: text(metadata.uid) ?? "",
    version: text(metadata.resourceVersion) ?? "",
    createdAt: text(metadata.creationTimestamp) ?? "",
    isOurs,
    isOtherClass,
    awaitsCleanup,
    labels: isOurs ? labelsOf(raw) : {},
    families: familiesOf(spec, requested),
    needsAllFamilies: spec.ipFamilyPolicy === "RequireDualStack",
    ports: list(isOurs ? spec.ports : undefined)
      .map(fields)
      .flatMap(({ protocol, port }) => (isPort(port) ? { protocol: text(protocol) ?? "TCP", port } : [])),
    isLocal: spec.externalTrafficPolicy === "Local",
    selector: isOurs ? formatSelector(selectorOf(stringMap(spec.selector))) : "",
    requested,
    wish,
    isDynamic: wish !== undefined || hasLease,
    asksMetallb: metallb(annotations, "loadBalancerIPs") !== undefined,
    pool: metallb(annotations, "address-pool")?.slice(0, 253),
    upnp: isOurs ? readUpnp(annotations) : undefined,
    sharingKey: metallb(annotations, "allow-shared-ip"),
    link: vlan.link ?? (link === "auto" ? undefined : link?.slice(0, 127)),
    vlan: vlan.vlan,
    fault: fault ?? vlan.fault,
    caveat: undefined,
    ...(isOurs && readExtras(annotations, stringMap(spec.selector), scope)),
    clusterIps: ips(list(spec.clusterIPs)),
    ingress: ips(list(fields(status.loadBalancer).ingress).map((entry) => fields(entry).ip)).filter(isForHosts),
    otherAddresses: ips([...list(spec.clusterIPs), ...list(spec.externalIPs)]),
    placings: readPlacings(annotations),
    formerHost: text(annotations[SERVICE_KEYS.vipHost]),
    kubeVipLease: lease.includes("/") ? lease : `${namespace}/${lease}`,
    conditions,
    statusManager: isOurs ? otherStatusManager(metadata) : undefined,
    json: isWritable ? JSON.stringify({ ...raw, metadata: { ...metadata, managedFields: undefined } }) : "",
  };
}
