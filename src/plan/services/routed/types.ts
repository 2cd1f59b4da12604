import type { Family } from "../../../base/address.ts";
import type { Selector } from "../../../base/selector.ts";
import type { Scope } from "../../../config/settings.ts";
import type { Community } from "../../../proto/bgp/types.ts";
import type { Problem } from "../types.ts";

/** The ways in which several nodes serve an address at once. */
export type Route = Exclude<Scope["way"], "link">;

/** A MetalLB BGPAdvertisement, or buoy's own settings in that form. */
export interface BgpAdvert {
  readonly nodeSelectors: readonly Selector[];
  readonly serviceSelectors: readonly Selector[];
  /** By name. Undefined means all. */
  readonly peers: readonly string[] | undefined;
  readonly communities: readonly Community[];
  readonly localPref: number | undefined;
  readonly lengths: Readonly<Record<Family, number>>;
  /** One that has a problem advertises nothing: a route without its communities may go where it must not. */
  readonly problem: Problem | undefined;
}

/** What a member says on its Lease of the routes that it can announce. */
export interface Reach {
  readonly way: Scope["way"];
  readonly sessions: readonly Session[];
  /** What keeps it from announcing, if anything does: its first session that is down, or its table's refusal. */
  readonly fault?: Problem;
}

/** A BGP session that is up. */
export interface Session {
  readonly peer: string;
  readonly families: readonly Family[];
}

/** Stands for all of a node's peers, where there is no room to name them. */
export const ANY_PEER = "*";

export const LINK_ONLY: Reach = { way: "link", sessions: [] };
