import { familyOf } from "../../base/address.ts";
import type { Labels } from "../../base/selector.ts";
import type { BgpPeer } from "../../proto/bgp/types.ts";
import { accept, type Parsed, refuse } from "../report.ts";
import { boolean, listOf, type ValueType } from "../values/basic.ts";
import { asNumber, hostAddress, MAX_PASSWORD_BYTES, MAX_PEERS } from "../values/bgp.ts";

const FIX = "Set node-asn, peer-asn, src-ip and peer-ip under that prefix, and perhaps bgp-pass, in base64.";

/** The peers that a Node's annotations describe, as bare-metal providers write them. */
export function readAnnotatedPeers(annotations: Labels, prefix: string, like: BgpPeer): Parsed<BgpPeer[]> {
  const own = Object.entries(annotations)
    .filter(([key]) => key.startsWith(`${prefix}/`))
    .map(([key, value]) => [key.slice(prefix.length + 1), value.trim()] as const)
    .sort();
  const textOf = (key: string): string | undefined =>
    key === "peer-ip"
      ? own.flatMap(([each, value]) => (/^(bgp-peers-\d+-)?peer-ip$/.test(each) ? value : [])).join() || undefined
      : own.find(([each]) => each === key || each === `bgp-peers-0-${key}`)?.[1];
  const read = <T>(key: string, type: ValueType<T>, otherwise?: string): Parsed<T> => {
    const written = textOf(key) ?? otherwise;
    const parsed = written === undefined ? refuse("", FIX) : type.parse(written);
    if (parsed.ok) return parsed;
    return refuse(
      written === undefined ? `lacks the annotation ${prefix}/${key}` : `has a bad ${prefix}/${key}: ${parsed.message}`,
      parsed.fix,
    );
  };
  const [localAs, as] = [read("node-asn", asNumber), read("peer-asn", asNumber)];
  const [source, addresses] = [read("src-ip", hostAddress), read("peer-ip", listOf(hostAddress))];
  const multihop = read("peer-multi-hop", boolean, "false");
  if (!localAs.ok) return localAs;
  if (!as.ok) return as;
  if (!source.ok) return source;
  if (!addresses.ok) return addresses;
  if (!multihop.ok) return multihop;
  const encoded = textOf("bgp-pass") ?? "";
  const password = Buffer.from(encoded, "base64");
  if (!/^[\w+/-]*=*$/.test(encoded) || password.length > MAX_PASSWORD_BYTES)
    return refuse(`has a ${prefix}/bgp-pass that is no password in base64`, FIX);
  if (addresses.value.length > MAX_PEERS) return refuse(`names more than ${MAX_PEERS} peers`, "Name fewer.");
  return accept(
    addresses.value.map((ip) => ({
      ...like,
      name: ip,
      at: { ip },
      localAs: localAs.value,
      as: as.value,
      routerId: familyOf(source.value) === 4 ? source.value : like.routerId,
      sourceAddress: familyOf(source.value) === familyOf(ip) ? source.value : undefined,
      password: password.toString() || undefined,
      multihop: multihop.value || undefined,
      families: "own",
    })),
  );
}
