import { familyOf, hostPrefix, parseIp } from "../../../base/address.ts";
import { covers, formatRange, intersection, subnet } from "../../../base/range.ts";
import { type Claim, claimsOf, describeClaim } from "../../model/claims.ts";
import { attachmentOf, onHost, ownAddressesOf } from "../../model/membership.ts";
import type { Model } from "../../model/model.ts";
import { isRoute, routesVip } from "../../model/ways.ts";
import type { Check, Fault } from "../check.ts";
import { nearestNode, sharedPrefix, USUAL_PREFIX } from "./distance.ts";
import { linksOf } from "./subnets.ts";

const MEANS = { bgp: "by BGP", table: "from a routing table" };

/** With the default arp_ignore, Linux answers ARP for an address on lo. It never answers NDP for one. */
const vipOutcome = (family: 4 | 6): string =>
  family === 4 ? "by ARP, which every well node answers, or none" : "by NDP, which no node answers";

/** kube-vip's VIP is on its holder's link, where the kernel answers for it. */
function isOnlyRouted(claim: Claim): boolean {
  if (claim.kind === "vip") return routesVip(claim.announcer) && claim.carriers.every(({ method }) => isRoute(method));
  const { carriers } = claim;
  return (
    carriers.length > 0 &&
    carriers.every(({ program, method }) => method.value === "bgp" || (program === "buoy" && isRoute(method)))
  );
}

function* configured(model: Model): Iterable<Fault & { readonly claim: Claim }> {
  const peers = [
    ...new Set(model.all("bgpSessions").flatMap(({ peerAddress }) => parseIp(peerAddress.value ?? "") ?? [])),
  ].map((peer) => subnet(peer));
  for (const claim of claimsOf(model).filter(isOnlyRouted)) {
    const { carriers, value, kind } = claim;
    const { family } = value;
    const isBuoys = carriers.some(({ program }) => program === "buoy");
    const links = linksOf(model, claim);
    const home = links.find((link) => (isBuoys ? intersection : covers)(link.value, value));
    const distances = peers.flatMap((peer) => (peer.family === family ? sharedPrefix(value, peer) : []));
    if (isBuoys) distances.push(nearestNode(model, value)?.prefix ?? 0);
    // A subnet that is known needs no guess.
    const isNear = !(isBuoys && links.length > 0) && distances.some((prefix) => prefix >= USUAL_PREFIX[family]);
    if (!home && !isNear) continue;
    const means = MEANS[carriers[0]?.method.value === "table" ? "table" : "bgp"];
    yield {
      claim,
      severity: home ? "warning" : "info",
      at: claim.at,
      about: [formatRange(value)],
      message: `${describeClaim(claim)} is announced only ${means}, but ${home ? "is" : "seems to be"} in the nodes' own subnet, whose hosts will ask for it ${kind === "vip" ? vipOutcome(family) : "by ARP"}.`,
      fix:
        kind === "vip"
          ? `Set ${claim.knob.name} to an address outside every link's subnet, or keep it on the link with --announce link.`
          : `If clients on that subnet need it, set ${claim.knob.name} to a range outside it, or announce it by ARP ${isBuoys ? "instead" : "too"}.`,
    };
  }
}

/** What the daemon on this host routes, where no file said so. One Service stands for the rest on its subnet. */
function* running(model: Model, told: readonly Claim[]): Iterable<Fault> {
  for (const host of model.all("liveHosts")) {
    const own = ownAddressesOf(host, model).filter(({ ip, prefix }) => prefix < hostPrefix(ip));
    const seen = new Set<string>();
    for (const status of [...host.statuses, ...host.routed]) {
      const { address, decidedBy } = status;
      const near = attachmentOf(address, own);
      if (!near || (decidedBy !== "bgp" && decidedBy !== "table")) continue;
      const isVip = host.statuses.includes(status);
      const home = formatRange(subnet(near.ip, near.prefix));
      if ((!isVip && seen.has(home)) || told.some(({ value }) => covers(value, subnet(address)))) continue;
      if (!isVip) seen.add(home);
      yield {
        severity: "warning",
        at: onHost(host.links.find(({ index }) => index === near.link)?.name),
        about: [address],
        message: `buoy announces ${address} only ${MEANS[decidedBy]}, but it is in this host's subnet ${home}, whose hosts will ask for it ${isVip ? vipOutcome(familyOf(address)) : "on the link"}.`,
        fix: `Take ${isVip ? "the VIP" : "the pool"} from outside every link's subnet, or use --${isVip ? "" : "service-"}announce link.`,
      };
    }
  }
}

export const bgpAddressOnLink: Check = {
  id: "bgp-address-on-link",
  title: "An address that is only routed is in the nodes' own subnet",
  explanation:
    "Hosts on that subnet do not ask the router: they ask by ARP or NDP. Nobody answers for a Service's address, and buoy's routed VIP is on lo, so every well node answers or none does. Clients on other subnets are served.",
  *find(model) {
    const found = [...configured(model)];
    for (const { claim: _, ...fault } of found) yield fault;
    yield* running(
      model,
      found.map(({ claim }) => claim),
    );
  },
};
