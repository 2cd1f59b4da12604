// Faults of the mesh itself.

import { formatRange, intersection, type Range, subnet } from "../../../base/range.ts";
import { append } from "../../grouping.ts";
import { claimsOf } from "../../model/claims.ts";
import { describePlace, type Stated } from "../../model/setting.ts";
import type { Tunnel } from "../../model/tunnels.ts";
import type { Check } from "../check.ts";
import { isWithin, meshesOf } from "./meshes.ts";
import { strandedOf } from "./routing.ts";

/** Each range that several peers list, with its entries in order. */
function repeatsIn({ peers = [] }: Tunnel): [string, Stated<Range>[]][] {
  const byRange = new Map<string, Stated<Range>[]>();
  for (const { allowed } of peers)
    for (const [range, entry] of new Map(allowed.map((each) => [formatRange(each.value), each])))
      append(byRange, range, entry);
  return [...byRange].filter(([, entries]) => entries.length > 1);
}

const allowedTwice: Check = {
  id: "wireguard-range-under-two-peers",
  title: "Several peers list the same allowed range",
  explanation:
    "A range belongs to one peer of a link. WireGuard gives it to the last that lists it and takes it from the others without a word, so they neither get those packets nor may send from those addresses.",
  *find(model) {
    // These have a finding of their own, or buoy puts them right.
    const announced = [
      ...strandedOf(model).map(({ claim }) => claim),
      ...claimsOf(model).filter(({ carriers }) => carriers.some(({ method }) => method.value === "mesh")),
    ];
    for (const tunnel of model.all("tunnels"))
      for (const [range, entries] of repeatsIn(tunnel)) {
        const [first, last] = [entries[0], entries.at(-1)];
        if (!first || !last) continue;
        const isWide = tunnel.addresses.some(({ value }) => isWithin([first.value], subnet(value.ip)));
        if (!isWide && announced.some(({ value }) => intersection(value, first.value))) continue;
        yield {
          severity: "warning",
          at: first.at,
          message: `${entries.length} peers list ${range}, so only the last (${describePlace(last.at)}) has it.`,
          fix: "List under each peer only its own address and the networks behind it.",
          related: [last.at],
        };
      }
  },
};

const nodeNotAllowed: Check = {
  id: "wireguard-node-not-allowed",
  title: "No peer's allowed addresses cover a node",
  explanation:
    "WireGuard sends to, and accepts from, only the addresses in its peers' `AllowedIPs`. Two nodes that do not list each other, directly or through a hub, cannot exchange pod traffic or reach each other's kubelet.",
  *find(model) {
    for (const { tunnels, nodes } of meshesOf(model)) {
      const points = new Map(nodes.map((node) => [node.value, { node, point: subnet(node.value) }]));
      for (const { addresses, peers, at } of tunnels) {
        // An administrator's laptop need not reach every node.
        if (!peers || !addresses.some(({ value }) => points.has(value.ip))) continue;
        const reached = [
          ...addresses.map(({ value }) => subnet(value.ip)),
          ...peers.flatMap(({ allowed }) => allowed.map(({ value }) => value)),
        ];
        const singles = new Set(reached.map(({ first, last }) => (first === last ? first : undefined)));
        const missing = [...points.values()].filter(
          ({ point }) => !singles.has(point.first) && !isWithin(reached, point),
        );
        const [first] = missing;
        if (!first) continue;
        yield {
          severity: "warning",
          at,
          message: `No peer's AllowedIPs covers the node ${first.node.value}${missing.length > 1 ? ` or ${missing.length - 1} more` : ""}, so this host cannot reach it through the tunnel.`,
          fix: `Add a [Peer] with AllowedIPs = ${first.node.value}, or add that address to the peer that forwards to it.`,
          related: [first.node.at],
        };
      }
    }
  },
};

const addressShared: Check = {
  id: "wireguard-address-shared",
  title: "Two hosts have one tunnel address",
  explanation:
    "Each host needs an `Address` of its own, which the others list under its key. A file that was copied and keeps the address makes the handshake succeed, while the packets go to the other host or are dropped.",
  *find(model) {
    const fix = "Give each host its own Address, and list that under its peer in the other files.";
    // Unrelated networks often use the same addresses, but have no endpoint in common.
    const seen = new Map<string, Tunnel>();
    for (const tunnel of model.all("tunnels")) {
      const { addresses, peers = [], identity, link } = tunnel;
      const listed = new Map(peers.flatMap(({ allowed }) => allowed.map(({ value, at }) => [formatRange(value), at])));
      for (const { value, at } of addresses) {
        const keys = peers.flatMap(({ endpointHost }) => (endpointHost ? [`${value.ip} ${link} ${endpointHost}`] : []));
        const twin = keys.map((key) => seen.get(key)).find((other) => other && other.identity !== identity);
        for (const key of keys) if (!seen.has(key)) seen.set(key, tunnel);
        // Some guides put a client's own address beside the server's under its one peer, which does no harm.
        const other = twin?.at ?? (peers.length > 1 ? listed.get(value.ip) : undefined);
        if (!other) continue;
        const message = `${value.ip} is the address of this host, and also of the ${twin ? "host" : "peer"} in ${describePlace(other)}.`;
        yield { severity: "warning", at, message, fix, related: [other] };
      }
    }
  },
};

export const peerChecks: readonly Check[] = [allowedTwice, nodeNotAllowed, addressShared];
