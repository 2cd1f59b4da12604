// buoy's BGP sessions as they are now: by the daemon on this host, by the Leases, or failing those by the kernel.
import type { Ip } from "../../../base/address.ts";
import { BFD_PORT } from "../../../proto/bfd/packet.ts";
import type { PeerStatus } from "../../../proto/bgp/types.ts";
import type { BgpSession } from "../../model/bgp.ts";
import type { Host } from "../../model/live.ts";
import { onHost, ROUTING_DAEMONS } from "../../model/membership.ts";
import type { Model } from "../../model/model.ts";
import { spell } from "../../model/setting.ts";
import { sessionsOf } from "../../model/ways.ts";
import { addressIn } from "../bgp/sessions.ts";
import type { Check, Fault } from "../check.ts";
import { dutiesOf } from "./duties.ts";
import { DUMP_SLACK_MS } from "./leases.ts";

/** The reason that a routed VIP has when no session carries it. */
const NO_ROUTE = "no-route";
const PORT_TAKEN = "bfd-port-taken";
/** What a router does to a second session from one address. */
const DISPLACED = /^bgp-(collision|rejected|turned-away|connection-lost)$/;

const isUp = ({ state }: PeerStatus): boolean => state === "established";
const carries = (peer: PeerStatus): boolean => isUp(peer) && peer.families.length > 0;

/** The sessions that this host is set up to open, where no daemon tells of them. */
function configuredOn(host: Host, model: Model): BgpSession[] {
  if (host.peers.length + host.statuses.length > 0) return [];
  const daemons = new Set(dutiesOf(model).map((duty) => duty.host === host && duty.isCertain && duty.announcer?.at));
  return sessionsOf(model).filter(({ daemon, nodeChoice }) => daemon && daemons.has(daemon.at) && !nodeChoice);
}

export function peersOf(host: Host, model: Model): Ip[] {
  const configured = configuredOn(host, model).map(({ peerAddress }) => addressIn(peerAddress));
  return [...host.peers.map(({ address }) => address), ...configured].flatMap((address) => address ?? []);
}

type Trouble = Omit<Fault, "at">;

function eachPeer(model: Model, judge: (peer: PeerStatus, host: Host) => readonly Trouble[]): Fault[] {
  return model
    .all("liveHosts")
    .flatMap((host) =>
      host.peers.flatMap((peer) =>
        judge(peer, host).map((trouble) => ({ ...trouble, at: onHost(`BGP peer ${peer.name}`) })),
      ),
    );
}

function routingDaemonOn({ processes }: Host): string | undefined {
  return processes?.find(({ name }) => ROUTING_DAEMONS.includes(name))?.name;
}

const down: Check = {
  id: "bgp-session-down",
  title: "One of buoy's BGP sessions is down",
  explanation:
    "The daemon on this host gives the session's last error. It is an error when no other session carries the host's routes.",
  hides: ["buoy-does-not-route-vip", "buoy-node-cannot-route"],
  find: (model) =>
    eachPeer(model, (peer, host) => {
      if (isUp(peer)) return [];
      const {
        id = "",
        message = "it has not come up yet",
        fix = "Run doctor again in a few seconds.",
      } = peer.lastError ?? {};
      const rival = DISPLACED.test(id) && routingDaemonOn(host);
      const hint = rival
        ? ` ${rival} runs here too, and a router takes one session from a node: if both peer with it, use --announce table.`
        : "";
      return [
        {
          severity: peer.lastError && !host.peers.some(carries) ? "error" : "warning",
          message: `The session with ${peer.name} is down: ${message}.`,
          fix: fix + hint,
          about: [NO_ROUTE, `node ${host.statuses[0]?.local?.node ?? host.routed[0]?.local?.node}`],
        },
      ];
    }),
};

const limited: Check = {
  id: "bgp-session-limited",
  title: "One of buoy's BGP sessions is up, but does not do all that it should",
  explanation:
    "A session is established even if the two ends share no address family, and then carries nothing. The daemon also tells of a family without a next hop, and of a router that does not offer graceful restart.",
  hides: ["buoy-does-not-route-vip"],
  find: (model) =>
    eachPeer(model, (peer, host) => {
      if (!isUp(peer)) return [];
      const warnings = peer.warnings.filter(({ id }) => !id.startsWith("bfd-"));
      const lack = {
        id: "bgp-family-refused",
        message: "it carries no address family",
        fix: "Enable IPv4 or IPv6 unicast for this neighbour on the router.",
      };
      const isStranded = !host.peers.some(carries) || host.statuses.some(({ reason }) => reason === NO_ROUTE);
      return (warnings.length > 0 || carries(peer) ? warnings : [lack]).map(({ id, message, fix }) => {
        const isOfFamily = /family|next-hop/.test(id);
        return {
          severity: isOfFamily && isStranded ? "error" : "warning",
          message: `The session with ${peer.name} is up, but ${message}.`,
          fix,
          about: [isOfFamily ? NO_ROUTE : id],
        };
      });
    }),
};

