import { isDeepStrictEqual } from "node:util";
import { LeasedTable, TABLE_LIFE_SECONDS } from "../../announce/leased-table.ts";
import { familyOf, type Ip } from "../../base/address.ts";
import { messageOf } from "../../base/errors.ts";
import { contains, type Range } from "../../base/range.ts";
import { listed } from "../../base/text.ts";
import { listNftTables, runNft } from "../../linux/nft.ts";
import { podNodes } from "../../plan/services/demands.ts";
import { type Applicant, egressTable, planRules, type Rule, staleFlows } from "../../plan/services/egress/rules.ts";
import { egressAddresses, egressObjection } from "../../plan/services/egress/wish.ts";
import { tableSuffix } from "../../plan/services/guard.ts";
import type { Problem } from "../../plan/services/types.ts";
import type { Flow } from "../../proto/conntrack.ts";
import { announcedAddresses } from "../standing.ts";
import type { FeatureStatus } from "../status.ts";
import { EgressNotes } from "./egress-notes.ts";
import { podRangesOf, sparing } from "./egress-spared.ts";
import type { Extra, ExtraTools, Scene } from "./extras.ts";
import { LocalPods } from "./local-pods.ts";
import { Sweeper } from "./sweeper.ts";

/** Gives the packets of a Service's pods its address as their source, on the node that holds it. */
export class Egress implements Extra {
  readonly #tools: ExtraTools;
  readonly #table: LeasedTable;
  readonly #pods: LocalPods;
  readonly #sweeper: Sweeper;
  readonly #notes: EgressNotes;
  #rules: readonly Rule[] = [];
  #remarks: Problem[] = [];
  /** Pods and addresses whose flows the next sweep must look at. */
  #past = { senders: new Set<Ip>(), addresses: new Set<Ip>() };
  #gist: unknown;
  #isSwept = true;
  #cleaning: Promise<void> | undefined;

  constructor(tools: ExtraTools) {
    const name = `buoy_egress${tableSuffix(tools.services.lease.name)}`;
    this.#tools = tools;
    this.#table = new LeasedTable(`inet ${name}`, () => this.#sweep());
    this.#pods = new LocalPods(tools);
    this.#sweeper = new Sweeper("egress", tools.log, () => this.#judge());
    this.#notes = new EgressNotes(tools, name);
  }

  get warnings(): Problem[] {
    if (this.#rules.length === 0) return this.#remarks;
    const { failure } = this.#table;
    const refused = failure && {
      id: "egress-no-rules",
      message: `the egress rules cannot be written: ${failure}`,
      fix: "Install nftables, on Linux 5.2 or later.",
    };
    return [refused || undefined, this.#sweeper.problem, ...this.#remarks].filter((each) => each !== undefined);
  }

  get status(): FeatureStatus[] {
    return this.#inForce.flatMap(({ service, address, senders }) =>
      senders.map(({ ip }) => ({ feature: "egress", service, what: `${ip} leaves as ${address}` })),
    );
  }

  get #inForce(): readonly Rule[] {
    return this.#table.failure === undefined ? this.#rules : [];
  }

