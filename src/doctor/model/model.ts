import type { Advertisement, Allocator, Announcer, Network, Pool } from "./addresses.ts";
import type { BalancerFacts } from "./balancers.ts";
import type { BgpSession } from "./bgp.ts";
import type { Clash } from "./claims.ts";
import type { InstallerFacts } from "./installers.ts";
import type { LaunchFacts } from "./launches.ts";
import type { LiveFacts } from "./live.ts";
import type { LogFacts } from "./logs.ts";
import type { Certificate, Cni, Endpoint, Kubelet, KubeProxy, NodeFact, Release } from "./nodes.ts";
import type { ServiceFacts } from "./services.ts";
import type { Place } from "./setting.ts";
import type { TemplateFacts } from "./templates.ts";
import type { Tunnel } from "./tunnels.ts";
import type { VrrpFacts } from "./vrrp.ts";

export type Severity = "error" | "warning" | "info";

/** What a reader notices about the text itself, which the meaning that it extracts no longer shows. */
export interface Flaw {
  readonly kind: "file-unreadable" | "setting-invalid" | "setting-unknown" | "setting-ignored" | "settings-contradict";
  readonly severity: Severity;
  readonly at: Place;
  readonly message: string;
  readonly fix: string;
}

/** Something that could not be read or judged. */
export interface Gap {
  readonly at: Place;
  readonly reason: string;
}

/** Each kind of fact, under its name in the model. */
export interface Facts
  extends ServiceFacts,
    InstallerFacts,
    LaunchFacts,
    BalancerFacts,
    TemplateFacts,
    VrrpFacts,
    LogFacts,
    LiveFacts {
  readonly announcers: Announcer;
  readonly allocators: Allocator;
  readonly pools: Pool;
  readonly advertisements: Advertisement;
  readonly networks: Network;
  readonly bgpSessions: BgpSession;
  readonly tunnels: Tunnel;
  readonly nodes: NodeFact;
  readonly releases: Release;
  readonly kubelets: Kubelet;
  readonly endpoints: Endpoint;
  readonly certificates: Certificate;
  readonly kubeProxies: KubeProxy;
  readonly cnis: Cni;
  readonly flaws: Flaw;
  readonly clashes: Clash;
  /** A kind of object of which every one in the cluster was seen. Only then does a missing one prove anything. */
  readonly completeKinds: string;
}

/** What is known about one cluster, whatever the sources. */
export interface Model {
  all<Kind extends keyof Facts>(kind: Kind): readonly Facts[Kind][];
}

/** One entry for each model. A weak map for each view would cost the collector dearly among many clusters. */
const views = new WeakMap<Model, Map<unknown, unknown>>();

/** Computes something from a model once, however many checks ask for it. */
export function view<T>(compute: (model: Model) => T): (model: Model) => T {
  return (model) => {
    let known = views.get(model);
    if (!known) {
      known = new Map();
      views.set(model, known);
    }
    if (!known.has(compute)) known.set(compute, compute(model));
    return known.get(compute) as T;
  };
}

const completeKindsOf = view((model) => new Set(model.all("completeKinds")));

/** Whether a missing object of these kinds is truly missing. */
export function isComplete(model: Model, ...kinds: readonly string[]): boolean {
  return kinds.every((kind) => completeKindsOf(model).has(kind));
}
