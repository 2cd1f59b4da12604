import { familyOf, type Ip, rangeOf } from "../../base/address.ts";
import { codeOf, messageOf } from "../../base/errors.ts";
import { ipFromNumber, subnet } from "../../base/range.ts";
import type { Question } from "../../linux/roll-call.ts";
import { sourceFor } from "../../linux/source-address.ts";
import type { RollCall } from "../model/live.ts";
import { attachmentOf, onHost, ownAddressesOf, type Sight, serviceAddresses } from "../model/membership.ts";
import type { Model } from "../model/model.ts";
import { isRouted } from "../model/routed.ts";
import type { Notes } from "../read/notes.ts";

/** Six seconds' worth of probes. */
const MAX_ADDRESSES = 16;
const MAX_DESTINATIONS = 32;

/** The VIPs that the kernel would send from, to a gateway, another node or a neighbour. */
export async function findSources(sight: Sight, model: Model): Promise<Map<Ip, Ip>> {
  const sources = new Map<Ip, Ip>();
  const local = new Set(sight.addresses.filter(({ dadFailed }) => !dadFailed).map(({ ip }) => ip));
  if (!sight.vips.some((vip) => local.has(vip))) return sources;
  // Two, since one of them may be ours.
  const neighbours = ownAddressesOf(sight, model).flatMap(({ ip, prefix }) => {
    const { first, last, family } = subnet(ip, prefix);
    return [first + 1n, first + 2n].filter((each) => each < last).map((each) => ipFromNumber(each, family));
  });
  const destinations = [
    ...sight.routes.flatMap(({ gateway }) => gateway ?? []),
    ...neighbours,
    ...model.all("nodes").flatMap(({ addresses }) => addresses.map(({ value }) => value)),
  ].filter((each) => !local.has(each) && rangeOf(each) !== "linkLocal");
  for (const destination of [...new Set(destinations)].slice(0, MAX_DESTINATIONS)) {
    const source = await sourceFor(destination);
    if (source && sight.vips.includes(source) && !sources.has(source)) sources.set(source, destination);
  }
  return sources;
}

/** Probes for the VIPs, then for the addresses of Services, where they are on an attached subnet. */
export async function takeRollCalls(sight: Sight, model: Model, notes: Notes): Promise<RollCall[]> {
  const own = ownAddressesOf(sight, model);
  const nodes = new Set(model.all("nodes").flatMap(({ addresses }) => addresses.map(({ value }) => value)));
  // k3s's own balancer gives Services the addresses of nodes.
  const targets = new Set([...sight.vips, ...[...serviceAddresses(model)].filter((each) => !nodes.has(each))]);
  const all: (Question & { readonly name: string })[] = [];
  const elsewhere: Ip[] = [];
  for (const address of targets) {
    if (isRouted(address, sight, model)) continue;
    const attachment = attachmentOf(address, own);
    const link = sight.links.find(({ index }) => index === attachment?.link);
    if (!attachment || !link?.mac || link.noArp || !link.carrier) {
      elsewhere.push(address);
      continue;
    }
    const linkLocal = sight.addresses.find(
      (each) => each.link === link.index && familyOf(each.ip) === 6 && each.scope === "link" && !each.tentative,
    );
    const from = { mac: link.mac, ipv4: undefined, ipv6: linkLocal?.ip };
    all.push({ address, link: link.index, name: link.name, from });
  }
  const questions = all.slice(0, MAX_ADDRESSES);
  const leaveOut = (addresses: readonly Ip[], why: string): void => {
    const more = addresses.length > 3 ? ` and ${addresses.length - 3} more` : "";
    if (addresses.length > 0)
      notes.skip(onHost(), `doctor did not ask who answers for ${addresses.slice(0, 3).join(", ")}${more}: ${why}.`);
  };
  const addressesOf = (some: readonly Question[]): Ip[] => some.map(({ address }) => address);
  leaveOut(elsewhere, "no working Ethernet link of this host is on that subnet");
  leaveOut(addressesOf(all.slice(MAX_ADDRESSES)), `it probes for at most ${MAX_ADDRESSES} addresses`);
  if (questions.length === 0) return [];

  try {
    const { callRoll } = await import("../../linux/roll-call.ts");
    const answers = await callRoll(questions);
    // A VRRP backup keeps a link that is down, with the MAC that the master answers from.
    const ours = new Set(sight.links.filter(({ up, carrier }) => up && carrier).map(({ mac }) => mac));
    const calls = questions.map(({ address, name }) => ({
      address,
      link: name,
      rounds: (answers.get(address) ?? []).map((macs) => [...macs].filter((mac) => !ours.has(mac)).sort()),
    }));
    const unsent = calls.filter(({ rounds }) => rounds.length === 0).map(({ address }) => address);
    leaveOut(unsent, "the kernel dropped the probes");
    return calls.filter(({ rounds }) => rounds.length > 0);
  } catch (error) {
    leaveOut(addressesOf(questions), codeOf(error) === "EPERM" ? "that takes root, or NET_RAW" : messageOf(error));
    return [];
  }
}
