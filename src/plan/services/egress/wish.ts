// What a Service asks of egress, and what stands against it whichever node holds the address.
import { familyOf, type Ip } from "../../../base/address.ts";
import { parseCidr, parseRange, type Range } from "../../../base/range.ts";
import type { Labels } from "../../../base/selector.ts";
import { listed } from "../../../base/text.ts";
import { quote } from "../../../config/report.ts";
import type { Card } from "../../../proto/beacon.ts";
import { isVouchedFor } from "../surroundings.ts";
import type { Demand, Pool, Problem } from "../types.ts";

export const PROTOCOL_NUMBERS = { tcp: 6, udp: 17, sctp: 132 } as const;
const MAX_ITEMS = 256;

export interface EgressPort {
  readonly protocol: keyof typeof PROTOCOL_NUMBERS;
  readonly port: number;
}

/** It holds no text of the user's that could reach a rule. An empty list is no limit. */
export interface EgressWish {
  readonly ipv6: boolean;
  readonly destinationPorts: readonly EgressPort[];
  /** They only narrow which of a pod's earlier flows are forgotten. */
  readonly sourcePorts: readonly EgressPort[];
  readonly allowed: readonly Range[];
  readonly denied: readonly Range[];
  readonly rewritesInternal: boolean;
  readonly sparesApi: boolean;
}

/** The annotation at fault is there for doctor, which shows its line. */
export type EgressReading =
  | { readonly wish: EgressWish; readonly problem?: undefined }
  | { readonly wish?: undefined; readonly problem: Problem; readonly key: string };

function parsePort(text: string): EgressPort | undefined {
  const [, name, digits] = /^(tcp|udp|sctp):(\d{1,5})$/.exec(text.toLowerCase()) ?? [];
  const port = Number(digits);
  return port > 0 && port < 65_536 ? { protocol: name as EgressPort["protocol"], port } : undefined;
}

const PORTS = { parse: parsePort, example: "tcp:443,udp:53" };
const NETWORKS = {
  parse: (text: string) => parseCidr(text) ?? parseRange(text),
  example: "192.0.2.0/24,2001:db8::/32",
};

/** Undefined unless the Service asks for egress. One bad item refuses it all, since half a list means something else. */
export function readEgress(annotations: Labels): EgressReading | undefined {
  if (annotations["kube-vip.io/egress"] !== "true") return undefined;
  const keyOf = (name: string): string => `kube-vip.io/egress-${name}`;
  const textOf = (name: string): string => annotations[keyOf(name)]?.trim() ?? "";
  let refusal: EgressReading | undefined;
  const listOf = <T>(name: string, type: { parse(text: string): T | undefined; example: string }): T[] => {
    const refuse = (what: string): [] => {
      const message = `the annotation ${keyOf(name)} ${what}, so its pods get no egress`;
      const fix = `Write at most ${MAX_ITEMS} items, such as ${type.example}.`;
      refusal ??= { key: keyOf(name), problem: { id: "bad-egress", message, fix } };
      return [];
    };
    const items = textOf(name)
      .split(/[\s,]+/, MAX_ITEMS + 3)
      .filter(Boolean);
    if (items.length > MAX_ITEMS) return refuse("is too long");
    return items.flatMap((item) => type.parse(item) ?? refuse(`holds ${quote(item)}`));
  };
  const wish: EgressWish = {
    ipv6: textOf("ipv6") === "true",
    destinationPorts: listOf("destination-ports", PORTS),
    sourcePorts: listOf("source-ports", PORTS),
    allowed: listOf("allowed-networks", NETWORKS),
    denied: listOf("denied-networks", NETWORKS),
    rewritesInternal: !["", "false"].includes(textOf("no-internal-traffic").toLowerCase()),
    sparesApi: textOf("detect-api-server") !== "",
  };
  return refusal ?? { wish };
}

export function noEgress(why: string, fix: string): Problem {
  return { id: "no-egress", message: `it gets no egress, since ${why}`, fix };
}

/** The first IPv4 address, and the first IPv6 one if that is asked for or is all that there is. */
export function egressAddresses({ ipv6 }: EgressWish, addresses: readonly Ip[]): Ip[] {
  const [four, six] = [4, 6].map((family) => addresses.find((each) => familyOf(each) === family));
  return [four, ipv6 || !four ? six : undefined].filter((each) => each !== undefined);
}

export interface EgressSetting {
  readonly pools: readonly Pool[];
  /** Members on whose subnets an address outside the pools will do. */
  readonly neighbours: readonly Card[];
  routersOf(demand: Demand): readonly string[];
}

/** An address without a demand is the API's. */
export function egressObjection(address: Ip, demand: Demand | undefined, setting: EgressSetting): Problem | undefined {
  const own = "Give it an address of its own.";
  if (!demand) return noEgress(`${address} is the API's VIP`, own);
  if (new Set(demand.services.map((key) => key.split("/")[0])).size > 1)
    return noEgress(`it shares ${address} with another namespace`, own);
  const routers = setting.routersOf(demand);
  // Nothing probes for a routed address, so a pod could send as any of the node's neighbours.
  if (!isVouchedFor(address, setting.pools, routers.length > 0 ? [] : setting.neighbours))
    return noEgress(`${address} is in no pool`, "Add it to a pool, or ask for another address.");
  return routers.length > 1
    ? noEgress(`${listed(routers)} route ${address}, and replies may reach any of them`, "Run its pods on one node.")
    : undefined;
}
