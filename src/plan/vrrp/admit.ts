// Whether an advert with our VRID is for us (RFC 9568 §7.1), and if not, what the operator should hear of it.
import { type Ip, rangeOf } from "../../base/address.ts";
import { remembering } from "../../base/remember.ts";
import { type Advert, AUTH, decodeAdvert } from "../../proto/vrrp.ts";
import type { Instance } from "./config.ts";
import type { Heard } from "./types.ts";

export interface Arrival {
  readonly source: Ip;
  readonly destination: Ip;
  readonly ttl: number;
  readonly bytes: Buffer;
}

/** `id` is a fixed slug. `what` completes "adverts from X". */
export interface Doubt {
  readonly id: string;
  readonly what: string;
  readonly fix: string;
}

/** `listed` are the sender's addresses, where they are not ours. */
export type Admission = { readonly listed?: readonly Ip[] } & (
  | { readonly heard: Heard; readonly doubt?: Doubt }
  | { readonly heard?: undefined; readonly doubt: Doubt }
);

const OTHER_CHECKSUM: Doubt = {
  id: "other-checksum",
  what: "have the other form of checksum, so it may ignore ours",
  fix: "Use one form on every member: see --vrrp-checksum, or v3_checksum_as_v2.",
};
const OTHER_ADDRESSES: Doubt = {
  id: "other-addresses",
  what: "list other addresses, so it may ignore ours",
  fix: "List the same addresses on every member.",
};

const isMulticast = remembering((address: Ip) => rangeOf(address) === "multicast");

function drop(id: string, what: string, fix: string): Admission {
  return { doubt: { id, what: `${what}, and are ignored`, fix } };
}

function refuseEnvelope({ peers, checksPeers, group }: Instance, arrival: Arrival): Admission | undefined {
  const { source, destination, ttl } = arrival;
  if (peers.length === 0 ? destination !== group : isMulticast(destination))
    return drop(
      "other-mode",
      `go to ${destination}`,
      "Use the same multicast group on every member, or unicast on all.",
    );
  const peer = peers.find(({ ip }) => ip === source);
  if (checksPeers && peers.length > 0 && !peer)
    return drop("unknown-peer", "are from no listed peer", "List it as a peer, or give its group another VRID.");
  const isFar = peers.length === 0 ? ttl !== 255 : peer && (ttl < peer.minTtl || ttl > peer.maxTtl);
  return isFar ? drop("bad-ttl", `have a TTL of ${ttl}`, "Check what lies between the members.") : undefined;
}

function refuseTerms(instance: Instance, { version, authType, password, intervalMs }: Advert): Admission | undefined {
  if (version !== instance.version)
    return drop("other-version", `are of version ${version}`, "Use one version on every member.");
  if (authType !== (instance.password ? AUTH.password : AUTH.none) || password !== instance.password)
    return drop("other-password", "differ in their password", "Give every member the same password, or none.");
  if (version === 2 && intervalMs !== instance.intervalMs)
    return drop("other-interval", `have an interval of ${intervalMs / 1000} s`, "Use one interval on every member.");
  return undefined;
}

export function admit(instance: Instance, arrival: Arrival): Admission {
  const refusal = refuseEnvelope(instance, arrival);
  if (refusal) return refusal;
  const result = decodeAdvert(arrival.bytes, arrival, instance.checksum);
  if (!result.ok) return drop(result.drop, `are malformed (${result.drop})`, "Check what sends them.");
  const { advert, isAlike } = result.packet;
  const { intervalMs, priority, addresses } = advert;
  const shared = instance.addresses.filter(({ ip }) => addresses.includes(ip)).length;
  // Two groups that share a VRID by accident work under keepalived up to 2.3.2, and must not be joined into one.
  if (advert.id !== instance.id || (shared === 0 && addresses.length > 0 && instance.addresses.length > 0))
    return drop("other-group", "have this VRID but none of these addresses", "Give each group its own VRID.");
  const heard = { source: arrival.source, priority, intervalMs };
  const admission = refuseTerms(instance, advert) ?? (isAlike ? { heard } : { heard, doubt: OTHER_CHECKSUM });
  if (shared === addresses.length && shared === instance.addresses.length) return admission;
  return { doubt: OTHER_ADDRESSES, ...admission, listed: addresses };
}
