// What the members of an election must have in common.
import { formatRange, subnet } from "../../../base/range.ts";
import { isStated, type Place, type Setting, spell } from "../../model/setting.ts";
import type { Check, Fault } from "../check.ts";
import {
  addressesOf,
  describeAddresses,
  describeMember,
  everyMemberOf,
  groupsOf,
  isUnicast,
  type Member,
  OWNER_PRIORITY,
} from "./groups.ts";

/** Something that two members must agree on. `view` is undefined where it cannot be seen, or does not count. */
interface Trait {
  view(member: Member): { readonly key: unknown; readonly at: Place } | undefined;
  /** What `member` has where `other` differs, and the fix. */
  word(member: Member, other: Member): readonly [has: string, fix: string];
  readonly isCertain: boolean;
}

function numeric(pick: (member: Member) => Setting<number> | undefined, key = (value: number): number => value): Trait {
  return {
    isCertain: true,
    view(member) {
      const setting = pick(member);
      return isStated(setting) ? { key: key(setting.value), at: setting.at } : undefined;
    },
    word(member, other) {
      const [own, theirs] = [member, other]
        .map((each) => pick(each))
        .map((setting) => setting && spell(setting, setting.value ?? ""));
      return [`${own}, against ${theirs}`, `Set ${theirs} on every node.`];
    },
  };
}

const VRID = numeric(({ vrid }) => vrid);
const isV2 = ({ version }: Member): boolean => version.value === 2;

const TRAITS: readonly Trait[] = [
  numeric(({ version }) => version),
  // Version 3 adopts the master's interval, and version 2 sends whole seconds.
  numeric(
    (member) => (isV2(member) ? member.intervalSeconds : undefined),
    (seconds) => Math.max(1, Math.round(seconds)),
  ),
  {
    isCertain: true,
    view: ({ credentials, version, strict }) =>
      version.value === 2 && !strict && !credentials.unknown
        ? { key: credentials.value, at: credentials.at }
        : undefined,
    word: () => [
      "other authentication than",
      "Give every node the same auth_type and auth_pass. Only the first 8 bytes count, and a # or ! ends it.",
    ],
  },
  {
    isCertain: true,
    view: (member) => (isUnicast(member) === undefined ? undefined : { key: isUnicast(member), at: member.peers.at }),
    word: (member) => [
      isUnicast(member) ? "unicast peers, against multicast" : "no unicast peers, against unicast",
      "Give every node a unicast_peer block, or none.",
    ],
  },
  {
    isCertain: false,
    view: (member) =>
      member.addresses.isPartial
        ? undefined
        : { key: [...new Set(addressesOf(member))].sort().join(), at: member.addresses.at },
    word: (member, other) => [
      surplus(member, other)
        ? `the address ${surplus(member, other)}, which is missing`
        : `no address ${surplus(other, member)}, which is listed`,
      "List the same addresses in virtual_ipaddress on every node. keepalived tolerates a difference only from 2.3.3.",
    ],
  },
];

/** A repository may keep several versions of one node's file. */
function mayBeOneNode(a: Member, b: Member): boolean {
  return (
    a.priority.value === b.priority.value &&
    a.startsAsMaster.value === b.startsAsMaster.value &&
    a.source.value === b.source.value &&
    a.host.id === b.host.id
  );
}

/** An address that only the first has. */
function surplus(member: Member, other: Member): string | undefined {
  const theirs = new Set(addressesOf(other));
  return addressesOf(member).find((address) => !theirs.has(address));
}

/** Those who differ from the majority, or from the first where there is none. */
function* dissenters(group: readonly Member[], trait: Trait): Iterable<Fault> {
  const views = group.flatMap((member) => {
    const seen = trait.view(member);
    return seen ? [{ member, ...seen }] : [];
  });
  const votes = new Map<unknown, number>();
  for (const { key } of views) votes.set(key, (votes.get(key) ?? 0) + 1);
  const [usual] = views.toSorted((a, b) => (votes.get(b.key) ?? 0) - (votes.get(a.key) ?? 0));
  for (const { member, key, at } of views) {
    if (!usual || key === usual.key) continue;
    const [has, fix] = trait.word(member, usual.member);
    yield {
      severity: trait.isCertain && !mayBeOneNode(member, usual.member) ? "error" : "warning",
      at,
      message: `${member.name} has ${has} in ${describeMember(usual.member)}, so each drops the other's adverts and ${member.host.isBuoy || usual.member.host.isBuoy ? "they hold no election together" : "both become master"}.`,
      fix,
      related: [usual.at],
      about: addressesOf(member),
    };
  }
}

const routerIdsDiffer: Check = {
  id: "vrrp-router-ids-differ",
  title: "Nodes hold one VIP under different router ids",
  explanation:
    "`virtual_router_id` names the election, and is the same on all its members. Nodes with different ids ignore each other, and each holds the VIP. The name that differs from node to node is `router_id`.",
  hides: ["vip-claimed-twice"],
  find: (model) => groupsOf(model).flatMap((group) => [...dissenters(group, VRID)]),
};

const membersDisagree: Check = {
  id: "vrrp-members-disagree",
  title: "Nodes drop each other's adverts",
  explanation:
    "keepalived drops an advert with another version, password, transport (unicast or multicast) or, in version 2, interval. Up to 2.3.2 it also drops one with other addresses. Each node then hears no master, and holds the VIP.",
  find: (model) => groupsOf(model).flatMap((group) => TRAITS.flatMap((trait) => [...dissenters(group, trait)])),
};

