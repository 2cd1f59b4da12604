import { isDeepStrictEqual } from "node:util";
import {
  ingressOf,
  type Resource,
  type Service,
  type ServiceLab,
  type ServiceOptions,
  service,
} from "../lab/lib/services/index.ts";
import type { Random } from "../sim/engine.ts";
import { Broken, within } from "./broken.ts";

export const MODES = ["answer", "bind"] as const;
export type Mode = (typeof MODES)[number];

export const BOUND_CLASS = "soak.test/bound";
/** No pool can serve it, which buoy must say. */
export const UNSERVED = service("unserved", { annotations: { "metallb.io/address-pool": "missing" } });
const NOT_OURS = service("not-ours", { spec: { loadBalancerClass: "soak.test/other" } });

const SHAPES: readonly ServiceOptions[] = [{ families: [4] }, { families: [6] }, { families: [4, 6], policy: "Local" }];
const PATIENCE_MS = 90_000;

interface Tenant {
  readonly mode: Mode;
  readonly shape: ServiceOptions;
  readonly resource: Resource;
  /** As the API first had it. */
  readonly made: Service;
  /** Empty until they are seen. */
  addresses: readonly string[];
}

/** Services of each mode and shape: one that lasts, and one that is replaced again and again. */
export class Tenants {
  created = 0;
  readonly #site: ServiceLab;
  readonly #random: Random;
  readonly #lasting: Tenant[] = [];
  readonly #passing: Tenant[] = [];
  #retired: string[] = [];

  constructor(site: ServiceLab, random: Random) {
    this.#site = site;
    this.#random = random;
  }

  async start(): Promise<void> {
    await this.#site.api.create(UNSERVED, NOT_OURS);
    for (const list of [this.#lasting, this.#passing])
      for (const mode of MODES) for (const shape of SHAPES) list.push(await this.#create(mode, shape));
  }

  addresses(mode?: Mode): string[] {
    return this.#all.flatMap((tenant) => (mode === undefined || tenant.mode === mode ? tenant.addresses : []));
  }

  readonly lasts = (address: string): boolean => this.#lasting.some(({ addresses }) => addresses.includes(address));

  /** Replaces three Services with others of their kind. `onGoing` is told their addresses first. */
  async churn(onGoing: (addresses: readonly string[]) => void): Promise<void> {
    for (let count = 0; count < 3; count++) {
      const old = this.#random.pick(this.#passing);
      onGoing(old.addresses);
      this.#retired.push(...old.addresses);
      await this.#site.api.delete(old.resource);
      this.#passing[this.#passing.indexOf(old)] = await this.#create(old.mode, old.shape);
    }
  }

  /** The addresses that have become no Service's since the last call. */
  takeRetired(): string[] {
    const [retired, current] = [this.#retired, this.addresses()];
    this.#retired = [];
    return retired.filter((address) => !current.includes(address));
  }

  /** Waits for each Service to have its addresses, which must be its own, and the same as before. */
  async review(): Promise<void> {
    let stored = new Map<string, Service>();
    const storedAs = ({ metadata }: Resource): Service => stored.get(metadata.name) as Service;
    await within(PATIENCE_MS, "noSilence", async () => {
      const all = await this.#site.api.list<Service>("/api/v1/services");
      stored = new Map(all.map((each) => [each.metadata.name, each]));
      const bare = this.#all.find(
        ({ resource, shape }) => ingressOf(storedAs(resource)).length !== shape.families?.length,
      );
      return bare && `${bare.resource.metadata.name} has the status ${JSON.stringify(storedAs(bare.resource).status)}`;
    });
    for (const tenant of this.#all) {
      const [found, { name, labels }] = [storedAs(tenant.resource), tenant.made.metadata];
      if (tenant.addresses.length > 0 && `${tenant.addresses}` !== `${ingressOf(found)}`)
        throw new Broken("noMove", `${name} had ${tenant.addresses}, and has ${ingressOf(found)}`);
      tenant.addresses = ingressOf(found);
      const kept = [found.spec, found.metadata.labels, found.metadata.annotations?.owner];
      if (!isDeepStrictEqual(kept, [tenant.made.spec, labels, "soak"]))
        throw new Broken("onlyOurs", `${name} has become ${JSON.stringify(found)}`);
    }
    const addresses = this.addresses();
    if (new Set(addresses).size < addresses.length)
      throw new Broken("oneHolder", `two Services share one of ${addresses}`);
    const { status, metadata } = storedAs(NOT_OURS);
    if (metadata.annotations || status.conditions || status.loadBalancer?.ingress)
      throw new Broken("onlyOurs", `another class's Service has become ${JSON.stringify(storedAs(NOT_OURS))}`);
  }

  get #all(): Tenant[] {
    return [...this.#lasting, ...this.#passing];
  }

  /** Half ask for an address that was never used, since a pool gives the same few again and hides a leak for each. */
  async #create(mode: Mode, shape: ServiceOptions): Promise<Tenant> {
    const number = this.created++;
    const fresh = {
      4: `198.18.${2 + (Math.floor(number / 250) % 5)}.${1 + (number % 250)}`,
      6: `2001:db8::3:${(1 + (number % 0xffff)).toString(16)}`,
    };
    const asked = this.#random.chance(0.5) && {
      "kube-vip.io/loadbalancerIPs": `${shape.families?.map((family) => fresh[family])}`,
    };
    const resource = service(`${mode}-${number}`, {
      ...shape,
      labels: { team: "soak" },
      annotations: { owner: "soak", ...asked },
      spec: { allocateLoadBalancerNodePorts: false, ...(mode === "bind" && { loadBalancerClass: BOUND_CLASS }) },
    });
    const made = await this.#site.api.json<Service>("POST", "/api/v1/namespaces/default/services", resource);
    return { mode, shape, resource, made, addresses: [] };
  }
}
