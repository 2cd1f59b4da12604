import type { Ip, Mac } from "../../base/address.ts";
import type { Drain, Hello } from "../../proto/hello.ts";

/** Milliseconds on this process's monotonic clock. */
export type Time = number;

export interface OwnershipConfig {
  readonly node: string;
  /** Random, and different for each start of the process. */
  readonly boot: number;
  readonly vips: readonly Ip[];
  readonly preference: number;
  readonly deadAfterMs: number;
  readonly announceEveryMs: number;
  readonly fenceSeconds: number;
  /** Whether `check` effects are answered. Without checks a node is always well. */
  readonly checks: boolean;
  /** Whether `knock` effects are answered. */
  readonly knocks: boolean;
  readonly arpProxies: readonly Mac[];
  /** Undefined under the link election. */
  readonly lease: LeaseConfig | undefined;
  /** The address was on the link when the process started, and is fenced. */
  readonly inherited: boolean;
}

export interface LeaseConfig {
  readonly strict: boolean;
  readonly durationSeconds: number;
  readonly retrySeconds: number;
}

export interface LinkFacts {
  /** `no-address`: the node has none of its own, so the VIP would be taken for it. `refused`: see `detail`. */
  readonly state: "up" | "no-carrier" | "no-address" | "refused";
  readonly detail?: string;
  readonly mac: Mac;
  readonly address: Ip | undefined;
  readonly gateway: Ip | undefined;
}

/** `degraded` answers, but has lost its storage. */
export type Verdict = "well" | "down" | "degraded";

/** What members and `buoy move` leave for each other on the Lease. */
export interface LeaseNotes {
  /** A standby sees the holder renew and cannot hear it. `stamp` changes whenever it says so again. */
  readonly unheard: { readonly node: string; readonly fit: boolean; readonly stamp: string } | undefined;
  readonly move: Hello["move"];
  readonly drains: readonly Drain[];
}

export interface LeaseRecord {
  readonly version: string;
  /** "" when released. */
  readonly holder: string;
  readonly durationSeconds: number;
  /** Changes with every renewal, and with nothing else. */
  readonly stamp: string;
  /** False when kube-vip or another client-go elector wrote it. */
  readonly byBuoy: boolean;
  readonly notes: LeaseNotes;
}

/** A write succeeds only if the Lease is still `base`; undefined creates it. */
export type LeaseRequest =
  | { readonly action: "read"; readonly sentAt: Time }
  | {
      readonly action: "hold" | "release" | "note";
      readonly sentAt: Time;
      /** Who a release passes the Lease to. Left free, it could go to a kube-vip while a member has the address. */
      readonly heir?: string;
      readonly base: LeaseRecord | undefined;
      readonly notes: LeaseNotes;
    };

export type LeaseResult =
  | { readonly outcome: "ok"; readonly record: LeaseRecord | undefined }
  | { readonly outcome: "conflict" }
  | { readonly outcome: "failed" };

export type Event =
  | { readonly kind: "tick" }
  | { readonly kind: "hello"; readonly hello: Hello; readonly mac: Mac }
  | { readonly kind: "answer" | "announcement"; readonly address: Ip; readonly mac: Mac }
  /** A signed hello came from a process that will be believed once it has heard from us. */
  | { readonly kind: "introduce" }
  | { readonly kind: "link"; readonly link: LinkFacts }
  /** The address left the link, and not by our `withdraw`. */
  | { readonly kind: "stripped" }
  | { readonly kind: "checked"; readonly verdict: Verdict }
  | { readonly kind: "knocked"; readonly accepted: boolean }
  | { readonly kind: "lease"; readonly request: LeaseRequest; readonly result: LeaseResult }
  /** A watch saw something other than a renewal. */
  | { readonly kind: "lease-changed" }
  | { readonly kind: "cluster"; readonly cluster: string | undefined }
  /** `to` is "" for the successor. */
  | { readonly kind: "move"; readonly to: string }
  | { readonly kind: "drain"; readonly drain: Drain }
  | { readonly kind: "stop" };

/** The driver carries these out in order, and owes exactly one event for each `check`, `knock` and `lease`. */
export type Effect =
  | { readonly kind: "hello"; readonly hello: Hello }
  /** Asks who has the VIP: one MAC, or everyone. */
  | { readonly kind: "probe"; readonly to: Mac | undefined }
  | { readonly kind: "ping"; readonly address: Ip; readonly to: Mac | undefined }
  | { readonly kind: "announce"; readonly form: "request" | "reply" }
  /** Puts the address on the link for that long. */
  | { readonly kind: "fence"; readonly seconds: number }
  /** With `reset`, clients' connections are reset first. */
  | { readonly kind: "withdraw"; readonly reset: boolean }
  | { readonly kind: "check" }
  /** Tries a TCP connection to the VIP's port. */
  | { readonly kind: "knock" }
  | { readonly kind: "lease"; readonly request: LeaseRequest }
  /** The state or its reason changed. `left` says why the node stopped holding, if it just did. */
  | { readonly kind: "changed"; readonly left?: Loss };

/** Why a holder hands the address over. The receiver gives the same slug as the cause of its tenure. */
export type HandOver = "stopping" | "moved" | "drained" | "unwell" | "preferred" | "link-lost";

export type Loss =
  | { readonly code: HandOver; readonly to: string }
  | { readonly code: "later-claim" | "unheard" | "lease-taken" | "other-cluster"; readonly node: string }
  | { readonly code: "duplicate"; readonly mac: Mac }
  | { readonly code: "fence-expired" | "lease-unrenewed" };

/** Why a node does not hold the address. */
export type Wait =
  | {
      readonly code:
        | "listening"
        | "released"
        | "searching"
        | "link"
        | "isolated"
        | "port-open"
        | "lease-needed"
        | "stopped";
    }
  | {
      readonly code: "following" | "holder-silent" | "standby-answers" | "lease-held" | "holder-unheard";
      readonly node: string;
    }
  | { readonly code: "other-cluster" | "stand-in"; readonly node: string; readonly mac: Mac }
  | { readonly code: "foreign"; readonly mac: Mac };
