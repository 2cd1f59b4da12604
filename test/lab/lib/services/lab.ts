import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Host } from "../host.ts";
import type { Cluster } from "../kubernetes/cluster.ts";
import { flags } from "../kubernetes/server.ts";
import { Lab, VIP4 } from "../lab.ts";
import type { Process } from "../process.ts";
import { until } from "../wait.ts";
import { Api, type Resource } from "./api.ts";
import { defineMetallb } from "./metallb.ts";
import { ingressOf, type Service } from "./objects.ts";
import { Pod } from "./pod.ts";
import { grant, RIGHTS, type Rule, tokenOf, userOf } from "./rights.ts";
import { Visitor } from "./visitor.ts";

/** On the link and free: 2,032 usable IPv4 addresses, and 65,536 IPv6. */
export const POOL4 = "198.18.8.0/21";
export const POOL6 = "2001:db8::1:0/112";
/** In a `wide` lab: 16,256 usable addresses. */
export const WIDE_POOL4 = "198.18.64.0/18";

const POD_RANGES = "198.19.16.0/20,2001:db8:1::/48";
const CONTROLLERS = ["endpoints", "endpointslice", "endpointslice-mirroring"].map((name) => `${name}-controller`);
const ROUTING = `
cd /proc/sys/net
echo 1 >ipv4/ip_forward
echo 1 >ipv6/conf/all/forwarding
echo 0 >ipv4/icmp_ratelimit
echo 0 >ipv6/icmp/ratelimit`;
const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "Metadata", userGroups: ["system:serviceaccounts"] }],
};

export interface ServiceLabOptions {
  /** False leaves out the controller manager, kube-proxy and the pods: addresses answer, and serve no page. */
  readonly traffic?: boolean;
  /** Defines the kinds of MetalLB's that buoy reads. */
  readonly metallb?: boolean;
  /** The link is a /17, and so is the range of cluster IPs. */
  readonly wide?: boolean;
}

export interface ApiRequest {
  readonly verb: string;
  readonly requestURI: string;
  readonly requestReceivedTimestamp: string;
  readonly user: { readonly username: string };
  readonly responseStatus: { readonly code: number };
}

interface Parts {
  readonly lab: Lab;
  readonly cluster: Cluster;
  readonly nodes: readonly [a: Host, b: Host, c: Host];
  readonly client: Host;
  readonly server: Host;
  readonly api: Api;
  readonly visitor: Visitor;
}

/**
 * A dual-stack cluster on 198.18.0.0/20 and 2001:db8::/64: the nodes a, b and c, the API on a host that is no node, a
 * client and a gateway. b, c and the client also have eth1, on 198.19.0.0/24. It starts no buoy.
 */
export class ServiceLab implements Parts {
  readonly lab: Lab;
  readonly cluster: Cluster;
  readonly nodes: Parts["nodes"];
  readonly client: Host;
  readonly server: Host;
  readonly api: Api;
  readonly visitor: Visitor;
  readonly pods = new Set<Pod>();
  readonly #traffic: boolean;
  readonly #proxies = new Map<Host, Process>();
  #podNumber = 10;

  private constructor(parts: Parts, traffic: boolean) {
    this.lab = parts.lab;
    this.cluster = parts.cluster;
    this.nodes = parts.nodes;
    this.client = parts.client;
    this.server = parts.server;
    this.api = parts.api;
    this.visitor = parts.visitor;
    this.#traffic = traffic;
  }

