import { Namespace } from "../../../../src/demo/namespace.ts";
import type { Host } from "../host.ts";
import type { Api, Resource } from "./api.ts";
import { POD_PORT } from "./objects.ts";

export interface PodPlan {
  readonly name: string;
  readonly namespace: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly host: Host;
  /** The node's pod ranges, each without its last number. */
  readonly prefixes: readonly [ipv4: string, ipv6: string];
  readonly number: number;
  /** The path of agent/page.ts. */
  readonly program: string;
}

/** A network namespace behind its node that serves a page, and the Pod object that a kubelet would keep for it. */
export class Pod {
  readonly name: string;
  readonly host: Host;
  readonly resource: Resource;
  readonly #api: Api;
  readonly #plan: PodPlan;
  readonly #namespace: Namespace;

  private constructor(api: Api, plan: PodPlan, namespace: Namespace) {
    this.name = plan.name;
    this.host = plan.host;
    this.#api = api;
    this.#plan = plan;
    this.#namespace = namespace;
    this.resource = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: plan.name, namespace: plan.namespace, labels: { pod: plan.name, ...plan.labels } },
      spec: { nodeName: plan.host.name, containers: [{ name: "page", image: "none" }] },
    };
  }

  static async start(api: Api, plan: PodPlan): Promise<Pod> {
    const pod = new Pod(api, plan, await Namespace.create({ name: plan.name }));
    try {
      const server = pod.#namespace.spawn([process.execPath, plan.program, plan.name, `${POD_PORT}`]);
      await Promise.all([server.next(/^ready$/), pod.wire()]);
      const account = { name: "default", namespace: plan.namespace };
      await api.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: account }, pod.resource);
      await pod.setReady(true);
    } catch (error) {
      await pod.close();
      throw error;
    }
    return pod;
  }

  /** Lays the cable to its node, again after the node has booted. */
  async wire(): Promise<void> {
    const { host, prefixes, number } = this.#plan;
    const [[v4, v6], link] = [prefixes, `veth${number}`];
    const batch = (...commands: string[]) => ({ input: `${commands.join("\n")}\n` });
    // The kernel removes the old cable some time after the old node's namespace.
    await this.#namespace.attempt(["ip", "link", "delete", "eth0"]);
    await host.run(
      ["ip", "-batch", "-"],
      batch(
        `link add ${link} index ${100 + number} type veth peer name eth0 netns ${this.#namespace.pid}`,
        `link set ${link} addrgenmode none`,
        `link set ${link} up`,
        `address add fe80::1/64 dev ${link} nodad`,
        `route add ${v4}${number} dev ${link}`,
        `route add ${v6}${number} dev ${link}`,
      ),
    );
    await this.#namespace.run(
      ["ip", "-batch", "-"],
      batch(
        "link set lo up",
        "link set eth0 addrgenmode none",
        "link set eth0 up",
        `address add ${v4}${number}/32 dev eth0`,
        `address add ${v6}${number}/128 dev eth0 nodad`,
        "address add fe80::2/64 dev eth0 nodad",
        `route add default via ${host.ipv4} dev eth0 onlink`,
        "route add default via fe80::1 dev eth0",
      ),
    );
  }

  /** IPv4, then IPv6. */
  get addresses(): string[] {
    return this.#plan.prefixes.map((prefix) => `${prefix}${this.#plan.number}`);
  }

  /** Runs a command in the pod, and returns what it printed. */
  run(command: Parameters<Namespace["run"]>[0]): Promise<string> {
    return this.#namespace.run(command);
  }

  setReady(ready: boolean): Promise<void> {
    const { addresses } = this;
    return this.#api.patchStatus(this.resource, {
      phase: "Running",
      podIP: addresses[0],
      podIPs: addresses.map((ip) => ({ ip })),
      conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
    });
  }

  /** Ends the server and leaves the Pod object. */
  close(): Promise<void> {
    return this.#namespace.close();
  }
}
