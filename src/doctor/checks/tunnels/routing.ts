// Where WireGuard sends the packets for an address that something announces on it.
import { covers, formatRange, type Range, sizeOf, subnet } from "../../../base/range.ts";
import { type Carrier, type Claim, claimsOf } from "../../model/claims.ts";
import { type Model, view } from "../../model/model.ts";
import type { Stated } from "../../model/setting.ts";
import type { Tunnel } from "../../model/tunnels.ts";
import { makerOf } from "../../model/tunnels.ts";
import { isWithin, type Mesh, meshesOf } from "./meshes.ts";

/** The most telling first: a holder's own file never lists the address, and a spoke's says nothing of its hub's. */
const KINDS = ["several", "one", "none", "hub", "unseen"] as const;

export interface Listing {
  /** How many peers have the address. `hub` is one peer that has the whole subnet. */
  readonly kind: (typeof KINDS)[number];
  readonly tunnel?: Tunnel;
  /** The longest prefix that covers it, once for each peer that lists that prefix. */
  readonly entries: readonly Stated<Range>[];
}

export interface Stranded {
  readonly claim: Claim;
  readonly carrier: Carrier;
  /** Undefined where only the link's name points to a tunnel. */
  readonly mesh: Mesh | undefined;
  readonly link: string | undefined;
  readonly listing: Listing;
  /** Something beside the subnet shows that the nodes use the tunnel. */
  readonly isCertain: boolean;
}

const UNSEEN: Listing = { kind: "unseen", entries: [] };

const bySize = (a: Stated<Range>, b: Stated<Range>): number => Number(sizeOf(a.value) - sizeOf(b.value));

function listingIn(tunnel: Tunnel, range: Range): Listing {
  const { peers, addresses } = tunnel;
  if (peers === undefined) return UNSEEN;
  const point = { ...range, last: range.first };
  const covering = peers
    .flatMap(({ allowed }) =>
      allowed
        .filter(({ value }) => covers(value, point))
        .sort(bySize)
        .slice(0, 1),
    )
    .sort(bySize);
  const [entry] = covering;
  const entries = covering.filter((each) => entry && bySize(each, entry) === 0);
  const own = addresses.map(({ value }) => subnet(value.ip));
  if (entries.length > 1) return { kind: "several", tunnel, entries };
  if (entry === undefined) return { kind: isWithin(own, point) ? "one" : "none", tunnel, entries };
  const isWide = entry.value.first === 0n || own.some((address) => covers(entry.value, address));
  return { kind: isWide ? "hub" : "one", tunnel, entries };
}

function listingOf({ tunnels }: Mesh, range: Range): Listing {
  const rank = ({ kind }: Listing): number => KINDS.indexOf(kind);
  return tunnels.map((tunnel) => listingIn(tunnel, range)).reduce((a, b) => (rank(b) < rank(a) ? b : a), UNSEEN);
}

function strandedBy(claim: Claim, carrier: Carrier, meshes: readonly Mesh[]): Stranded | undefined {
  const named = carrier.link?.value;
  const mesh =
    meshes.find(({ subnets }) => isWithin(subnets, claim.value)) ??
    meshes.find(({ names }) => named !== undefined && names.has(named));
  const isOnLink = makerOf(named) !== undefined || (named !== undefined && mesh?.names.has(named) === true);
  if (mesh === undefined && !isOnLink) return undefined;
  const listing = mesh ? listingOf(mesh, claim.value) : UNSEEN;
  const isCertain = isOnLink || (mesh !== undefined && mesh.nodes.length > 0);
  // A tunnel into the LAN where the address lives.
  if (!isCertain && listing.kind !== "none" && listing.kind !== "several") return undefined;
  // A router at the far end of a tunnel to each node does follow BGP.
  if (carrier.method.value !== "arp" && (listing.kind === "hub" || listing.tunnel?.peers?.length === 1))
    return undefined;
  return { claim, carrier, mesh, link: isOnLink ? named : mesh?.link, listing, isCertain };
}

/** Each address or range that is announced on a tunnel by a means that a tunnel does not heed. */
export const strandedOf = view((model: Model): readonly Stranded[] => {
  const claims = claimsOf(model);
  const meshes = meshesOf(model);
  const heeded = ({ method }: Carrier): boolean => method.value === "mesh" || method.value === "gateway";
  const settled = new Set(
    claims.filter(({ carriers }) => carriers.some(heeded)).map(({ value }) => formatRange(value)),
  );
  const followers = model.all("meshedRanges").map(({ value }) => value);
  return claims.flatMap((claim) => {
    const key = formatRange(claim.value);
    if (settled.has(key) || (claim.kind === "pool" && isWithin(followers, claim.value))) return [];
    const found = claim.carriers.flatMap((carrier) => strandedBy(claim, carrier, meshes) ?? []);
    if (found.length > 0) settled.add(key);
    return found.find(({ carrier }) => carrier.method.value === "arp") ?? found.slice(0, 1);
  });
});
