// What differs between one status and the next, in lines for a pipe.
import { hostPort } from "../base/address.ts";
import { listed, plural, printable } from "../base/text.ts";
import type { Move } from "../elect/timeline.ts";
import { addressesIn, type Snapshot } from "./snapshot.ts";

interface Fact {
  readonly subject: string;
  readonly says: string;
  /** What to say once it is no longer there. */
  readonly gone: string;
}

export type Facts = ReadonlyMap<string, Fact>;

export function factsOf(snapshot: Snapshot): Facts {
  const facts = new Map<string, Fact>();
  const add = (kind: string, subject: string, says: string, gone: string): void =>
    void facts.set(`${kind} ${subject}`, { subject, says, gone });
  const { groups, services, peers, balanced } = snapshot;
  const vips = groups.flat();
  for (const { address, holder, holders = [], why } of addressesIn(snapshot)) {
    const nodes = holder === null ? "nobody" : listed([...new Set([holder, ...holders])]);
    add("address", address, `on ${nodes}: ${why}`, "no longer served");
  }
  for (const { address, confirmed, holder } of vips)
    if (confirmed === false && holder !== null)
      add("lease", address, "not confirmed by the Lease", "no longer unconfirmed");
  for (const { node, well } of vips.flatMap(({ members }) => members))
    add("member", node, well ? "a member, and well" : "a member, but unwell", "no longer a member");
  for (const node of [...vips, ...services].flatMap(({ drained }) => drained))
    add("drained", node, "drained", "no longer drained");
  for (const { placer, members, services: all } of services) {
    if (placer !== null) add("placer", placer, "the placer", "no longer the placer");
    for (const { node, stage } of members)
      add("announcer", node, `${stage} for Services`, "no longer announcing Services");
    for (const { service, addresses, ready, why } of all)
      add("service", service, ready ? "ready" : `${addresses.length > 0 ? "not ready" : "pending"}: ${why}`, "gone");
  }
  for (const { name, state } of peers)
    add("peer", name, state === "established" ? "BGP session up" : "BGP session down", "no longer a BGP peer");
  for (const { address, port, state, backends } of balanced) {
    const used = backends.flatMap((each) => (each.used ? hostPort(each.address, each.port) : []));
    add("balanced", hostPort(address, port), `${state}${used.length > 0 ? ` (${listed(used)})` : ""}`, "not balanced");
  }
  const warnings = [
    ...[...vips, ...services, ...peers, ...balanced].flatMap(
      ({ warnings }): readonly { message: string }[] => warnings,
    ),
    ...services.flatMap(({ pools }) => pools.flatMap(({ problem }) => problem ?? [])),
  ];
  for (const { message } of warnings)
    facts.set(`warning ${message}`, { subject: "", says: `warning: ${message}`, gone: `resolved: ${message}` });
  return facts;
}

/** A thousand addresses that change alike make one line. */
export function changesBetween(before: Facts, after: Facts): string[] {
  const subjects = new Map<string, string[]>();
  const tell = (subject: string, text: string): void =>
    void (subjects.get(text)?.push(subject) ?? subjects.set(text, [subject]));
  for (const [key, { subject, gone }] of before) if (!after.has(key)) tell(subject, gone);
  for (const [key, { subject, says }] of after) if (before.get(key)?.says !== says) tell(subject, says);
  return Array.from(subjects, ([text, all]) => printable(all[0] ? `${listed(all)}  ${text}` : text));
}

export function moveText({ at, addresses, count, from, to, why }: Move): string {
  const what = count > 2 ? plural(count, "address", "addresses") : addresses.join(", ");
  return printable(`${at}  ${what} from ${listed(from) || "nobody"} to ${listed(to) || "nobody"}: ${why}`);
}
