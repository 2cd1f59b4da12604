import { familyOf, rangeOf } from "../../../base/address.ts";
import { groupBy } from "../../grouping.ts";
import type { BgpSession } from "../../model/bgp.ts";
import { vipsOf } from "../../model/claims.ts";
import type { Model } from "../../model/model.ts";
import { isUnset, type Setting, spell } from "../../model/setting.ts";
import { sessionsOf } from "../../model/ways.ts";
import type { Check, Fault } from "../check.ts";
import { addressIn, asNumberIn, crowdOf, isInternal } from "./sessions.ts";

type Verdict = Pick<Fault, "severity" | "message">;

function ownIdFix({ program, routerId }: BgpSession): string {
  const { name } = routerId.knob;
  if (program === "MetalLB" || program === "buoy") return `Remove ${name}, so that each node uses its own address.`;
  return name === "bgp_routerid" || name.startsWith("-") || name.includes(".")
    ? `Give each node its own: take ${name} from status.podIP, or replace it with bgp_routerinterface.`
    : `Set ${spell(routerId, '"{{ ansible_default_ipv4.address }}"')}, or another IPv4 address that is each node's own.`;
}

function judgeId(session: BgpSession, model: Model): Verdict | undefined {
  const { program, routerId, peerAddress } = session;
  if (routerId.value === undefined)
    return isUnset(routerId) && program === "kube-vip"
      ? { severity: "error", message: "kube-vip has no router ID and no default for it, so BGP does not start." }
      : undefined;
  const id = addressIn(routerId);
  const subject = `The router ID ${routerId.value}`;
  if (!id || familyOf(id) === 6)
    return { severity: "error", message: `${subject} is not an IPv4 address, which BGP needs even over IPv6.` };
  const kind = rangeOf(id);
  if (id === "0.0.0.0") return { severity: "error", message: `${subject} is refused by every peer.` };
  if (kind === "loopback" || kind === "multicast" || kind === "broadcast")
    return {
      severity: "warning",
      message: `${subject} is a ${kind} address, which names no one node and which some routers refuse.`,
    };
  if (id === addressIn(peerAddress))
    return {
      severity: "warning",
      message: `${subject} is the peer's address and probably its ID too, for which it may refuse the session.`,
    };
  if (vipsOf(model).has(id))
    return { severity: "warning", message: `${subject} is the VIP, which is no one node's own.` };
  return undefined;
}

export const routerIdInvalid: Check = {
  id: "bgp-router-id-invalid",
  title: "The BGP router ID is missing, or is not an address of the node's own",
  explanation:
    "A router ID is a non-zero 32-bit number, written as an IPv4 address, that names one speaker. The node's own IPv4 address is the usual choice. kube-vip has no default, and k3s-ansible's is 127.0.0.1.",
  *find(model) {
    for (const session of sessionsOf(model)) {
      const verdict = judgeId(session, model);
      if (verdict) yield { ...verdict, at: session.routerId.at, fix: ownIdFix(session) };
    }
  },
};

function nodesIn(sessions: readonly BgpSession[]): BgpSession["nodes"] {
  // The sessions of one deployment share their setting, and count once.
  const counts = [...new Map(sessions.map(({ routerId, nodes }) => [routerId, nodes])).values()];
  if (counts.includes("many")) return "many";
  return counts.reduce<number>((sum, count) => sum + (typeof count === "number" ? count : 0), 0);
}

export const routerIdShared: Check = {
  id: "bgp-router-id-shared",
  title: "Several nodes have one BGP router ID",
  explanation:
    "A router ID must be unique within an AS. Many routers tell eBGP peers apart by address and let it pass, but others keep only one of the sessions, and a route reflector drops routes that seem to come from their receiver.",
  *find(model) {
    for (const [id, sessions] of groupBy(sessionsOf(model), ({ routerId }) => addressIn(routerId))) {
      const [session] = sessions;
      const crowd = crowdOf(model)(nodesIn(sessions));
      if (!id || !session || !crowd || judgeId(session, model)?.severity === "error") continue;
      yield {
        severity: "warning",
        at: session.routerId.at,
        message: `${session.program} has the router ID ${id} on ${crowd}, so a peer may take them for one speaker and keep only one session.`,
        fix: ownIdFix(session),
      };
    }
  },
};

/** RFC 6793 and RFC 7300. */
const RESERVED: ReadonlyMap<number, string> = new Map([
  [23456, "stands in for four-byte numbers"],
  [65535, "is reserved"],
  [4294967295, "is reserved"],
]);

function judgeAs(setting: Setting<string>, whose: "local" | "peer's", { program }: BgpSession): Verdict | undefined {
  if (setting.unknown) return undefined;
  if (setting.value === undefined)
    return { severity: "error", message: `${program} is not given the ${whose} AS, so it opens no session.` };
  const number = asNumberIn(setting);
  const subject = `The ${whose} AS ${setting.value}`;
  if (number === undefined)
    return { severity: "error", message: `${subject} is not a whole number from 1 to 4294967295.` };
  // kube-vip's BGP library takes 0 to mean whichever AS the peer names.
  const isLenient = program === "kube-vip" && whose === "peer's";
  if (number === 0)
    return { severity: isLenient ? "warning" : "error", message: `${subject} is one that BGP forbids.` };
  const reason = RESERVED.get(number);
  return reason ? { severity: "warning", message: `${subject} ${reason}, and some routers refuse it.` } : undefined;
}

function asFix(setting: Setting<string>, whose: "local" | "peer's"): string {
  const [, high, low] = /^(\d{1,5})\.(\d{1,5})$/.exec(setting.value ?? "") ?? [];
  const plain = high ? Number(high) * 65536 + Number(low) : /^AS(\d{1,9})$/i.exec(setting.value ?? "")?.[1];
  if (plain) return `Set ${spell(setting, plain)}.`;
  return whose === "local"
    ? `Set ${spell(setting, 64513)}, or whichever AS the router expects; 64512 to 65534 are for private use.`
    : `Set ${spell(setting, 64512)}, or whichever AS the router has.`;
}

export const asInvalid: Check = {
  id: "bgp-as-invalid",
  title: "An AS number is missing, invalid or reserved",
  explanation:
    "Both ends of a session need an AS from 1 to 4294967295, written as one plain number. 23456, 65535 and 4294967295 are reserved. The private ranges are 64512 to 65534 and 4200000000 to 4294967294.",
  *find(model) {
    for (const session of sessionsOf(model))
      for (const [setting, whose] of [
        [session.localAs, "local"],
        [session.peerAs, "peer's"],
      ] as const) {
        const verdict = judgeAs(setting, whose, session);
        if (verdict) yield { ...verdict, at: setting.at, fix: asFix(setting, whose) };
      }
  },
};

export const multihopInternal: Check = {
  id: "bgp-multihop-with-ibgp",
  title: "MetalLB is given eBGP multihop for a peer in its own AS",
  explanation: "An iBGP session may cross routers anyway. MetalLB refuses a peer that has ebgpMultiHop and its own AS.",
  *find(model) {
    for (const session of sessionsOf(model)) {
      const { program, multihop, localAs, peerAs } = session;
      if (program !== "MetalLB" || !multihop.value || !isInternal(session)) continue;
      yield {
        severity: "error",
        at: multihop.at,
        message: `Both ends are in AS ${localAs.value}, and MetalLB refuses ${multihop.knob.name} on such a peer.`,
        fix: `Set ${spell(multihop, false)}, or correct ${peerAs.knob.name}.`,
      };
    }
  },
};
