import { groupBy } from "../../grouping.ts";
import type { BgpSession } from "../../model/bgp.ts";
import type { Model } from "../../model/model.ts";
import { isComplete } from "../../model/model.ts";
import { advertisementsOf, poolsOf } from "../../model/pools.ts";
import { describePlace, isUnset, spell } from "../../model/setting.ts";
import { adoptedSessions, heirOf, sessionsOf } from "../../model/ways.ts";
import type { Check, Fault } from "../check.ts";
import { addressIn, peeringsOf } from "./sessions.ts";

/** Sessions that one process opens on one node. Those of a kube-vip deployment share their router ID's place. */
function speakerOf({ program, routerId, nodeChoice, name }: BgpSession): unknown {
  if (program === "kube-vip" || (program === "buoy" && name === undefined)) return routerId.at;
  return JSON.stringify([program, nodeChoice, program === "Cilium" && name]);
}

export const peerRepeated: Check = {
  id: "bgp-peer-repeated",
  title: "One speaker is given the same peer twice",
  explanation:
    "A router keeps one session with each address. MetalLB's FRR backends refuse the repeat, and other speakers fail to add it or displace their own session. Usually the second entry was meant to be another router.",
  *find(model) {
    const usesFrr = model.all("metallbInstalls").some(({ isNative }) => isNative === false);
    for (const peerings of groupBy(peeringsOf(model), ({ session }) => speakerOf(session)).values())
      for (const [first, ...rest] of groupBy(peerings, ({ session: { vrf, port, sourceAddress }, peer }) =>
        JSON.stringify([peer, vrf, port ?? 179, sourceAddress?.value]),
      ).values()) {
        if (!first) continue;
        const { program, name, peerAddress, routerId } = first.session;
        // Two copies of one object are one peer.
        const second = rest.find(
          ({ session }) =>
            session.routerId.at === routerId.at ||
            session.name !== name ||
            (session.at.file === first.session.at.file && session.at.line !== first.session.at.line),
        );
        if (!second) continue;
        yield {
          severity: program === "MetalLB" && usesFrr ? "error" : "warning",
          at: second.session.peerAddress.at,
          message: `${program} is given the peer ${first.peer} twice for the same nodes, here and at ${describePlace(peerAddress.at)}.`,
          fix: "Remove one, or correct its address.",
          related: [peerAddress.at],
        };
      }
  },
};

export const peersDisagree: Check = {
  id: "bgp-peers-disagree",
  title: "MetalLB's peers on one node differ in local AS or router ID",
  explanation:
    "FRR runs one BGP instance for each VRF on a node, so with it MetalLB refuses peers that share a node but differ in myASN or routerID. The native backend allows it.",
  *find(model) {
    if (!model.all("metallbInstalls").some(({ isNative }) => isNative === false)) return;
    const sessions = sessionsOf(model).filter(({ program }) => program === "MetalLB");
    for (const [first, ...rest] of groupBy(sessions, ({ nodeChoice, vrf }) =>
      JSON.stringify([nodeChoice, vrf]),
    ).values())
      for (const field of ["localAs", "routerId"] as const) {
        const ours = first?.[field];
        const theirs = rest
          .filter(({ name }) => name !== first?.name)
          .map((session) => session[field])
          .find(({ value }) => value !== undefined && value !== ours?.value);
        if (ours?.value === undefined || !theirs) continue;
        yield {
          severity: "error",
          at: theirs.at,
          message: `${theirs.knob.name} is ${theirs.value} for this peer and ${ours.value} for another on the same nodes, which MetalLB refuses with FRR.`,
          fix: `Use ${ours.value} for both${field === "localAs" ? ", and show this peer another AS with localASN" : ""}.`,
          related: [ours.at],
        };
      }
  },
};

/** A buoy for the VIP and one for the Services share nodes. Two of a kind are more likely one, seen twice. */
function areRivals(a: BgpSession, b: BgpSession): boolean {
  const kinds = [a.daemon?.serves, b.daemon?.serves];
  return a.program !== b.program || (kinds.includes("vip") && kinds.includes("services"));
}

function sharingFix(first: BgpSession, second: BgpSession): string {
  const programs = [first.program, second.program];
  const apart = `give ${second.program} other nodes, another source address or another of the router's addresses`;
  if (first.program === second.program)
    return "Let one buoy on each node serve both the VIP and the Services, or give one of them another source address.";
  if (first.at === second.at)
    return "Stop MetalLB's speaker on each node that runs buoy, or give buoy --class-only and peers of its own.";
  const offer =
    programs.includes("kube-vip") && programs.includes("MetalLB")
      ? " One buoy can replace both: it advertises the VIP and MetalLB's pools over one session."
      : "";
  return `Let one of them advertise for both, or ${apart}.${offer}`;
}

