import { familyOf, type Ip, inSubnet, parseIp, rangeOf } from "../../../base/address.ts";
import { contains, formatRange, type Range, subnet } from "../../../base/range.ts";
import { vipsOf } from "../../model/claims.ts";
import { type Model, view } from "../../model/model.ts";
import type { NodeFact } from "../../model/nodes.ts";
import { poolsHolding } from "../../model/pools.ts";
import { spell } from "../../model/setting.ts";
import { sessionsOf } from "../../model/ways.ts";
import type { Check } from "../check.ts";
import { usualSubnet } from "../links/distance.ts";
import { enumerate } from "../wording.ts";
import { addressIn, isInternal, peeringsOf } from "./sessions.ts";

const BGP_PORT = 179;

export const peerInvalid: Check = {
  id: "bgp-peer-invalid",
  title: "A BGP peer's address is missing, or cannot be a router's",
  explanation:
    "A peer is given by its IP address alone: no name, prefix length or port. It is the router's address, never the VIP or an address that Services may be given.",
  *find(model) {
    for (const { program, peerAddress } of sessionsOf(model)) {
      if (peerAddress.unknown) continue;
      const { at, value: text } = peerAddress;
      const peer = addressIn(peerAddress);
      const bare = addressIn({ ...peerAddress, value: text?.replace(/\/\d+$|(?<=\.\d{1,3}):\d+$/, "") });
      const fix = `Set ${spell(peerAddress, !peer && bare ? bare : "the router's own address")}.`;
      if (!peer) {
        // A link-local peer carries its link's name.
        if (/^fe80:[^%]*%/i.test(text ?? "") && program !== "MetalLB") continue;
        const message = text ? `The peer ${text} is not an IP address.` : `${program} is not given the peer's address.`;
        yield { severity: "error", at, message, fix };
        continue;
      }
      const kind = rangeOf(peer);
      const holder = vipsOf(model).get(peer);
      const [pool] = poolsHolding(model, peer);
      if (kind === "unspecified" || kind === "multicast" || kind === "broadcast")
        yield { severity: "error", at, message: `The peer ${peer} is no one machine's address.`, fix };
      else if (holder && holder.announcer.program !== "keepalived") {
        const message = `The peer ${peer} is ${holder.announcer.program}'s VIP, so the nodes dial themselves instead of a router.`;
        yield { severity: "error", at, message, fix, related: [holder.vip.at] };
      } else if (pool) {
        const message = `The peer ${peer} is inside the pool ${pool.name}, so a Service may be given the router's address.`;
        yield { severity: "warning", at, message, fix: `Leave ${peer} out of the pool.`, related: [pool.at] };
      }
    }
  },
};

const nodesByAddress = view(
  (model): ReadonlyMap<Ip, NodeFact> =>
    new Map(
      model
        .all("nodes")
        .filter(({ role, live }) => role !== undefined || live !== undefined)
        .flatMap((node) => node.addresses.map(({ value }) => [value, node] as const)),
    ),
);

/** A WireGuard peer whose endpoint is a node's address is that node, and its first single address is the node's own. */
const nodesByTunnelAddress = view((model): ReadonlyMap<string, NodeFact> => {
  const peers = model.all("tunnels").flatMap((tunnel) => tunnel.peers ?? []);
  return new Map(
    peers.flatMap(({ endpointHost = "", allowed }) => {
      const endpoint = parseIp(endpointHost);
      const node = endpoint && nodesByAddress(model).get(endpoint);
      const own = allowed.find(({ value }) => value.first === value.last);
      return node && own ? [[formatRange(own.value), node]] : [];
    }),
  );
});

