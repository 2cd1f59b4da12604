// The routes that are wanted, as each peer is to see them.
import { type Family, familyOf, hostPrefix } from "../../base/address.ts";
import type { BgpRoute, Community } from "./types.ts";
import { MAX_COMMUNITY_BYTES, type Prefix } from "./update.ts";

export interface Attributes {
  /** Sorted, and without repeats. */
  readonly communities: readonly Community[];
  readonly localPref: number;
  /** Equal where the bytes sent would be equal, which to another AS they are whatever the preference. */
  readonly externalKey: string;
  readonly internalKey: string;
}

export interface Entry extends Prefix {
  readonly attributes: Attributes;
}

export interface View {
  readonly routes: Readonly<Record<Family, ReadonlyMap<string, Entry>>>;
  /** Left out, since their communities fit in no message. */
  readonly oversized: readonly string[];
  /** Whether a route that is not listed is known to be unwanted. */
  readonly isComplete: boolean;
  /** Known to be unwanted even so. */
  readonly unwanted: readonly Prefix[];
}

const DEFAULT_LOCAL_PREF = 100;

/** Host routes are the rule, and their key is a string that exists already. */
export function keyOf({ ip, prefix }: Prefix): string {
  return prefix === hostPrefix(ip) ? ip : `${ip}/${prefix}`;
}

function inOrder(a: Community, b: Community): number {
  return a.length - b.length || a[0] - b[0] || a[1] - b[1] || (a[2] ?? 0) - (b[2] ?? 0);
}

export class Table {
  readonly #routes: readonly BgpRoute[];
  readonly #isComplete: boolean;
  readonly #unwanted: readonly Prefix[];
  readonly #views = new Map<string | undefined, View>();
  readonly #attributes = new Map<string, Attributes>();
  #isSelective: boolean | undefined;

  /** Does no work until a view is asked for. */
  constructor(routes: readonly BgpRoute[], isComplete: boolean, unwanted: readonly Prefix[] = []) {
    this.#routes = routes;
    this.#isComplete = isComplete;
    this.#unwanted = unwanted;
  }

  viewOf(peer: string): View {
    this.#isSelective ??= this.#routes.some(({ peers }) => peers !== undefined);
    const key = this.#isSelective ? peer : undefined;
    const view = this.#views.get(key) ?? this.#build(peer);
    this.#views.set(key, view);
    return view;
  }

  #build(peer: string): View {
    const routes = { 4: new Map<string, Entry>(), 6: new Map<string, Entry>() };
    const oversized = new Set<string>();
    for (const route of this.#routes) {
      const { ip, prefix, communities, localPref = DEFAULT_LOCAL_PREF, peers } = route;
      if (peers !== undefined && !peers.includes(peer)) continue;
      const [key, known] = [keyOf(route), routes[familyOf(ip)]];
      const other = known.get(key)?.attributes;
      const attributes = other
        ? this.#share([...other.communities, ...communities], Math.max(other.localPref, localPref))
        : this.#share(communities, localPref);
      const bytes = attributes.communities.reduce((sum, { length }) => sum + (length === 2 ? 4 : 12), 0);
      // Without its communities a route might spread further than it should, so it is not sent at all.
      if (bytes > MAX_COMMUNITY_BYTES) oversized.add(key);
      known.set(key, { ip, prefix, attributes });
    }
    for (const key of oversized) for (const known of Object.values(routes)) known.delete(key);
    return { routes, oversized: [...oversized], isComplete: this.#isComplete, unwanted: this.#unwanted };
  }

  #share(given: readonly Community[], localPref: number): Attributes {
    const spelling = `${localPref} ${given.join(" ")}`;
    const known = this.#attributes.get(spelling);
    if (known) return known;
    const communities = [...new Map(given.map((each) => [each.join(), each])).values()].sort(inOrder);
    const externalKey = communities.join(" ");
    const attributes = { communities, localPref, externalKey, internalKey: `${localPref} ${externalKey}` };
    this.#attributes.set(spelling, attributes);
    return attributes;
  }
}
