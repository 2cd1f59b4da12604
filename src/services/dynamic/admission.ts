// Which Services get a lease, and under what MAC and name. Annotations are a tenant's; the status is not.
import { type Family, familyOf, type Ip, type Mac, parseMac } from "../../base/address.ts";
import { quote } from "../../config/report.ts";
import { derivedMac, MAC_PREFIX } from "../../plan/services/leases.ts";
import type { Problem } from "../../plan/services/types.ts";
import { isUnicastMac } from "../../proto/ethernet.ts";
import type { StoredService } from "../read/service.ts";
import { DHCP_KEYS } from "../read/wish.ts";
import { CONDITION } from "../records.ts";
import { CLIENT_ID, type LeaseRecord, leasedFamilies, type Records, recordsOf } from "./record.ts";

/** buoy's and kube-vip's. No device has one, so no device's lease can be had by naming one. */
const OPEN_PREFIXES = [MAC_PREFIX.service, "00:00:6c"];
/** Clients look for proxies and tunnels under these. */
const SPECIAL_NAMES = ["wpad", "isatap", "localhost"];
const LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

export interface Policy {
  readonly limit: number;
  readonly takesAnyMac: boolean;
  /** The nodes' and the API's. */
  readonly names: readonly string[];
}

export interface Admission {
  /** Empty if it is refused. */
  readonly records: Records;
  readonly problem: Problem | undefined;
}

const labelOf = (name: string): string => name.toLowerCase().split(".")[0] ?? "";
const claimOf = ({ wish }: StoredService): Mac | undefined => parseMac(wish?.mac ?? "");
const nameOf = ({ wish }: StoredService): string | undefined => wish?.hostName && labelOf(wish.hostName);
const pinnedOf = (service: StoredService): LeaseRecord[] => Object.values(recordsOf(service)).filter(Boolean);

/** buoy has said nothing of it, or left it to kube-vip, or was a release without DHCP. */
function isUntouched({ conditions }: StoredService): boolean {
  const { reason, message = "" } = conditions.get(CONDITION.ready) ?? {};
  return reason === undefined || reason === "LeftToKubeVip" || message.startsWith("It asks for an address by ");
}

/** The address that kube-vip leased for it. Only the status proves that, and only until buoy has written there. */
function heirloom(service: StoredService, family: Family): Ip | undefined {
  if (!claimOf(service) || !isUntouched(service)) return undefined;
  if (pinnedOf(service).length > 0) return undefined;
  return service.ingress.find((each) => familyOf(each) === family && service.wish?.leased.includes(each));
}

const isHeir = (service: StoredService): boolean => leasedFamilies(service).some((each) => heirloom(service, each));

/** Who has each key: the first whose record has it, else the first that asks. */
function owners(
  services: readonly StoredService[],
  pinned: (record: LeaseRecord) => readonly (string | undefined)[],
  asked: (service: StoredService) => string | undefined,
): Map<string | undefined, StoredService> {
  const owned = new Map<string | undefined, StoredService>();
  const give = (key: string | undefined, service: StoredService): unknown => owned.has(key) || owned.set(key, service);
  for (const service of services) for (const key of pinnedOf(service).flatMap(pinned)) give(key, service);
  for (const service of services) give(asked(service), service);
  return owned;
}

/** `all` is oldest first. */
export function admit(all: readonly StoredService[], policy: Policy): Map<StoredService, Admission> {
  const wishing = all.filter((service) => leasedFamilies(service).length > 0);
  const heirs = new Set(wishing.filter(isHeir));
  const services = [...heirs, ...wishing.filter((service) => !heirs.has(service))];
  // Once it has a record, a Service's annotation claims nothing.
  const claim = (service: StoredService): Mac | undefined => (pinnedOf(service)[0] ? undefined : claimOf(service));
  const macs = owners(services, ({ mac, inherited }) => [mac, inherited?.mac], claim);
  const names = owners(services, ({ name }) => [name], nameOf);
  const reserved = new Set([...SPECIAL_NAMES, ...policy.names.map(labelOf)]);
  // Of two heirs to one MAC only the server knows which is right, so neither may take new addresses under it.
  const inherited = Array.from(heirs, claimOf);
  let room = policy.limit - heirs.size - services.filter((service) => pinnedOf(service).length > 0).length;

  function macObjection(service: StoredService): Problem | undefined {
    const [text, mac] = [service.wish?.mac, claimOf(service)];
    if (text === undefined) return undefined;
    const refuse = (why: string, fix = "Remove it, and buoy makes one."): Problem => {
      return { id: "bad-request", message: `the annotation ${DHCP_KEYS.mac} holds ${quote(text)}, ${why}`, fix };
    };
    if (!mac || !isUnicastMac(mac)) return refuse("which is no device's MAC address");
    const isDisputed = inherited.indexOf(mac) !== inherited.lastIndexOf(mac);
    if (macs.get(mac) !== service || isDisputed || mac.startsWith(MAC_PREFIX.vip))
      return refuse("which another lease has");
    if (policy.takesAnyMac || OPEN_PREFIXES.some((prefix) => mac.startsWith(prefix))) return undefined;
    const fix = `Use one that begins with ${OPEN_PREFIXES.join(" or ")}, or start buoy with --dhcp-any-mac.`;
    return refuse("which may be another device's", fix);
  }

  function nameObjection(service: StoredService): Problem | undefined {
    const name = nameOf(service);
    if (name === undefined) return undefined;
    const refuse = (why: string): Problem => ({
      id: "bad-host-name",
      message: `its DHCP host name ${quote(name)} ${why}, so it is not sent`,
      fix: "Choose another, of letters, digits and hyphens.",
    });
    if (!LABEL.test(name)) return refuse("is no DNS label");
    return reserved.has(name) || names.get(name) !== service ? refuse("is taken") : undefined;
  }

  function freshMac(service: StoredService): Mac {
    let mac = derivedMac("service", service.uid);
    while (macs.has(mac)) mac = derivedMac("service", mac);
    macs.set(mac, service);
    return mac;
  }

  function admitOne(service: StoredService): Admission {
    const [stored, [pinned]] = [recordsOf(service), pinnedOf(service)];
    const objection = pinned ? undefined : macObjection(service);
    if (!pinned && !heirs.has(service)) {
      if (objection) return { records: {}, problem: objection };
      const message = `it asks for an address by DHCP, and the limit is ${policy.limit} such Services`;
      const fix = "Raise --dhcp-limit, or give it an address from a pool.";
      if (room-- <= 0) return { records: {}, problem: { id: "too-many-leases", message, fix } };
    }
    const claimed = claimOf(service);
    const mac = pinned?.mac ?? (claimed && !objection ? claimed : freshMac(service));
    const problem = nameObjection(service);
    const name = service.fault ? pinned?.name : problem ? undefined : nameOf(service);
    const first = (family: Family): LeaseRecord => {
      const [address, { hostName } = {}] = [heirloom(service, family), service.wish];
      const clientId = hostName && CLIENT_ID.test(hostName) && !reserved.has(labelOf(hostName)) ? hostName : undefined;
      if (!address) return { mac };
      return { mac, address, inherited: family === 4 ? { mac: claimed, clientId } : { clientId: clientId ?? "" } };
    };
    const entries = leasedFamilies(service).map((family) => {
      const stays = service.fault !== undefined || stored[family]?.link === service.link;
      return [family, { ...((stays && stored[family]) || { ...first(family), link: service.link }), name }];
    });
    return { records: Object.fromEntries(entries), problem };
  }

  return new Map(services.map((service) => [service, admitOne(service)]));
}