const peerOmitted: Check = {
  id: "vrrp-peer-omitted",
  title: "A node's unicast peers leave out a member",
  explanation:
    "A unicast master sends adverts only to the addresses in `unicast_peer`. A member that is left out hears nothing, and takes the VIP as well. Each node needs its own `unicast_src_ip`, and all the others as peers.",
  *find(model) {
    for (const group of groupsOf(model)) {
      const sources = new Map<string, Member>();
      for (const member of group.filter(isUnicast)) {
        const { source, priority } = member;
        if (!isStated(source)) continue;
        const twin = sources.get(source.value);
        if (!twin) sources.set(source.value, member);
        else if (twin.priority.value !== priority.value)
          yield {
            severity: "warning",
            at: source.at,
            message: `${describeMember(twin)} sends from ${source.value} too, and only one node can have that address.`,
            fix: `Set ${source.knob.name} to each node's own address, and list the others in unicast_peer.`,
            related: [twin.source.at],
          };
      }
      for (const { name, source, peers } of sources.values()) {
        const listed = new Set<string | undefined>([source.value, ...peers.items.map(({ value }) => value)]);
        if (peers.isPartial || listed.size === 1) continue;
        for (const [address, other] of sources) {
          if (listed.has(address)) continue;
          yield {
            // An address that no file explains may be a second one of the same node.
            severity: peers.items.every(({ value }) => sources.has(value)) ? "error" : "warning",
            at: peers.at,
            message: `The unicast peers of ${name} leave out ${address}, the node of ${describeMember(other)}, which hears no adverts from here and takes the VIP as well.`,
            fix: `Add ${address} to unicast_peer.`,
            related: [other.source.at],
          };
          break;
        }
      }
    }
  },
};

const severalOwners: Check = {
  id: "vrrp-several-owners",
  title: "Several nodes have priority 255",
  explanation:
    "Priority 255 says that the address is this node's own, so the node takes it at start without listening for a master. Two owners both hold the VIP until they settle it, and older releases never do. `state MASTER` with no priority means 255 too.",
  *find(model) {
    for (const group of groupsOf(model)) {
      const [first, ...others] = group.filter(({ priority }) => priority.value === OWNER_PRIORITY);
      if (!first) continue;
      for (const { name, priority } of others)
        yield {
          severity: "warning",
          at: priority.at,
          message: `${name} has priority 255 here and in ${describeMember(first)}, so each takes ${describeAddresses(first)} without an election.`,
          fix: `Set ${spell(priority, 101)} on one node and 100 on the others.`,
          related: [first.priority.at],
        };
    }
  },
};

/** Instances under one key hear each other's adverts. */
function channelsOf(member: Member, host: number): string[] {
  const { vrid, link, family, peers } = member;
  const [address] = addressesOf(member);
  if (!isStated(vrid) || address === undefined || peers.isPartial) return [];
  const targets = isUnicast(member) ? peers.items.map(({ value }) => value) : ["multicast"];
  const local = isStated(link) ? targets.map((target) => `${host} ${link.value} ${family} ${target}`) : [];
  const ends = isStated(member.source) ? targets.map((target) => [target, member.source.value].sort().join()) : [];
  // The true subnet is not known; neighbouring addresses are very likely on one link.
  const shared = isUnicast(member) ? ends : [formatRange(subnet(address, family === 4 ? 24 : 64))];
  return [...local, ...shared].map((channel) => `${vrid.value} ${family} ${channel}`);
}

const routerIdShared: Check = {
  id: "vrrp-router-id-shared",
  title: "Two elections on one link use the same router id",
  explanation:
    "A router id names one election on a link. keepalived refuses two instances of one file that share it. Between hosts, each side drops the other's adverts or yields to them, and an address goes unheld or is held twice.",
  *find(model) {
    const hosts = new Map(model.all("vrrpHosts").map((host, index) => [host, index]));
    const heard = new Map<string, Member>();
    for (const member of everyMemberOf(model)) {
      const channels = channelsOf(member, hosts.get(member.host) ?? 0);
      const own = new Set(addressesOf(member));
      const rival = channels
        .flatMap((channel) => heard.get(channel) ?? [])
        .find((other) =>
          other.host === member.host
            ? isStated(other.link) && other.link.value === member.link.value
            : !other.addresses.isPartial && !addressesOf(other).some((address) => own.has(address)),
        );
      for (const channel of channels) if (!heard.has(channel)) heard.set(channel, member);
      if (!rival) continue;
      const { name, vrid, link } = member;
      const isLocal = rival.host === member.host;
      yield {
        severity: isLocal ? "error" : "warning",
        at: vrid.at,
        message: isLocal
          ? `${name} and ${rival.name} both use virtual_router_id ${vrid.value} on ${link.value}, which keepalived refuses.`
          : `virtual_router_id ${vrid.value} stands for ${describeAddresses(member)} here, and for ${describeAddresses(rival)} in ${describeMember(rival)}, apparently on the same link.`,
        fix: `Give each election its own virtual_router_id${isLocal ? "" : "; or, if they are one, list the same addresses on every node"}.`,
        related: [rival.vrid.at],
      };
    }
  },
};

export const agreementChecks: readonly Check[] = [
  routerIdsDiffer,
  routerIdShared,
  membersDisagree,
  peerOmitted,
  severalOwners,
];
