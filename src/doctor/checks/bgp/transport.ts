import { familyOf } from "../../../base/address.ts";
import { formatRange } from "../../../base/range.ts";
import { isBefore } from "../../../base/version.ts";
import { groupBy } from "../../grouping.ts";
import { claimsOf } from "../../model/claims.ts";
import { isStated, spell } from "../../model/setting.ts";
import { sessionsOf } from "../../model/ways.ts";
import type { Check } from "../check.ts";
import { addressIn, crowdOf } from "./sessions.ts";

/** RFC 4271 §4.2. Zero switches the timer off. */
const SHORTEST_HOLD_SECONDS = 3;

export const timersInvalid: Check = {
  id: "bgp-timers-invalid",
  title: "The BGP hold or keepalive time cannot keep a session up",
  explanation:
    "A hold time is 0 or at least 3 seconds. A peer drops the session when it hears nothing for that long, so keepalives must come sooner, usually after a third of it.",
  *find(model) {
    for (const { program, holdSeconds: hold, keepaliveSeconds: keepalive } of sessionsOf(model)) {
      if (!isStated(hold) || hold.value === 0) continue;
      if (hold.value < SHORTEST_HOLD_SECONDS) {
        const message = `A hold time of ${hold.value} s is below the ${SHORTEST_HOLD_SECONDS} s that BGP allows.`;
        yield { severity: "error", at: hold.at, message, fix: `Set ${spell(hold, SHORTEST_HOLD_SECONDS)}, or more.` };
      } else if (isStated(keepalive) && keepalive.value >= hold.value) {
        const isRefused = program === "MetalLB" && keepalive.value > hold.value;
        yield {
          severity: isRefused ? "error" : "warning",
          at: keepalive.isDefault ? hold.at : keepalive.at,
          message: `Keepalives every ${keepalive.value} s do not fit within a hold time of ${hold.value} s, so ${isRefused ? "MetalLB refuses the peer" : "the session may keep dropping"}.`,
          fix: `Set ${spell(keepalive, Math.floor(hold.value / 3))}.`,
        };
      }
    }
  },
};

export const sourceInvalid: Check = {
  id: "bgp-source-invalid",
  title: "A BGP source address is not one that each node can dial from",
  explanation:
    "A node can open a connection only from an address that it holds, in the peer's family. One source address for many nodes works on one of them at most.",
  *find(model) {
    for (const { program, sourceAddress, peerAddress, nodes } of sessionsOf(model)) {
      if (!isStated(sourceAddress)) continue;
      const { at, value: text, knob } = sourceAddress;
      const [source, peer] = [addressIn(sourceAddress), addressIn(peerAddress)];
      const crowd = crowdOf(model)(nodes);
      const fix = `Remove ${knob.name}, so that each node dials from its own address.`;
      const subject = `The source address ${text}`;
      if (!source) yield { severity: "error", at, message: `${subject} is not an IP address.`, fix };
      else if (source === "0.0.0.0" || source === "::" || source === "::1" || source.startsWith("127.")) continue;
      else if (peer && familyOf(source) !== familyOf(peer))
        yield { severity: "error", at, message: `${subject} cannot reach the IPv${familyOf(peer)} peer ${peer}.`, fix };
      else if (source === peer) yield { severity: "error", at, message: `${subject} is the peer's own.`, fix };
      else if (crowd) {
        const message = `${program} dials from ${source} on ${crowd}, but only the node that holds that address can.`;
        yield { severity: "warning", at, message, fix };
      }
    }
  },
};

export const familyNotCarried: Check = {
  id: "bgp-family-not-carried",
  title: "No BGP session carries an address's family",
  explanation:
    "A session carries the routes of the family that it runs over, unless it is set up for both. IPv6 addresses need an IPv6 peer, or MetalLB's dualStackAddressFamily, or kube-vip's mpbgp_nexthop. MetalLB's FRR backends carried both by default before v0.15.",
  *find(model) {
    const installs = model.all("metallbInstalls");
    const versions = installs.flatMap(({ version }) => (version ? [version] : []));
    // The native backend's refusal of IPv6 is a finding of its own.
    const isExempt = installs.some(({ isNative }) => isNative) || versions.some((each) => isBefore(each, [0, 15, 0]));
    for (const [program, sessions] of groupBy(sessionsOf(model), (session) => session.program)) {
      const peers = sessions.map(({ peerAddress }) => addressIn(peerAddress));
      const families = new Set(peers.map((peer) => peer && familyOf(peer)));
      if (families.has(undefined) || sessions.some(({ carriesBothFamilies }) => carriesBothFamilies)) continue;
      const isStatedSingle = sessions.every(({ carriesBothFamilies }) => carriesBothFamilies === false);
      if (program === "MetalLB" && isExempt && !isStatedSingle) continue;
      const claim = claimsOf(model).find(
        ({ value, carriers }) =>
          !families.has(value.family) &&
          carriers.length > 0 &&
          carriers.every((carrier) => carrier.program === program && carrier.method.value === "bgp"),
      );
      if (!claim) continue;
      const { family } = claim.value;
      const both = sessions.find(({ bothFamiliesFix }) => bothFamiliesFix)?.bothFamiliesFix;
      const otherwise = both ? `, or ${both}` : "";
      yield {
        severity: isStatedSingle || (program === "MetalLB" && versions.length > 0) ? "warning" : "info",
        at: claim.at,
        message: `${formatRange(claim.value)} is advertised by BGP, but none of ${program}'s peers is IPv${family}, and a session carries only its own family unless it is set up for both.`,
        fix: `Add an IPv${family} peer${otherwise}.`,
        related: sessions.slice(0, 1).map(({ peerAddress }) => peerAddress.at),
      };
    }
  },
};
