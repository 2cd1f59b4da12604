import type { Router } from "../announce/routes/router.ts";
import type { Log } from "../base/log.ts";
import type { Link } from "../base/network.ts";
import type { KubernetesElection, ServiceSettings, Settings } from "../config/settings.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import type { Problem } from "../plan/services/types.ts";
import type { Drain } from "../proto/hello.ts";
import type { Seal } from "../proto/seal.ts";
import type { Pass } from "./pass.ts";
import type { Upnp } from "./upnp.ts";

export interface ServicesOptions {
  readonly settings: Settings;
  readonly services: ServiceSettings;
  readonly election: KubernetesElection;
  readonly client: KubeClient;
  /** For the Leases, unless a setting names another. */
  readonly namespace: string;
  readonly netlink: Rtnetlink;
  readonly seal: Seal | undefined;
  readonly log: Log;
  /** Undefined in the allocate role. */
  readonly router: Router | undefined;
  /** The WireGuard link that carries the addresses, if one does. */
  readonly tunnel: Link | undefined;
  cluster(): string | undefined;
  onDrains(drains: readonly Drain[]): void;
  readonly upnp?: Upnp;
  readonly labels?: { readonly warnings: readonly Problem[] };
  onPass?(pass: Pass): void;
}
