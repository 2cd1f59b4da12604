import type { Role } from "../../plan/vrrp/types.ts";

/** `vrrp` in `buoy status --format json`. Scripts rely on these names. */
export interface VrrpStatus {
  readonly instance: string;
  readonly group: string | null;
  readonly id: number;
  readonly version: number;
  readonly intervalMs: number;
  readonly state: Role;
  /** With the weights of the trackers. */
  readonly priority: number;
  readonly basePriority: number;
  readonly masterPriority: number | null;
  readonly failing: readonly string[];
}
