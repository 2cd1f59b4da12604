// Who answers for each address on the link.

import { familyOf, type Ip } from "../../../base/address.ts";
import type { Host, RollCall } from "../../model/live.ts";
import { membershipOf, onHost, serviceAddresses } from "../../model/membership.ts";
import { type Model, view } from "../../model/model.ts";
import { isRouted } from "../../model/routed.ts";
import type { Check } from "../check.ts";
import { dutiesOf } from "./duties.ts";
import { duplicateOf } from "./programs.ts";

interface Roll extends RollCall {
  readonly host: Host;
  /** Whether this host has the address, and whether its kernel answers for it on that link. */
  readonly own: "absent" | "silent" | "answers";
  /** It is known to be in service, so that one answer is what to expect. */
  readonly isDeployed: boolean;
}

function ownPart(host: Host, { address, link: name }: RollCall): Roll["own"] {
  const link = host.links.find((each) => each.name === name);
  const copies = host.addresses.filter(({ ip, dadFailed, tentative }) => ip === address && !dadFailed && !tentative);
  if (!link || copies.length === 0) return "absent";
  const isLax = familyOf(address) === 4 && host.settings.get(link.index)?.arpIgnore === 0;
  return copies.some((copy) => copy.link === link.index || (isLax && copy.scope !== "host")) ? "answers" : "silent";
}

function isDeployed(host: Host, address: Ip, model: Model): boolean {
  return (
    serviceAddresses(model).has(address) ||
    dutiesOf(model).some(({ vips, isCertain }) => isCertain && vips.includes(address)) ||
    model.all("apiFailures").some((failure) => failure.host === address) ||
    model
      .all("announcers")
      .some(({ at, vips }) => at.file === undefined && vips.some(({ value }) => value === address)) ||
    model.all("endpoints").some(({ host: { at, value } }) => at.file === undefined && value === address) ||
    host.statuses.some((status) => status.address === address)
  );
}

const rollsOf = view((model): readonly Roll[] =>
  model.all("liveHosts").flatMap((host) =>
    host.rollCalls
      .filter(({ address }) => !isRouted(address, host, model))
      .map((call) => ({
        ...call,
        host,
        own: ownPart(host, call),
        isDeployed: isDeployed(host, call.address, model),
      })),
  ),
);

const twice: Check = {
  id: "address-answered-twice",
  title: "Several machines answer for one address",
  explanation:
    "Clients go to whichever answered last, so connections break at random. The other is a device with the same address, a second cluster, a node that cannot hear the first, or the leftover of a killed kube-vip or keepalived.",
  hides: ["buoy-warns"],
  *find(model) {
    for (const { address, link, rounds, own, host } of rollsOf(model)) {
      // A single such round may be a move in progress.
      const clashes = rounds.filter((macs) => macs.length + Number(own === "answers") > 1);
      if (clashes.length < 2) continue;
      const mine = own === "answers" ? [`this host (${host.links.find(({ name }) => name === link)?.mac})`] : [];
      const all = [...mine, ...new Set(clashes.flat())];
      yield {
        severity: "error",
        at: onHost(link),
        message: `${all.slice(0, -1).join(", ")} and ${all.at(-1)} ${all.length === 2 ? "both" : "all"} answer for ${address} on ${link}.`,
        fix: "Find the machines by their MACs (ip neighbour), and take the address off all but its holder. If they are one machine with two links on this network, set its arp_ignore to 1.",
        about: [address, duplicateOf(address)],
      };
    }
  },
};

const unanswered: Check = {
  id: "address-unanswered",
  title: "Nobody answers for an address",
  explanation:
    "doctor asked three times by ARP or neighbour discovery, from a link on the address's subnet. No node holds the address, or its holder is on another VLAN, or the switch or hypervisor drops what it sends. For an address that is not known to be in service, this only says that it is free.",
  *find(model) {
    for (const { address, link, rounds, own, host, isDeployed: isExpected } of rollsOf(model)) {
      const isService = !host.vips.includes(address);
      if (rounds.some((macs) => macs.length > 0) || own === "answers" || (own === "silent" && !isService)) continue;
      const at = onHost(link);
      // MetalLB and Cilium answer without the kernel, and do not hear their own host.
      if (isService && membershipOf(host, model) !== "no") {
        yield {
          at,
          reason: `No other machine answers for ${address}. Whether this one does can be seen only from another.`,
        };
        continue;
      }
      yield {
        severity: isExpected ? "warning" : "info",
        at,
        message: `Nobody answers for ${address} on ${link}.`,
        fix: `${isExpected ? "Check" : "If it should be in service, check"} that its announcer runs on a node of this link, and that the switch or hypervisor lets that node use a second address.`,
        about: [address],
      };
    }
  },
};

const taken: Check = {
  id: "address-answered",
  title: "One machine answers for an address",
  explanation:
    "That is as it should be if the machine is the VIP's holder. doctor says so only when nothing shows that the set-up is running, since the address may then belong to another device.",
  *find(model) {
    for (const { address, link, rounds, own, isDeployed: isExpected } of rollsOf(model)) {
      const [mac, another] = new Set(rounds.flat());
      if (isExpected || own !== "absent" || !mac || another) continue;
      yield {
        severity: "info",
        at: onHost(link),
        message: `${mac} answers for ${address} on ${link}.`,
        fix: "If that is not one of your nodes, choose another address.",
        about: [address],
      };
    }
  },
};

export const answerChecks: readonly Check[] = [twice, unanswered, taken];