const bfdDown: Check = {
  id: "bfd-not-up",
  title: "BFD is set for a session, and is not up",
  explanation:
    "BGP works without it, so nothing shows until a node dies and keeps its routes for the whole hold time. The router must run BFD for this neighbour, of the same kind, single-hop or multihop, and without authentication.",
  find: (model) =>
    eachPeer(model, (peer) => {
      const told = peer.warnings.find(({ id }) => id.startsWith("bfd-"));
      if (peer.bfd === null || peer.bfd === "up" || told?.id === PORT_TAKEN || !(told || isUp(peer))) return [];
      const why = told?.message ?? "until it is, a failure is noticed only after BGP's hold time";
      const fix = told?.fix ?? "If that lasts more than a few seconds, enable BFD for this node on the router.";
      return [{ severity: "warning", message: `BFD with ${peer.name} is not up: ${why}.`, fix }];
    }),
};

const portTaken: Check = {
  id: PORT_TAKEN,
  title: "Another program on this host has BFD's port",
  explanation:
    "BFD arrives at UDP port 3784, or 4784 for multihop, and only one program can have it. BIRD and FRR's bfdd, which MetalLB and Calico bring, take it too. buoy's sessions then run without BFD.",
  *find(model) {
    for (const host of model.all("liveHosts")) {
      const told = host.peers.flatMap(({ warnings }) => warnings).find(({ id }) => id === PORT_TAKEN);
      if (told) yield { severity: "warning", at: onHost("buoy status"), message: `${told.message}.`, fix: told.fix };
      for (const port of host.bfdPorts) {
        const wants = ({ bfd, multihop }: BgpSession): boolean =>
          bfd?.value === true && port === BFD_PORT[multihop.value ? "multihop" : "singleHop"];
        const session = configuredOn(host, model).find(wants);
        if (!session) continue;
        yield {
          severity: "warning",
          at: session.bfd?.at ?? session.at,
          message: `Another program on this host has UDP port ${port}, so buoy would run without BFD.`,
          fix: `Find it with ss -ulpn sport = :${port}, and stop its BFD. If it is a routing daemon, use --announce table instead.`,
        };
      }
    }
  },
};

const unrouted: Check = {
  id: "bgp-peer-unreachable",
  title: "This host has no route to a BGP peer",
  explanation:
    "doctor asks the kernel which way a packet would go, and sends none. With the daemon running, the session's own error is shown instead.",
  hides: ["bgp-peer-off-link"],
  *find(model) {
    for (const host of model.all("liveHosts"))
      for (const { peerAddress } of configuredOn(host, model)) {
        const peer = addressIn(peerAddress);
        if (!peer || !host.unrouted.includes(peer)) continue;
        yield {
          severity: "error",
          at: peerAddress.at,
          message: `This host (${host.name}) has no route to the BGP peer ${peer}.`,
          fix: `Add a route to it, or set ${spell(peerAddress, "that of a router on one of this host's links")}.`,
          about: [peer],
        };
      }
  },
};

const nodeCutOff: Check = {
  id: "buoy-node-cannot-route",
  title: "A node says that one of its ways to the routers is down",
  explanation:
    "Each buoy that routes Services writes on its Lease its first session that is down, or why its table refuses routes. The Services work while another node or session is well, so nothing else shows it.",
  *find(model) {
    const leases = model.all("leases");
    const newestMs = leases.reduce((ms, { renewedMs = 0 }) => Math.max(ms, renewedMs), 0);
    const told = new Set<string>();
    // The newest word on each node counts, and a node that has gone says nothing.
    for (const lease of leases
      .filter(({ reaches }) => reaches)
      .sort((a, b) => (b.renewedMs ?? 0) - (a.renewedMs ?? 0))) {
      const { reaches = {}, renewedMs = 0, holder, at } = lease;
      if (holder === "" || newestMs - renewedMs > DUMP_SLACK_MS) continue;
      for (const [node, { fault, sessions }] of Object.entries(reaches)) {
        if (told.has(node)) continue;
        told.add(node);
        if (!fault) continue;
        const state = sessions.length > 0 ? "has lost one of its routers" : "announces no route";
        yield {
          severity: "warning",
          at,
          message: `${node} ${state}: ${fault.message}.`,
          fix: fault.fix,
          about: [`node ${node}`],
        };
      }
    }
  },
};

export const sessionChecks: readonly Check[] = [down, limited, bfdDown, portTaken, unrouted, nodeCutOff];
