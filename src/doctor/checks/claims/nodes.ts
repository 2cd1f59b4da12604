import { rangeOf } from "../../../base/address.ts";
import { formatRange, sizeOf } from "../../../base/range.ts";
import { isBuoysPool } from "../../model/buoy-pools.ts";
import { claimsOf, describeClaim, vipsOf } from "../../model/claims.ts";
import { type NodeSighting, nodeAddressesIn, sightingsOf } from "../../model/node-addresses.ts";
import { describePlace } from "../../model/setting.ts";
import type { Check } from "../check.ts";
import { enumerate } from "../wording.ts";
import { keepClear } from "./advice.ts";

const nameOf = ({ node }: NodeSighting): string => (node.name ? `the node ${node.name}` : "a node");

export const vipIsNodeAddress: Check = {
  id: "vip-is-node-address",
  title: "The VIP is a machine's own address",
  explanation:
    "A VIP must belong to no machine. If it does, that machine goes on answering after the VIP has moved, and the program that gives the VIP up may take the machine's address with it.",
  hides: ["node-ip-is-vip", "node-ip-not-pinned"],
  *find(model) {
    const servers = new Set(model.all("nodes").flatMap(({ name, role }) => (role === "server" ? name : [])));
    for (const sighting of sightingsOf(model)) {
      const { address, node } = sighting;
      const vip = address.use === "login" ? vipsOf(model).get(address.value)?.vip : undefined;
      if (!vip) continue;
      yield {
        // With one server the address has nowhere to move to, and the cluster often works.
        severity: servers.size === 1 && node.role === "server" ? "warning" : "error",
        at: vip.at,
        related: [address.at],
        about: [vip.value],
        message: `The VIP ${vip.value} is the address of ${nameOf(sighting)}, so it cannot move to another.`,
        fix: `Set ${vip.knob.name} to an unused address on the nodes' subnet.`,
      };
    }
  },
};

export const poolContainsNode: Check = {
  id: "pool-contains-node",
  title: "A pool contains a node's address",
  explanation:
    "The Service that gets the address competes with the node for it, and kube-proxy takes the node's traffic on that Service's ports. buoy's own pools pass over the nodes' addresses.",
  *find(model) {
    for (const claim of claimsOf(model)) {
      if (claim.kind !== "pool" || isBuoysPool(claim.pool, model)) continue;
      // A node that has taken a Service's address for its own is another fault.
      const inside = nodeAddressesIn(model, claim.value).filter(({ address }) => address.use !== "detected");
      const [first, last] = [inside[0], inside.at(-1)];
      if (!first || !last) continue;
      const count = new Set(inside.map(({ address }) => address.value)).size;
      const isDeliberate = !claim.pool.autoAssign || sizeOf(claim.value) === BigInt(count);
      const others = count > 1 ? `, and ${count - 1} more of the nodes' addresses` : "";
      yield {
        severity: isDeliberate ? "warning" : "error",
        at: claim.at,
        related: [first.address.at],
        about: [formatRange(claim.value)],
        message: `${describeClaim(claim)} contains ${first.address.value}, the address of ${nameOf(first)}${others}.`,
        fix: keepClear(claim, { ...first.value, last: last.value.last }, "that no machine has"),
      };
    }
  },
};

export const nodeAddressShared: Check = {
  id: "node-address-shared",
  title: "Two nodes have one address",
  explanation:
    "It is usually a line that was copied and not edited, or a node-ip that is set for a whole group. Traffic for one of the nodes then reaches the other.",
  *find(model) {
    const seen = new Map<string, NodeSighting>();
    // The hosts of an inventory share one setting, which needs one finding.
    const repeats = new Map<string, { first: NodeSighting; later: NodeSighting; names: Set<string> }>();
    for (const sighting of sightingsOf(model)) {
      const { address, node } = sighting;
      const isShareable =
        address.use === "external" || rangeOf(address.value) === "loopback" || vipsOf(model).has(address.value);
      if (node.name === undefined || isShareable) continue;
      // Two sources may know one machine by two names, so only like is compared with like.
      const key = [address.value, address.use, address.use === "internal" || address.at.file].join(" ");
      const first = seen.get(key) ?? sighting;
      seen.set(key, first);
      if (first.node.name === node.name) continue;
      const setting = `${key} ${describePlace(address.at)}`;
      const repeat = repeats.get(setting) ?? { first, later: sighting, names: new Set([first.node.name ?? ""]) };
      repeats.set(setting, repeat);
      repeat.names.add(node.name);
    }
    for (const { first, later, names } of repeats.values()) {
      const { address, node } = later;
      yield {
        severity: address.use === "configured" ? "error" : "warning",
        at: address.at,
        related: describePlace(first.address.at) === describePlace(address.at) ? [] : [first.address.at],
        about: [address.value],
        message: `The nodes ${enumerate(names)} ${names.size > 2 ? "all" : "both"} have the address ${address.value}.`,
        fix: node.live
          ? "Delete the Node that is stale, or give each machine its own address."
          : `Give each node its own ${address.knob.name}.`,
      };
    }
  },
};
