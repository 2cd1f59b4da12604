import { type Ip, parseIp } from "../base/address.ts";
import { type Fields, fields } from "../base/json.ts";
import { CLOUD_PROVIDER_LEASE } from "../config/services.ts";
import { heldFor, writtenByBuoy } from "../elect/annotations.ts";
import type { KubeClient } from "../kube/client.ts";
import { toLease } from "../kube/lease.ts";
import { isBuoys, type MemberRecord, readMember } from "./lease-records.ts";
import { Source } from "./source.ts";

/** Clocks differ, but not by this much. A Lease that is older and was not seen renewed is one that was left behind. */
const ABANDONED_MS = 300_000;

interface SeenLease {
  readonly holder: string;
  readonly durationSeconds: number;
  readonly stamp: string;
  readonly seenAt: number;
  readonly isBuoys: boolean;
  readonly member: MemberRecord | undefined;
  /** The API's addresses, if it is a buoy's Lease for them. */
  readonly vips: readonly Ip[];
}

/** A tenant may write Leases in its own namespace, so what one says of members and VIPs counts only outside those. */
function pick(raw: Fields, home: string): SeenLease {
  const lease = toLease(raw);
  const { namespace } = fields(raw.metadata);
  const { holder, durationSeconds, renewTime = "" } = lease;
  const held = namespace === home || namespace === "kube-system" ? heldFor(lease) : undefined;
  return {
    holder,
    durationSeconds,
    stamp: renewTime,
    seenAt: performance.now(),
    isBuoys: isBuoys(lease) || writtenByBuoy(lease),
    member: namespace === home ? readMember(lease) : undefined,
    vips: held?.flatMap((each) => parseIp(each) ?? []) ?? [],
  };
}

/** The Leases that only the placer watches: the members', and those of kube-vip and its cloud provider. */
export class LeaseWatch {
  readonly #everywhere: Source<SeenLease>;
  readonly #nearby: Source<SeenLease>;
  /** Each Lease as it was found. */
  #found: ReadonlyMap<string, string> | undefined;

  constructor(client: KubeClient, namespace: string, onNews: () => void) {
    const onChange = (): void => {
      if (this.source.isListed)
        this.#found ??= new Map(Array.from(this.source.items, ([key, { stamp }]) => [key, stamp]));
      onNews();
    };
    const common = { what: "Leases", pick: (raw: Fields) => pick(raw, namespace) };
    const base = "/apis/coordination.k8s.io/v1";
    this.#nearby = new Source(client, { ...common, path: `${base}/namespaces/${namespace}/leases`, onChange });
    this.#everywhere = new Source(client, {
      ...common,
      path: `${base}/leases`,
      fieldSelector: "metadata.namespace!=kube-node-lease",
      onChange: () => {
        // A Role grants one namespace only.
        if (this.#everywhere.isRefused && !this.#everywhere.isListed && !this.#nearby.isStarted) this.#nearby.start();
        onChange();
      },
    });
  }

  get source(): Source<SeenLease> {
    return this.#nearby.isListed && !this.#everywhere.isListed ? this.#nearby : this.#everywhere;
  }

  start(): void {
    this.#everywhere.start();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#everywhere.stop(), this.#nearby.stop()]);
  }

  members(group: string): (MemberRecord & Pick<SeenLease, "durationSeconds" | "stamp">)[] {
    return [...this.source.items.values()].flatMap(({ member, durationSeconds, stamp }) =>
      member?.group === group ? { ...member, durationSeconds, stamp } : [],
    );
  }

  vips(): Ip[] {
    return [...this.source.items.values()].flatMap(({ vips }) => vips);
  }

  /**
   * The node of the kube-vip that holds `namespace/name`. A killed one leaves its Lease for ever, and each new placer
   * finds that afresh, so a Service that `isServed` already is given up only to a Lease that is seen renewed.
   */
  kubeVipOn(key: string, isServed: boolean, now: number): string | undefined {
    return this.source.items.get(key)?.isBuoys ? undefined : this.#holderOf(key, isServed, now);
  }

  /** The Leases that some other program holds. */
  foreign(now: number): Set<string> {
    return new Set([...this.source.items.keys()].filter((key) => this.kubeVipOn(key, false, now)));
  }

  cloudProvider(now: number): string | undefined {
    return this.#holderOf(`kube-system/${CLOUD_PROVIDER_LEASE}`, false, now);
  }

  #holderOf(key: string, needsProof: boolean, now: number): string | undefined {
    const lease = this.source.items.get(key);
    if (!lease?.holder || now - lease.seenAt >= lease.durationSeconds * 1000) return undefined;
    const isUnproven = this.#found?.get(key) === lease.stamp;
    return isUnproven && (needsProof || Date.now() - Date.parse(lease.stamp) > ABANDONED_MS) ? undefined : lease.holder;
  }
}