  static async create({ traffic = true, metallb = false, wide = false }: ServiceLabOptions = {}): Promise<ServiceLab> {
    const lab = await Lab.create({ gateway: true });
    let site: ServiceLab | undefined;
    try {
      site = new ServiceLab(await build(lab, wide ? 17 : 20), traffic);
      await Promise.all([site.#start(), metallb && defineMetallb(site.api)]);
      return site;
    } catch (error) {
      console.error(lab.logs());
      await (site ?? lab).close();
      throw error;
    }
  }

  /** The path of a kubeconfig for a ServiceAccount of that name, with the rights in `RIGHTS` or those given. */
  kubeconfig(account?: keyof typeof RIGHTS): Promise<string>;
  kubeconfig(account: string, rules: readonly Rule[]): Promise<string>;
  async kubeconfig(account = "all", rules: readonly Rule[] = RIGHTS[account as keyof typeof RIGHTS]): Promise<string> {
    await grant(this.api, account, rules);
    return this.cluster.writeConf(this.server, { token: await tokenOf(this.api, account) });
  }

  /** What the API server has logged of that account's requests, from `sinceWallMs` on. */
  async requests(sinceWallMs: number, account = "all"): Promise<ApiRequest[]> {
    const lines = (await readFile(join(this.lab.folder, "audit.log"), "utf8")).split("\n").slice(0, -1);
    return lines
      .map((line): ApiRequest => JSON.parse(line))
      .filter((each) => each.user.username === userOf(account))
      .filter((each) => Date.parse(each.requestReceivedTimestamp) >= sinceWallMs);
  }

  /** Waits until each Service has an address in its status. Returns them all, in the Services' order. */
  addresses(...services: readonly Resource[]): Promise<string[]> {
    const given = async (): Promise<string[]> => {
      const all = await this.api.list<Service>("/api/v1/services");
      const found = new Map(all.map((each) => [`${each.metadata.namespace}/${each.metadata.name}`, ingressOf(each)]));
      return services.flatMap(({ metadata: { namespace, name } }) => {
        const addresses = found.get(`${namespace}/${name}`) ?? [];
        if (addresses.length === 0) throw new Error(`${name} has none`);
        return addresses;
      });
    };
    const { length } = services;
    return until(given, { what: "addresses", everyMs: 50 + length, withinMs: 30_000 + 200 * length });
  }

  /** Starts a ready pod. It has the label `pod: NAME` too. */
  async pod(name: string, host: Host, labels: Record<string, string> = {}, namespace = "default"): Promise<Pod> {
    const [prefixes, number] = [this.#prefixes(host), this.#podNumber++];
    const program = await this.lab.agent("page");
    const pod = await Pod.start(this.api, { name, namespace, labels, host, prefixes, number, program });
    this.pods.add(pod);
    return pod;
  }

  async removePod(pod: Pod): Promise<void> {
    this.pods.delete(pod);
    await Promise.all([this.api.delete(pod.resource), pod.close()]);
  }

  /** Serves a page from the host itself, on every address, as sshd or the kubelet would listen. */
  async serveOnHost(host: Host, ...ports: number[]): Promise<Process> {
    const server = host.spawn([process.execPath, await this.lab.agent("page"), host.name, ...ports.map(String)]);
    await server.child.next(/^ready$/);
    return server;
  }

  nodeObject({ name }: Host): Resource {
    return { apiVersion: "v1", kind: "Node", metadata: { name, labels: { "kubernetes.io/hostname": name } } };
  }

  /** Boots a node with its routes, pods and kube-proxy. It does not wait for the API. */
  async powerOn(host: Host): Promise<number> {
    const at = await host.powerOn();
    await this.#route(host);
    for (const pod of this.pods) if (pod.host === host) await pod.wire();
    await this.restartProxy(host);
    return at;
  }

  /** kube-proxy notices lost rules only at its next full pass, half an hour on. */
  async restartProxy(host: Host): Promise<void> {
    if (!this.#traffic) return;
    await this.#proxies.get(host)?.kill();
    const settings = flags({
      kubeconfig: await this.cluster.writeConf(this.server),
      "proxy-mode": "nftables",
      "hostname-override": host.name,
      "cluster-cidr": POD_RANGES,
      // It applies to nftables too. The default holds back a second change for a second.
      "iptables-min-sync-period": "100ms",
      // Any other values would have it write to the real machine's settings.
      "oom-score-adj": 0,
      "conntrack-max-per-core": 0,
      "conntrack-tcp-timeout-established": 0,
      "conntrack-tcp-timeout-close-wait": 0,
    });
    this.#proxies.set(host, host.spawn([this.cluster.tools["kube-proxy"], ...settings]));
  }

  /** Starts the API server unless it runs, and waits until it is ready. */
  startApi(): Promise<void> {
    return this.cluster.api(this.server).start();
  }

  async close(): Promise<void> {
    this.api.close();
    await Promise.all([...this.pods].map((pod) => pod.close()));
    await this.lab.close();
  }

  async #start(): Promise<void> {
    for (const host of this.nodes) {
      const addresses = [host.ipv4, host.ipv6].map((address) => ({ type: "InternalIP", address }));
      const status = { addresses, conditions: [{ type: "Ready", status: "True" }] };
      await Promise.all([this.api.create({ ...this.nodeObject(host), status }), this.#route(host)]);
    }
    if (!this.#traffic) return;
    this.server.spawn([
      this.cluster.tools["kube-controller-manager"],
      ...flags({
        kubeconfig: await this.cluster.writeConf(this.server),
        controllers: CONTROLLERS.join(),
        "leader-elect": false,
        "secure-port": 0,
        "kube-api-qps": 500,
        "kube-api-burst": 1000,
      }),
    ]);
    await Promise.all(this.nodes.map((host) => this.restartProxy(host)));
    await Promise.all(this.nodes.map((host) => this.pod(`web-${host.name}`, host, { app: "web" })));
  }

  #prefixes(host: Host): [ipv4: string, ipv6: string] {
    const number = this.nodes.indexOf(host) + 1;
    if (number === 0) throw new Error(`${host.name} is not a node`);
    return [`198.19.${16 + number}.`, `2001:db8:1:${number}::`];
  }

  async #route(host: Host): Promise<void> {
    const routes = this.nodes.flatMap((other) => {
      const [v4, v6] = this.#prefixes(other);
      return other === host
        ? []
        : [`ip route add ${v4}0/24 via ${other.ipv4}`, `ip route add ${v6}/64 via ${other.ipv6}`];
    });
    await host.run([ROUTING, ...routes].join("\n"));
  }
}

async function build(lab: Lab, prefix: number): Promise<Parts> {
  const host = (name: string, number: number, management: boolean) =>
    lab.host(name, { addresses: [`198.18.0.${number}/${prefix}`, `2001:db8::${number}/64`], management });
  const [a, b, c, client, server] = await Promise.all([
    host("a", 11, false),
    host("b", 12, true),
    host("c", 13, true),
    host("client", 14, true),
    host("server", 15, false),
  ]);
  const policy = join(lab.folder, "audit.json");
  await writeFile(policy, JSON.stringify(AUDIT_POLICY));
  const apiFlags = flags({
    "service-cluster-ip-range": `198.19.128.0/${prefix},2001:db8:2::/112`,
    "audit-policy-file": policy,
    "audit-log-path": join(lab.folder, "audit.log"),
  });
  const cluster = await lab.cluster({ vip: VIP4, servers: [server], apiFlags });
  // A host's links differ only in the fifth byte of their MACs.
  const nameOf = (mac: string): string =>
    [a, b, c, server, lab.gateway].find((each) => each.mac === mac.replace(/:01(:..)$/, ":00$1"))?.name ?? mac;
  const [api, visitor] = await Promise.all([
    Api.open(lab, cluster, server),
    lab.agent("visitor").then((program) => Visitor.start(client, program, nameOf)),
    cluster.start(),
  ]);
  return { lab, cluster, nodes: [a, b, c], client, server, api, visitor };
}
