import type { Ip } from "../base/address.ts";
import type { Demand } from "../plan/services/types.ts";
import type { StoredService } from "./read/service.ts";

/** What one pass over the Services has found. */
export interface Pass {
  /** The oldest first. */
  readonly services: readonly StoredService[];
  readonly wanted: ReadonlyMap<Ip, Demand>;
  /** This node answers for the address on a link, now. */
  holds(address: Ip): boolean;
  readonly isPlacer: boolean;
  readonly seconds: number;
}
