import type { Router } from "../announce/routes/router.ts";
import type { Log } from "../base/log.ts";
import type { Settings } from "../config/settings.ts";
import { openRtnetlink } from "../linux/rtnetlink.ts";
import type { Pass } from "../services/pass.ts";
import type { Services } from "../services/services.ts";
import type { Balance } from "./balance.ts";
import type { Etcd } from "./etcd.ts";
import type { Gateway } from "./gateway/gateway.ts";
import { KeyFile } from "./key-file.ts";
import type { KubeVipMetrics } from "./kube-vip-metrics.ts";
import { Kubernetes } from "./kubernetes.ts";
import { limited } from "./logger.ts";
import { fitToTunnels } from "./mesh/settings.ts";
import type { NodeLabels } from "./node-labels.ts";
import { describePeers, describeServices } from "./survey.ts";
import { Vip } from "./vip.ts";
import type { VipPart } from "./vip-part.ts";

/** Half of the log's own rate, so that a thousand Services cannot crowd out a line about the VIP. */
const SERVICE_LINES = { burst: 100, perSecond: 1 };

export interface Parts {
  /** As they apply on this host. */
  readonly settings: Settings;
  readonly keyFile: KeyFile | undefined;
  readonly kubernetes: Kubernetes | undefined;
  readonly etcd: Etcd | undefined;
  readonly vip: VipPart | undefined;
  readonly balance: Balance | undefined;
  /** If it is there it is also `vip`, and stands in for `services`. */
  readonly gateway: Gateway | undefined;
  readonly router: Router | undefined;
  readonly services: Services | undefined;
  readonly labels: NodeLabels | undefined;
  readonly kubeVipMetrics: KubeVipMetrics | undefined;
  /** What they will all do. */
  readonly plan: readonly string[];
  followPeers(signal: AbortSignal): Promise<void>;
}

/** Makes the parts that the settings call for, and loads the code of no other. It changes nothing on the host. */
export async function assemble(
  given: Settings,
  log: Log,
  onError: (error: unknown) => void,
  netlink = openRtnetlink(),
  onPass = (): void => {},
): Promise<Parts> {
  const vrrp =
    given.election.kind === "vrrp"
      ? new (await import("./vrrp/vrrp.ts")).Vrrp(given, given.election, { netlink, log })
      : undefined;
  const { settings, tunnels } =
    vrrp || given.gateway
      ? { settings: { ...given, vips: vrrp?.vips ?? given.vips }, tunnels: { vip: undefined, services: undefined } }
      : fitToTunnels(given, netlink, log);
  const { election, routing, vips } = settings;
  const sendsNoFrames = settings.mesh && (!settings.services || tunnels.services);
  const keyFile = settings.keyFile === undefined || sendsNoFrames ? undefined : new KeyFile(settings.keyFile);
  const kubernetes = election.kind === "kubernetes" ? new Kubernetes(settings, election, log) : undefined;
  const cluster = (): string | undefined => settings.clusterName ?? kubernetes?.clusterId;
  const mesh =
    settings.mesh &&
    tunnels.vip &&
    (await (
      await import("./mesh/mesh.ts")
    ).Mesh.open(settings, settings.mesh, {
      link: tunnels.vip,
      netlink,
      log,
      controlPlane: () => kubernetes?.controlPlane,
    }));
  const balance =
    settings.balance &&
    new (await import("./balance.ts")).Balance(settings, settings.balance, { netlink, kubernetes, log, onError });
  const forwarded = balance && (() => balance.balancer.clients());
  const kubeVipMetrics =
    settings.kubeVipMetrics && settings.listen.length > 0
      ? new (await import("./kube-vip-metrics.ts")).KubeVipMetrics({
          vip: vips.length > 0 && "leaseName" in election ? election.leaseName : undefined,
          services: settings.gateway ? undefined : settings.services?.lease.name,
        })
      : undefined;
  const labels =
    settings.nodeLabels &&
    kubernetes &&
    new (await import("./node-labels.ts")).NodeLabels(settings, kubernetes.client, log);
  const observe = (pass: Pass): void => {
    kubeVipMetrics?.observe(pass);
    onPass();
  };
  const gateway =
    settings.gateway && kubernetes && election.kind === "kubernetes"
      ? new (await import("./gateway/gateway.ts")).Gateway(settings, election, {
          netlink,
          kubernetes,
          log,
          labels,
          onPass: observe,
        })
      : undefined;
  const way = vips.length === 0 || gateway || mesh || vrrp ? undefined : routing.way;
  const etcd =
    way === "link" && election.kind === "etcd" ? new (await import("./etcd.ts")).Etcd(settings, election) : undefined;
  const onLink =
    way === "link"
      ? new Vip(settings, {
          netlink,
          kubernetes,
          seal: keyFile?.newSeal(),
          log,
          cluster,
          forwarded,
          etcd: etcd?.driver,
        })
      : undefined;

  const announces = !gateway && settings.services !== undefined && settings.services.role !== "allocate";
  const isRouted = way === "bgp" || way === "table";
  const parts = [...(isRouted ? (["vip"] as const) : []), ...(announces ? (["services"] as const) : [])];
  const router =
    parts.length > 0
      ? new (await import("../announce/routes/router.ts")).Router({ settings, parts, netlink, log, onError })
      : undefined;
  const routed =
    router && isRouted
      ? new (await import("./routed-vip.ts")).RoutedVip(settings, { netlink, router, kubernetes, log })
      : undefined;
  const vip = vrrp ?? mesh ?? gateway ?? onLink ?? routed;

  const services =
    settings.services && !gateway && kubernetes && election.kind === "kubernetes"
      ? new (await import("../services/services.ts")).Services({
          settings,
          services: settings.services,
          election,
          client: kubernetes.client,
          namespace: kubernetes.namespace,
          netlink,
          router: announces ? router : undefined,
          tunnel: tunnels.services,
          seal: keyFile?.newSeal(),
          log: limited(log, SERVICE_LINES, settings.log.level),
          cluster,
          labels,
          upnp:
            settings.services.upnp &&
            new (await import("../services/upnp.ts")).Upnp(limited(log, SERVICE_LINES, settings.log.level), netlink),
          onPass: observe,
          onDrains: (drains) => routed?.learnDrains(drains),
        })
      : undefined;
  const plan = [
    ...(vip?.plan ?? []),
    ...(etcd?.plan ?? []),
    ...(gateway ? [] : describeServices(settings, netlink)),
    ...describePeers(routing),
    ...(balance?.plan ?? []),
  ];
  const followPeers = async (signal: AbortSignal): Promise<void> => {
    if (!routing.annotated || !router || !kubernetes) return;
    const { followAnnotatedPeers } = await import("./annotated-peers.ts");
    await followAnnotatedPeers(
      routing.annotated,
      { client: kubernetes.client, router, node: settings.nodeName },
      signal,
    );
  };
  return {
    settings,
    keyFile,
    kubernetes,
    etcd,
    vip,
    balance,
    gateway,
    router,
    services,
    labels,
    kubeVipMetrics,
    plan,
    followPeers,
  };
}
