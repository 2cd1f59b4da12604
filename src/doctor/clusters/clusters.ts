import type { Ip } from "../../base/address.ts";
import { LIMITS } from "../limits.ts";
import { type Clash, claimsOf, overlapping, vipsOf } from "../model/claims.ts";
import type { Facts, Gap, Model } from "../model/model.ts";
import { sightingsOf } from "../model/node-addresses.ts";
import type { Notebook, Notes } from "../read/notes.ts";
import { splitIntoClusters, type Variant } from "./split.ts";

export interface Cluster {
  /** Made on demand, so that only one is in memory at a time. */
  model(): Model;
  /** The files that may be another cluster's instead. */
  readonly borrowed: ReadonlySet<string>;
}

const NONE: readonly unknown[] = [];

export function modelOf(notes: readonly Notes[], clashes: readonly Clash[] = []): Model {
  const facts = new Map<keyof Facts, unknown[]>([["clashes", [...clashes]]]);
  for (const each of notes)
    for (const [kind, own] of each.facts) {
      const all = facts.get(kind);
      if (all) for (const fact of own) all.push(fact);
      else facts.set(kind, [...own]);
    }
  return {
    all<Kind extends keyof Facts>(kind: Kind): readonly Facts[Kind][] {
      return (facts.get(kind) ?? NONE) as readonly Facts[Kind][];
    },
  };
}

const vipsAmong = (notes: readonly Notes[]): Ip[] => [...vipsOf(modelOf(notes)).keys()];
const nodesAmong = (notes: readonly Notes[]): Ip[] => sightingsOf(modelOf(notes)).map(({ address }) => address.value);

/** The live cluster and this host go with the files, if it is clear which: by a VIP, the host's files, or a node. */
function withLive(
  variants: readonly Variant[],
  live: readonly Notes[],
  hostFiles: ReadonlySet<string>,
): readonly Variant[] {
  if (live.length === 0) return variants;
  const isHosts = ({ origin }: Notes): boolean => origin.kind === "file" && hostFiles.has(origin.path);
  const hosts = variants.filter(({ own }) => own.some(isHosts));
  const sharing = (notes: Notes, among: typeof vipsAmong): Variant | undefined => {
    const addresses = new Set(among([notes]));
    return [...hosts, ...variants].find(({ own }) => among(own).some((address) => addresses.has(address)));
  };
  const homes = live.map((notes) =>
    variants.length === 1 ? variants[0] : (sharing(notes, vipsAmong) ?? hosts[0] ?? sharing(notes, nodesAmong)),
  );
  const usual = homes.find(Boolean);
  if (!usual) {
    const borrowed = [...new Set(variants.flatMap((variant) => variant.borrowed))].flat().filter(isHosts);
    return [...variants, { name: "the live cluster", own: live, borrowed: [borrowed] }];
  }
  return variants.map((variant) => ({
    ...variant,
    own: [...live.filter((_, index) => (homes[index] ?? usual) === variant), ...variant.own],
  }));
}

/** Each clash goes to one of its two clusters. */
function clashesAmong(variants: readonly Variant[]): Map<Variant, Clash[]> {
  const clashes = new Map(variants.map((variant): [Variant, Clash[]] => [variant, []]));
  if (variants.length < 2) return clashes;
  const claims = variants.flatMap((variant) =>
    claimsOf(modelOf(variant.own)).map((claim) => ({ value: claim.value, claim, variant })),
  );
  const areApart = ({ variant: a }: { variant: Variant }, { variant: b }: { variant: Variant }): boolean =>
    a !== b && (a.draftOf === undefined || a.draftOf !== b.draftOf);
  for (const [theirs, ours] of overlapping(claims, areApart))
    clashes.get(ours.variant)?.push({ ours: ours.claim, theirs: theirs.claim, cluster: theirs.variant.name });
  return clashes;
}

/** Checking each of very many clusters with all that they share would take quadratic time. */
function withinLimit(variants: readonly Variant[], gaps: Gap[]): readonly Variant[] {
  const borrowers = new Map<readonly Notes[], number>();
  for (const shared of variants.flatMap(({ borrowed }) => borrowed))
    borrowers.set(shared, (borrowers.get(shared) ?? 0) + 1);
  const apart = new Set(
    [...borrowers].flatMap(([shared, count]) => (count > LIMITS.sharingClusters && shared.length > 0 ? [shared] : [])),
  );
  if (apart.size === 0) return variants;
  const reason = `Files that lie beside more than ${LIMITS.sharingClusters} clusters were not compared with them. Name one cluster's folders.`;
  gaps.push({ at: {}, reason });
  return [
    ...variants.map((variant) => ({ ...variant, borrowed: variant.borrowed.filter((shared) => !apart.has(shared)) })),
    ...[...apart].map((own) => ({ name: "the shared files", own, borrowed: [] })),
  ];
}

export function clustersOf({ notes, hostFiles }: Notebook, gaps: Gap[]): Cluster[] {
  const ofKind = (...kinds: string[]): Notes[] =>
    notes.filter(({ origin, count }) => count > 0 && kinds.includes(origin.kind));
  const variants = [
    ...withLive(withinLimit(splitIntoClusters(ofKind("file", "inventory")), gaps), ofKind("live"), hostFiles),
    ...ofKind("managed").map((each) => ({
      name: "name" in each.origin ? each.origin.name : "",
      own: [each],
      borrowed: [],
    })),
  ];
  const clashes = clashesAmong(variants);
  return variants.map((variant: Variant) => {
    const borrowed = variant.borrowed.flat();
    return {
      model: () => modelOf([...variant.own, ...borrowed], clashes.get(variant)),
      borrowed: new Set(borrowed.flatMap(({ origin }) => (origin.kind === "file" ? origin.path : []))),
    };
  });
}
