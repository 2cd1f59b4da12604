import { type Family, rangeOf } from "../../../base/address.ts";
import { covers, formatRange, intersection, ipFromNumber, type Range, subnet } from "../../../base/range.ts";
import type { Network } from "../../model/addresses.ts";
import { advertisersOf, type Claim, claimsOf, describeClaim } from "../../model/claims.ts";
import { type Model, view } from "../../model/model.ts";
import { networksOf } from "../../model/networks.ts";
import { type NodeSighting, nodeAddressesIn } from "../../model/node-addresses.ts";
import type { NodeFact } from "../../model/nodes.ts";
import { isStated, isUnset, spell } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import {
  nearestNode,
  needsSharedLink,
  routableSightings,
  sharedPrefix,
  USUAL_PREFIX,
  usualSubnet,
} from "./distance.ts";

const isSample = (claim: Claim): boolean => (claim.kind === "vip" ? claim.vip : claim.pool).isSample === true;
const unused = ({ kind }: Claim): string => (kind === "vip" ? "an unused address" : "an unused range");

export function linksOf(model: Model, { value }: Claim): Network[] {
  return networksOf(model).filter((network) => network.use === "link" && network.value.family === value.family);
}

export const sampleAddressLeft: Check = {
  id: "sample-address-left",
  title: "An address is still the installer's sample value",
  explanation:
    "The sample inventory comes with a VIP and a pool. The rest of this one is on another subnet, so nobody there looks for the sample address, and agents cannot join through it.",
  hides: ["address-off-subnet", "nodes-off-subnet"],
  *find(model) {
    const claims = claimsOf(model);
    const chosen = claims.filter((claim) => !isSample(claim) && needsSharedLink(model, claim));
    for (const claim of claims.filter(isSample)) {
      const node = nearestNode(model, claim.value)?.sighting;
      const witness = node ?? chosen.find(({ value }) => value.family === claim.value.family);
      if (
        !witness ||
        !needsSharedLink(model, claim) ||
        sharedPrefix(claim.value, witness.value) >= USUAL_PREFIX[claim.value.family]
      )
        continue;
      yield {
        severity: "warning",
        at: claim.at,
        related: ["address" in witness ? witness.address.at : witness.at],
        about: [formatRange(claim.value)],
        message: `${describeClaim(claim)} is the sample's value, while ${node ? "the nodes are" : "the rest is"} in ${usualSubnet(witness.value)}.`,
        fix: `Set ${claim.knob.name} to ${unused(claim)} in ${usualSubnet(witness.value)}.`,
      };
    }
  },
};

type Verdict = Omit<Fault, "about"> | undefined;

function onWrongLink(claim: Claim, links: readonly Network[], home: Network): Verdict {
  const named = claim.carriers.map(({ link }) => link);
  const [link] = named;
  const isWrong = (name: string | undefined): boolean =>
    links.some((each) => each.link === name) &&
    !links.some((each) => each.link === name && covers(each.value, claim.value));
  if (!home.link || !isStated(link) || !named.every((each) => isStated(each) && isWrong(each.value))) return undefined;
  return {
    severity: "warning",
    at: link.at,
    related: [claim.at, home.at],
    message: `${describeClaim(claim)} is announced on ${link.value}, but its subnet ${formatRange(home.value)} is on ${home.link}.`,
    fix: `Set ${spell(link, home.link)}.`,
  };
}

function againstSubnets(claim: Claim, links: readonly Network[]): Verdict {
  const home = links.find(({ value }) => covers(value, claim.value));
  if (home) return onWrongLink(claim, links, home);
  const subnets = [...new Set(links.map(({ value }) => formatRange(value)))].slice(0, 3).join(", ");
  const how = links.some(({ value }) => intersection(value, claim.value)) ? "reaches past" : "is outside";
  return {
    severity: "warning",
    at: claim.at,
    related: links.slice(0, 1).map(({ at }) => at),
    message: `${describeClaim(claim)} ${how} the nodes' subnets (${subnets}), so no neighbour or router asks for it there.`,
    fix: `Set ${claim.knob.name} to ${unused(claim)} in ${subnets}, or route it to that link on the gateway.${claim.carriers.some(({ program }) => program === "buoy") ? " If a router should learn of it instead, add --bgp-peer." : ""}`,
  };
}

function againstNodes(model: Model, claim: Claim): Verdict {
  const { family, first } = claim.value;
  const nearest = nearestNode(model, claim.value);
  if (!nearest || nearest.prefix >= USUAL_PREFIX[family]) return undefined;
  const { sighting, prefix } = nearest;
  // Ansible may come in through a management network, or from the Internet.
  const isBackDoor =
    sighting.address.use === "external" ||
    (sighting.address.use === "login" && rangeOf(sighting.address.value) !== rangeOf(ipFromNumber(first, family)));
  const isLikelyWide = claim.kind === "pool" && prefix === USUAL_PREFIX[family] - 1;
  const unless =
    prefix >= 8
      ? `their subnet is a /${prefix} or wider, or they have another link`
      : "they have another link in its subnet";
  return {
    severity: isBackDoor || isLikelyWide ? "info" : "warning",
    at: claim.at,
    related: [sighting.address.at],
    message: `${describeClaim(claim)} is not beside the nodes (the nearest is ${sighting.address.value}), so nobody asks for it on their link unless ${unless}.`,
    fix: `Set ${claim.knob.name} to ${unused(claim)} on the nodes' subnet, probably ${usualSubnet(sighting.value)}.`,
  };
}

