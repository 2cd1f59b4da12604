import type { Ip } from "../base/address.ts";
import type { AddressStatus } from "../elect/status.ts";
import type { Drain } from "../proto/hello.ts";
import type { Measures } from "./metrics.ts";

/**
 * A way to serve the daemon's own VIPs: on a link, by VRRP, on a mesh, by route or through a gateway.
 * Making one looks at the host and changes nothing.
 */
export interface VipPart {
  /** What `run` will do, for the log and for --dry-run. */
  readonly plan: readonly string[];
  readonly narrator: { readonly counts: Pick<Measures, "acquired" | "lost"> };
  readonly tally?: Measures["tallies"][number];
  /** This host's own addresses, at which its API server may be reached. */
  readonly own?: readonly Ip[];
  /** VIPs that it leaves to another daemon of this host, and that daemon's status while there is one. */
  readonly yields?: readonly Ip[];
  readonly relayed?: readonly AddressStatus[];
  /** Resolves after `stopping`, once the addresses are handed over. */
  run(stopping: Promise<void>): Promise<void>;
  status(): AddressStatus[];
  keepHouse?(): void;
  /** Whether the process has been held up since then. */
  stalledSince?(at: number): boolean;
  move?(to: string): void;
  drain?(drain: Drain): void;
  reload?(): void;
}
