import type { Family, Ip } from "../../base/address.ts";
import type { Place, Setting, Stated } from "./setting.ts";

/** One host's reading of a keepalived.conf. A file with `@id` conditions gives one for each id. */
export interface VrrpHost {
  readonly id: string | undefined;
  /** It is a buoy, and these are its flags. What is said of keepalived's own faults does not apply. */
  readonly isBuoy?: boolean;
  /** The lines that `buoy run --keepalived-conf` does not support. */
  refusedByBuoy?(): readonly { readonly at: Place; readonly message: string; readonly fix: string }[];
  readonly instances: readonly VrrpInstance[];
  readonly scripts: readonly VrrpScript[];
  /** Some of the text cannot be seen or read, so that a missing block proves nothing. */
  readonly isPartial: boolean;
}

export interface VrrpScript {
  readonly name: string;
  readonly at: Place;
  readonly command: Setting<string>;
  readonly isTracked: boolean;
}

/** Something whose failure lowers an instance's priority or, at weight 0, takes it out of the election. */
export interface Tracker {
  readonly kind: "script" | "process" | "interface" | "file" | "bfd";
  readonly name: string;
  readonly at: Place;
  /** Where its definition stands. keepalived finds only one above. */
  readonly defined: "above" | "below" | "nowhere";
  readonly weight: Setting<number>;
}

/** A list of which some items may be hidden. */
export interface AddressList {
  readonly at: Place;
  readonly items: readonly Stated<Ip>[];
  readonly isPartial: boolean;
}

/** Settings hold the value in effect, defaults included. One that is invalid or misspelt is unknown. */
export interface VrrpInstance {
  readonly name: string;
  readonly at: Place;
  readonly link: Setting<string>;
  readonly vrid: Setting<number>;
  readonly family: Family | undefined;
  readonly version: Setting<number>;
  readonly intervalSeconds: Setting<number>;
  readonly startsAsMaster: Setting<boolean>;
  readonly priority: Setting<number>;
  /** Where `nopreempt` is written. */
  readonly noPreempt: Place | undefined;
  /** A digest of what goes on the wire. Unset without authentication. */
  readonly credentials: Setting<string>;
  /** The advertised addresses, of both families if the file mixes them. */
  readonly addresses: AddressList;
  /** It has a purpose without them, such as routes or excluded addresses. */
  readonly needsNoAddress: boolean;
  readonly source: Setting<Ip>;
  /** Empty for multicast. */
  readonly peers: AddressList;
  readonly trackers: readonly Tracker[];
  /** Where strict mode is switched on. */
  readonly strict: Stated<true> | undefined;
  /** The file keeps strict mode from adding its firewall rules, or asks for them on purpose. */
  readonly settlesFirewall: boolean;
  /** It is in a sync group that disregards weights. */
  readonly weightlessGroup: Place | undefined;
}

export interface VrrpFacts {
  readonly vrrpHosts: VrrpHost;
  /** The file that a buoy is told to run. */
  readonly keepalivedRunners: Stated<string>;
}
