import type { Program } from "./addresses.ts";
import type { Place, Setting } from "./setting.ts";

/** A session that a program opens from the nodes. Values are as written, so that checks can judge them. */
export interface BgpSession {
  readonly program: Program;
  readonly at: Place;
  /** How many nodes open it with these same settings. A DaemonSet counts as `many`; a lone pod is `unknown`. */
  readonly nodes: number | "many" | "unknown";
  readonly localAs: Setting<string>;
  /** `unknown` also stands for one that each node derives for itself. */
  readonly routerId: Setting<string>;
  /** `unknown` also stands for an unnumbered peer. */
  readonly peerAddress: Setting<string>;
  readonly peerAs: Setting<string>;
  /** The peer may be in any AS but ours. */
  readonly isExternal?: boolean;
  readonly multihop: Setting<boolean>;
  readonly sourceAddress?: Setting<string>;
  readonly holdSeconds?: Setting<number>;
  readonly keepaliveSeconds?: Setting<number>;
  /** How to switch BGP off, as a sentence. */
  readonly offFix?: string;
  /** The name of the object that declares it. */
  readonly name?: string;
  /** Where only some of the program's nodes open it, text that is equal for equal choices of nodes. */
  readonly nodeChoice?: string;
  readonly vrf?: string;
  /** The peer's port, where it is given. */
  readonly port?: number;
  /** Whether it also carries routes of the family that it does not run over. Undefined where that cannot be told. */
  readonly carriesBothFamilies?: boolean;
  /** How to make it do so, after "or". */
  readonly bothFamiliesFix?: string;
  /** Whether BFD watches it. The knob holds the one useful value. */
  readonly bfd?: Setting<boolean>;
  readonly gracefulRestart?: Setting<boolean>;
  /** The Secret that holds its password. */
  readonly secretName?: string;
  /** The buoy that opens it: the place of its announcer, and what that announces. */
  readonly daemon?: { readonly at: Place; readonly serves: "vip" | "services" | "both" };
}