  review(scene: Scene): void {
    const { snapshot, isCeded } = scene;
    const { egress, writesStatus } = this.#tools.services;
    if (egress.cleansKubeVip && !isCeded) this.#cleaning ??= this.#cleanKubeVip();
    const asking = snapshot.services.filter((service) => service.egress);
    const pods = asking.length > 0 ? this.#pods.read() : [];
    const podRanges = podRangesOf(egress, snapshot);
    const applicants = this.#applicants(scene);
    const before = this.#rules;
    this.#rules = planRules(applicants, pods ?? [], (pod, ip) => this.#pods.locate(pod, ip));
    const unknown = asking.length > 0 ? this.#pods.problem : undefined;
    this.#remarks = [...(unknown ? [unknown] : []), ...(pods ? this.#remarksOn(scene, podRanges) : [])];

    // Cluster IPs come and go with other tenants' Services, and are no reason for a sweep.
    const gist =
      pods && this.#rules.map(({ address, wish, senders, leaving }) => ({ address, wish, senders, leaving }));
    if (!isDeepStrictEqual(gist, this.#gist)) {
      // An earlier process may have translated any pod here to any of these addresses.
      for (const ip of pods?.flatMap(({ addresses }) => addresses) ?? []) this.#past.senders.add(ip);
      for (const ip of asking.flatMap((each) => announcedAddresses(each, writesStatus)))
        if (scene.wanted.has(ip)) this.#past.addresses.add(ip);
      this.#remember(before);
      this.#gist = gist;
    }
    this.#table.want(egressTable(this.#rules, TABLE_LIFE_SECONDS));
    if (isCeded) return;
    this.#sweep();
    if (pods && (this.#table.isCurrent || this.#table.failure)) this.#notes.review(scene, this.#inForce);
  }

  async close(): Promise<void> {
    const had = this.#rules;
    this.#rules = [];
    await Promise.all([this.#table.close(), this.#pods.close(), this.#notes.close(), this.#cleaning]);
    if (had.length > 0) this.#remember(had);
    this.#sweep();
    await this.#sweeper.close();
  }

  /** The oldest Service first. */
  #applicants({ snapshot, wanted, card, holds, routersOf, marks }: Scene): Applicant[] {
    const { services, client } = this.#tools;
    const setting = { pools: snapshot.pools.all, neighbours: services.scope.routesAnyAddress ? [card] : [], routersOf };
    const sparedBy = sparing(services.egress, snapshot, process.env.KUBERNETES_SERVICE_HOST);
    return snapshot.services.flatMap((service) => {
      const { egress: wish, key, namespace, podSelector: selector } = service;
      if (!wish || !selector) return [];
      return egressAddresses(wish, announcedAddresses(service, services.writesStatus)).flatMap((address) => {
        const demand = wanted.get(address);
        if (!demand || !holds(demand) || client.certified.has(address)) return [];
        if (egressObjection(address, demand, setting) || routersOf(demand).some((node) => node !== card.node))
          return [];
        return [
          { service: key, namespace, selector, address, wish, spared: sparedBy(wish), mark: marks?.get(address) },
        ];
      });
    });
  }

  *#remarksOn({ snapshot, card }: Scene, podRanges: readonly Range[]): Iterable<Problem> {
    const byKey = new Map(snapshot.services.flatMap((each) => (each.egress ? [[each.key, each]] : [])));
    for (const { service: key, address, senders, leaving } of this.#rules) {
      const service = byKey.get(key);
      const nodes = service ? podNodes(service, address, snapshot) : [];
      const others = nodes.filter((node) => node !== card.node && node !== "");
      if (others.length > 0)
        yield {
          id: "egress-pods-elsewhere",
          message: `the pods of ${key} on ${listed(others)} do not leave as ${address}, which ${card.node} holds`,
          fix: "Run one replica, or keep them on one node with podAffinity.",
        };
      if (senders.length + leaving.length === 0 && nodes.includes(card.node))
        yield {
          id: "egress-no-pod",
          message: `no pod of ${key} leaves as ${address}, although it has an endpoint on ${card.node}`,
          fix: `Its selector must match a pod that has an IPv${familyOf(address)} address of its own, no hostNetwork, and no older Service with egress.`,
        };
      if (senders.some(({ ip }) => !podRanges.some((range) => contains(range, ip))))
        yield {
          id: "egress-pod-network-unknown",
          message: `the pods of ${key} are in no known pod network, so they may reach other pods as ${address} too`,
          fix: "Name the CNI's networks with --egress-pod-cidr (egress_podcidr).",
        };
    }
  }

  #remember(rules: readonly Rule[]): void {
    for (const { address, senders, leaving } of rules) {
      this.#past.addresses.add(address);
      for (const ip of [...senders.map((each) => each.ip), ...leaving]) this.#past.senders.add(ip);
    }
    this.#isSwept = false;
  }

  /** Only behind the new rules, or a forgotten flow would come back as it was. */
  #sweep(): void {
    if (this.#isSwept || !this.#table.isCurrent) return;
    this.#isSwept = true;
    if (this.#past.senders.size > 0) this.#sweeper.soon();
  }

  #judge(): (flow: Flow) => boolean {
    const past = this.#past;
    // Rules that changed while the sweeper rested have a sweep of their own to come.
    if (this.#isSwept) this.#past = { senders: new Set(), addresses: new Set() };
    const local = new Set(this.#tools.netlink.addresses().map(({ ip }) => ip));
    return staleFlows(this.#rules, { ...past, local });
  }

  async #cleanKubeVip(): Promise<void> {
    const { services, log } = this.#tools;
    const { kubeVipInstance: instance } = services.egress;
    const stem = instance === undefined ? "kube_vip" : `kube_vip_${instance}`;
    try {
      for (const table of await listNftTables()) {
        if (![`${stem}_v4`, `${stem}_v6`].includes(table.split(" ")[1] ?? "")) continue;
        const failure = await runNft(`delete table ${table}`);
        if (failure) log("warn", `cannot remove kube-vip's nftables table ${table}: ${failure}`);
        else log("info", `removed kube-vip's nftables table ${table}`);
      }
    } catch (error) {
      log("warn", `cannot look for kube-vip's egress rules: ${messageOf(error)}`);
    }
  }
}
