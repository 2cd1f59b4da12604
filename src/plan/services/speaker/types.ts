import type { Ip, Mac } from "../../../base/address.ts";
import type { Card, CardLink, ServiceFrame } from "../../../proto/beacon.ts";
import type { Drain } from "../../../proto/hello.ts";
import type { Time } from "../../ownership/types.ts";
import type { Demand, NodeInfo, Tenure } from "../types.ts";

export interface SpeakerConfig {
  readonly node: string;
  /** Random, and different for each start of the process. */
  readonly boot: number;
  readonly preference: number;
  readonly deadAfterMs: number;
  /** Where addresses are put on the link, their lifetime there. */
  readonly fenceSeconds: number | undefined;
  /** Probes and announcements a second; 0 for no limit. */
  readonly announceRate: number;
  readonly maxMembers: number;
  readonly arpProxies: readonly Mac[];
  readonly vips: readonly Ip[];
  readonly fixedLink: boolean;
  /** No address is taken from a silent member, and none is kept without the Lease. */
  readonly strict: boolean;
  readonly leaseSeconds: number;
  readonly renewDeadlineSeconds: number;
}

export interface HostFacts {
  /** The link on which members hear each other, unless it is down. */
  readonly meeting: { readonly name: string; readonly mac: Mac; readonly address: Ip | undefined } | undefined;
  readonly gateway: Ip | undefined;
  readonly links: readonly CardLink[];
}

export type Event =
  | { readonly kind: "tick" }
  | { readonly kind: "host"; readonly host: HostFacts }
  /** The speaker says nothing until the first of these. */
  | {
      readonly kind: "demands";
      readonly group: string;
      readonly demands: ReadonlyMap<Ip, Demand>;
      readonly nodes: ReadonlyMap<string, NodeInfo>;
    }
  | { readonly kind: "frame"; readonly frame: ServiceFrame; readonly mac: Mac }
  | { readonly kind: "answer" | "announcement"; readonly address: Ip; readonly mac: Mac }
  /** A signed frame came from a process that will be believed once it has heard from us. */
  | { readonly kind: "introduce" }
  /** Our own Lease was renewed by a request sent then. */
  | { readonly kind: "renewed"; readonly sentAt: Time }
  /** The placer has just said who is alive. */
  | { readonly kind: "roll"; readonly living: readonly Card[]; readonly drains: readonly Drain[] }
  | { readonly kind: "orders"; readonly orders: ReadonlyMap<Ip, Tenure> }
  | { readonly kind: "drain"; readonly drain: Drain }
  /** Something took a bound address off its link. */
  | { readonly kind: "stripped"; readonly address: Ip }
  | { readonly kind: "stop" };

export type Effect =
  | { readonly kind: "frame"; readonly frame: ServiceFrame }
  /** Asks a host on the meeting link whether it is there. */
  | { readonly kind: "ping"; readonly address: Ip; readonly to: Mac | undefined }
  | { readonly kind: "probe"; readonly address: Ip; readonly link: string; readonly to: Mac | undefined }
  | { readonly kind: "announce"; readonly address: Ip; readonly link: string; readonly form: "request" | "reply" }
  /** Starts to answer for the address, or binds it for the fence's length. It is repeated to extend that. */
  | { readonly kind: "serve"; readonly address: Ip; readonly link: string }
  | { readonly kind: "withdraw"; readonly address: Ip; readonly link: string }
  /** What this node has to record has changed, or its card, or who is alive. */
  | { readonly kind: "changed" }
  /** For the log. `cause` is a slug, and `node` the other party. */
  | { readonly kind: "took" | "lost"; readonly address: Ip; readonly cause: string; readonly node: string };