export const addressOffSubnet: Check = {
  id: "address-off-subnet",
  title: "An address that is announced by ARP is not on its link's subnet",
  explanation:
    "Neighbours and the gateway ask by ARP or NDP only for addresses in the link's own subnet, and send the rest elsewhere. Where the files state no netmask, doctor assumes a /24 or a /64, and says how wide the subnet would have to be.",
  *find(model) {
    for (const claim of claimsOf(model)) {
      if (!needsSharedLink(model, claim)) continue;
      const links = linksOf(model, claim);
      const verdict = links.length > 0 ? againstSubnets(claim, links) : againstNodes(model, claim);
      if (verdict) yield { ...verdict, about: [formatRange(claim.value)] };
    }
  },
};

type Candidates = "servers" | "all";

const mayWin = ({ node }: NodeSighting, who: Candidates): boolean => who === "all" || node.role === "server";

/** The addresses of each node that may win, by family. */
const candidateNodes = view((model) => {
  const nodesOf = (who: Candidates, family: Family): NodeSighting[][] => {
    const byNode = new Map<NodeFact | string, NodeSighting[]>();
    for (const sighting of routableSightings(model)) {
      const key = sighting.node.name ?? sighting.node;
      if (sighting.value.family === family && mayWin(sighting, who))
        byNode.set(key, [...(byNode.get(key) ?? []).slice(-15), sighting]);
    }
    return [...byNode.values()];
  };
  const byFamily = (who: Candidates): Record<Family, NodeSighting[][]> => ({ 4: nodesOf(who, 4), 6: nodesOf(who, 6) });
  return { servers: byFamily("servers"), all: byFamily("all") };
});

/** Which nodes may win it; undefined where selectors decide, or where only attached nodes stand. */
function candidatesFor(model: Model, claim: Claim): Candidates | undefined {
  if (claim.carriers.some(({ program }) => program === "buoy")) return undefined;
  if (claim.kind === "vip") return claim.vip.forApi ? "servers" : undefined;
  return advertisersOf(model, claim.pool).some(({ nodeSelectors }) => nodeSelectors.length === 0) ? "all" : undefined;
}

/** A node that may win and has no address in `home`, if another has. */
function strayFrom(model: Model, home: Range, who: Candidates): NodeSighting | undefined {
  if (!nodeAddressesIn(model, home).some((sighting) => mayWin(sighting, who))) return undefined;
  return candidateNodes(model)[who][home.family].find((node) => !node.some(({ value }) => covers(home, value)))?.[0];
}

/** The range, widened at both ends to subnets of twice the usual size. */
function surroundings({ family, first, last }: Range): Range {
  const around = (end: bigint): Range => subnet(ipFromNumber(end, family), USUAL_PREFIX[family] - 1);
  return { family, first: around(first).first, last: around(last).last };
}

export const nodesOffSubnet: Check = {
  id: "nodes-off-subnet",
  title: "Some of the nodes that can win an address are not on its subnet",
  explanation:
    "kube-vip, MetalLB and keepalived elect without looking at subnets. When a node on another VLAN wins, it announces the address where nobody asks for it.",
  *find(model) {
    const strays = new Map<string, NodeSighting | undefined>();
    for (const claim of claimsOf(model)) {
      const who = needsSharedLink(model, claim) ? candidatesFor(model, claim) : undefined;
      if (!who) continue;
      const home =
        linksOf(model, claim).find(({ value }) => covers(value, claim.value))?.value ?? surroundings(claim.value);
      const key = `${who} ${formatRange(home)}`;
      if (!strays.has(key)) strays.set(key, strayFrom(model, home, who));
      const stray = strays.get(key);
      if (!stray) continue;
      yield {
        severity: "warning",
        at: claim.at,
        related: [stray.address.at],
        about: [formatRange(claim.value)],
        message: `${describeClaim(claim)} can be won by the node at ${stray.address.value}, which seems to be on another subnet.`,
        fix:
          claim.kind === "vip"
            ? "Put every server on the VIP's link, or announce the VIP by BGP, as buoy does with --bgp-peer."
            : "Limit the pool's advertisement, with nodeSelectors, to the nodes on its subnet.",
      };
    }
  },
};

export const linkLeftToDefault: Check = {
  id: "link-left-to-default",
  title: "The cluster has a link of its own, but the VIP goes on the default route's",
  explanation:
    "The CNI is told to use a second link, which suggests that the default route is on another. kube-vip does not follow the CNI's setting.",
  *find(model) {
    const cni = model.all("cnis").find(({ link }) => /^eth[1-9]|^enp0s[89]$/.test(link?.value ?? ""))?.link;
    if (!isStated(cni)) return;
    for (const { program, link, vips, methods } of model.all("announcers")) {
      const [vip] = vips;
      if (program !== "kube-vip" || !vip || !link || !isUnset(link) || !methods.some(({ value }) => value === "arp"))
        continue;
      yield {
        severity: "info",
        at: vip.at,
        related: [cni.at],
        about: [vip.value],
        message: `The VIP ${vip.value} goes on the link of the default route, which may not be ${cni.value}, the link of the CNI.`,
        fix: `If the VIP belongs on ${cni.value}, set ${spell(link, cni.value)}.`,
      };
    }
  },
};