export const speakersSharePeer: Check = {
  id: "bgp-speakers-share-peer",
  title: "Two programs on one node peer with the same router",
  explanation:
    "A router keeps one session for each source address, so two speakers on a node displace each other and their routes come and go. Let one of them advertise for both, or give them different nodes, source addresses or router addresses.",
  *find(model) {
    // kube-vip on the servers alone is the usual case, and the others run there too unless they are kept off.
    const isConfined = model
      .all("announcers")
      .some((each) => each.program === "MetalLB" && each.placement?.selectors.length);
    const beside = (heirOf(model) ? [] : adoptedSessions(model)).flatMap((session) => {
      const peer = addressIn(session.peerAddress);
      return peer ? [{ session, peer }] : [];
    });
    const everywhere = [...peeringsOf(model), ...beside].filter(
      ({ session }) => session.nodeChoice === undefined && !session.vrf && !session.sourceAddress?.value,
    );
    for (const [peer, peerings] of groupBy(everywhere, (each) => each.peer)) {
      const [first, ...rest] = peerings
        .map(({ session }) => session)
        .filter(({ program }) => program !== "MetalLB" || !isConfined);
      const second = first && rest.find((each) => areRivals(first, each));
      if (!first || !second) continue;
      yield {
        severity: "warning",
        at: second.peerAddress.at,
        message: `${first.program === second.program ? "The buoy for the VIP and the one for the Services" : `${first.program} and ${second.program}`} both peer with ${peer} from the nodes' own addresses, and the router keeps only one session with each node.`,
        fix: sharingFix(first, second),
        related: [first.peerAddress.at],
      };
    }
  },
};

const PEER_KINDS = [
  ["MetalLB", ["BGPPeer"], "a BGPPeer with myASN, peerASN and peerAddress"],
  ["Cilium", ["CiliumBGPClusterConfig"], "a CiliumBGPClusterConfig that lists the router"],
] as const;

function* buoysWithoutPeer(model: Model): Iterable<Fault> {
  if (adoptedSessions(model).length > 0) return;
  const isCertain = isComplete(model, "BGPPeer");
  for (const { routing } of model.all("buoyServices")) {
    if (routing?.method?.value !== "bgp" || routing.mayHavePeers) continue;
    yield {
      severity: isCertain ? "error" : "warning",
      at: routing.method.at,
      message: `buoy advertises the Services by BGP, but has no peer${isCertain ? "" : " in what was read"}, so no router learns of them.`,
      fix: 'Add --bgp-as 65000 --bgp-peer "192.0.2.1 as=64512", with your own numbers, or create a BGPPeer.',
    };
  }
}

export const advertisementWithoutPeer: Check = {
  id: "bgp-advertisement-without-peer",
  title: "Addresses are advertised by BGP, but there is no peer",
  explanation:
    "A BGP advertisement only says what to send. Without a peer no session is opened and no router learns the routes. In files this is a warning, since the peers may be in one that doctor was not given.",
  *find(model) {
    yield* buoysWithoutPeer(model);
    for (const [program, kinds, wanted] of PEER_KINDS) {
      const heir = program === "MetalLB" ? heirOf(model) : undefined;
      if (heir && heir.routing.method?.value !== "arp") continue;
      const advertisements = advertisementsOf(model, program);
      const routed = advertisements.find(({ method }) => method.value === "bgp");
      const hasPeer = model.all("bgpSessions").some((session) => session.program === program);
      if (!routed || hasPeer || poolsOf(model, program).length === 0) continue;
      const isSoleWay = advertisements.every(({ method }) => method.value === "bgp");
      // The old ConfigMap holds the whole configuration.
      const isWhole = model.all("definitions").some((each) => each.program === program && each.kind === "ConfigMap");
      const isCertain = isWhole || isComplete(model, ...kinds);
      yield {
        severity: !isSoleWay ? "info" : isCertain ? "error" : "warning",
        at: routed.at,
        message: `${routed.name} is advertised by BGP, but ${heir ? "buoy" : program} has no peer${isCertain ? "" : " in what was read"}, so no router learns of it${heir ? ", and it stays on the link" : ""}.`,
        fix: isWhole ? "List the router under peers, or set protocol: layer2." : `Create ${wanted}.`,
      };
    }
  },
};

export const apiRouteUnchecked: Check = {
  id: "bgp-api-route-unchecked",
  title: "Every server advertises the API's VIP, whether or not its API server works",
  explanation:
    "Without an election kube-vip advertises the VIP from every server, and the router spreads connections over them. Unless a health check is set, which needs v1.2.0, a server whose API has stopped keeps its share. buoy withdraws the route when the local API server is not ready.",
  *find(model) {
    for (const {
      announcer: { methods, vips, access },
      healthCheck,
    } of model.all("kubeVipRuns")) {
      const method = methods.find(({ value }) => value === "bgp");
      const vip = vips.find(({ forApi }) => forApi);
      if (!isUnset(healthCheck) || !method || !vip || access?.needsLease !== false) continue;
      yield {
        severity: "info",
        at: method.at,
        message: `Every server advertises ${vip.value}, and without a health check one whose API server has stopped keeps drawing its share of connections.`,
        fix: `With kube-vip v1.2.0 or later, set ${spell(healthCheck, "https://localhost:6443/livez")}. Or run buoy manager with the same settings, which checks by itself.`,
      };
    }
  },
};