export const peerIsPlainNode: Check = {
  id: "bgp-peer-is-plain-node",
  title: "A BGP peer is one of the cluster's own nodes",
  explanation:
    "buoy, kube-vip, MetalLB and Cilium only dial out: none of them listens for BGP or installs the routes that it hears. A node that runs no routing daemon of its own refuses the connection, so nothing is ever announced. The peer should be the router through which clients reach the nodes.",
  hides: ["bgp-peer-off-link"],
  *find(model) {
    const hasBird = model.all("definitions").some(({ program }) => program === "Calico");
    const mayHaveBird = hasBird || model.all("cnis").some(({ name }) => name === "calico");
    for (const { session, peer } of peeringsOf(model)) {
      const { program, peerAddress, offFix, port = BGP_PORT } = session;
      const node = nodesByAddress(model).get(peer) ?? nodesByTunnelAddress(model).get(peer);
      // Calico's nodes do peer with each other, and another port shows that someone has set up a listener.
      if (!node || program === "Calico" || port !== BGP_PORT || rangeOf(peer) === "loopback") continue;
      const which = node.name && node.name !== peer ? `the node ${node.name}` : "one of the cluster's own nodes";
      const listener = mayHaveBird
        ? "where Calico accepts only the peers that it is told of"
        : "where nothing that was read listens for BGP";
      yield {
        severity: hasBird ? "info" : "warning",
        at: peerAddress.at,
        message: `The BGP peer ${peer} is ${which}, ${listener}, so ${program}'s routes reach nobody.`,
        fix: `Peer with a router instead, or run a routing daemon on that node.${offFix ? ` If there is no router, do without BGP. ${offFix}` : ""}`,
        related: [node.at],
        about: [peer],
      };
    }
  },
};

/** A tunnel's subnet says nothing about the network that the router is on. */
function linkSubnetsOf(model: Model): Range[] {
  const tunnels = model.all("tunnels").flatMap(({ addresses }) => addresses.map(({ value }) => value.ip));
  const subnets = [
    ...model.all("networks").flatMap(({ use, value }) => (use === "link" ? [value] : [])),
    ...model
      .all("nodes")
      .flatMap(({ addresses }) => addresses.flatMap(({ value, prefix }) => (prefix ? [subnet(value, prefix)] : []))),
  ];
  const distinct = new Map(subnets.map((range) => [formatRange(range), range]));
  return [...distinct.values()].filter(
    (range) => range.first < range.last && !tunnels.some((ip) => contains(range, ip)),
  );
}

export const peerOffLink: Check = {
  id: "bgp-peer-off-link",
  title: "An eBGP peer is not on the nodes' network, and multihop is off",
  explanation:
    "eBGP packets are sent with a TTL of 1, so they do not cross a router. Peer with the router's address on the nodes' own subnet, or switch multihop on at both ends.",
  *find(model) {
    const all = linkSubnetsOf(model);
    const isNative = model.all("metallbInstalls").some((install) => install.isNative);
    const usual = (ip: Ip): string => usualSubnet(subnet(ip));
    // A node may have a link of which only its address is known.
    const besideNodes = new Set([...nodesByAddress(model).keys()].map(usual));
    const onTunnel = (ip: Ip): boolean =>
      model.all("tunnels").some(({ addresses }) => addresses.some(({ value }) => inSubnet(ip, value.ip, value.prefix)));
    const reached = new Set(
      model
        .all("liveHosts")
        .flatMap(({ peers }) => peers.map(({ state, address }) => state === "established" && address)),
    );
    for (const { session, peer } of peeringsOf(model)) {
      const { program, multihop } = session;
      if (program === "buoy" && (reached.has(peer) || onTunnel(peer))) continue;
      const subnets = all.filter(({ family }) => family === familyOf(peer));
      if (subnets.length === 0 || multihop.value || multihop.unknown || isInternal(session) !== false) continue;
      if ((program === "MetalLB" && isNative) || ["loopback", "linkLocal"].includes(rangeOf(peer))) continue;
      if (subnets.some((range) => contains(range, peer)) || besideNodes.has(usual(peer))) continue;
      yield {
        severity: "warning",
        at: session.peerAddress.at,
        message: `The eBGP peer ${peer} is outside the nodes' networks (${enumerate(subnets.map(formatRange))}), and without multihop no packet reaches it.`,
        fix: `Use the router's address on the nodes' network, or set ${spell(multihop, true)} and allow multihop on the router.`,
        about: [peer],
      };
    }
  },
};
