import { createHash } from "node:crypto";
import { OperatorError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { readNotes, withNotes } from "../elect/annotations.ts";
import type { KubeClient } from "../kube/client.ts";
import { LeaseApi, type LeaseObject } from "../kube/lease.ts";
import type { Reach } from "../plan/services/routed/types.ts";
import type { Problem } from "../plan/services/types.ts";
import type { Drain } from "../proto/hello.ts";
import { LeaseKeeper, type LeaseTimers } from "./lease-keeper.ts";
import {
  isBuoys,
  memberAnnotation,
  placerAnnotation,
  readSummary,
  type Summary,
  worthTelling,
} from "./lease-records.ts";
import type { Member } from "./member.ts";

export interface LeasesOptions {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly name: string;
  readonly node: string;
  readonly timers: LeaseTimers;
  /** Undefined in the allocate role. */
  readonly member: Member | undefined;
  readonly log: Log;
  reach(): Reach | undefined;
  /** What to say on the placer's Lease. */
  summary(): Summary;
  /** Who has the placer's Lease, or what the placer says, may have changed. */
  onChange(): void;
}

export function digest(text: string, length: number): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}

/** A node's name need not be fit for an object's. */
function memberLeaseName(group: string, node: string): string {
  const plain = node
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 63)
    .replace(/^-|-$/g, "");
  return ["buoy", plain, digest(`${group} ${node}`, 8)].filter(Boolean).join("-");
}

/** This node's two Leases: the placer's, for which it stands, and its own, which tells the placer that it lives. */
export class Leases {
  /** `namespace/name` of the placer's Lease. */
  readonly key: string;
  /** What the placer last said. */
  heard: Summary | undefined;
  /** The node of the kube-vip that last held the placer's Lease, unless a buoy has since. Null until that is known. */
  kubeVip: string | undefined | null = null;
  readonly #options: LeasesOptions;
  readonly #api: LeaseApi;
  readonly #placer: LeaseKeeper;
  readonly #own: LeaseKeeper | undefined;
  #said = { own: "", placer: "", term: undefined as number | undefined };

  constructor(options: LeasesOptions) {
    const { client, namespace, node, timers, member } = options;
    const key = `${namespace}/${options.name}`;
    const ownName = memberLeaseName(key, node);
    this.key = key;
    this.#options = options;
    this.#api = new LeaseApi(client, namespace, options.name);
    this.#placer = new LeaseKeeper({
      api: this.#api,
      name: key,
      node,
      timers,
      annotate: (annotations, renewTime) => {
        member?.learnDrains(readNotes({ annotations }).drains);
        const notes = { unheard: undefined, move: undefined, drains: this.#drains() };
        return { ...withNotes(annotations, notes), ...placerAnnotation(renewTime, options.summary()) };
      },
      onLease: (lease) => this.#placerLeaseChanged(lease),
      onRenewed: () => this.review(),
    });
    this.#own =
      member &&
      new LeaseKeeper({
        api: new LeaseApi(client, namespace, ownName),
        name: `${namespace}/${ownName}`,
        node,
        timers,
        annotate: (annotations) => ({
          ...annotations,
          ...memberAnnotation({
            group: key,
            card: member.card,
            drains: this.#drains(),
            reach: worthTelling(options.reach()),
          }),
        }),
        onRenewed: (sentAt) => member.send({ kind: "renewed", sentAt }),
      });
  }

  /** The number of this node's spell as the placer, while it is the placer. */
  get term(): number | undefined {
    return this.#placer.isOurs ? this.#placer.term : undefined;
  }

  get placer(): string | undefined {
    return (!this.kubeVip && this.#placer.lease?.holder) || undefined;
  }

  get problem(): Problem | undefined {
    return this.#placer.problem ?? this.#own?.problem;
  }

  /** Throws if what this node has to say cannot reach `node` through the API. */
  requireWayTo(node: string): void {
    const problem = node === this.#options.node ? undefined : this.#own?.problem;
    if (problem)
      throw new OperatorError(`${node} cannot be told yet: ${problem.message}`, {
        fix: `Run the command on ${node}. Otherwise it gets the order once the API is back.`,
      });
  }

  async run(signal: AbortSignal): Promise<void> {
    // The cloud provider's rights do not include watching Leases.
    const watching = this.#options.member && this.#api.follow((lease) => this.#placer.observe(lease), signal);
    await Promise.all([watching, this.#placer.run(signal), this.#own?.run(signal)]);
  }

  /** Call it once `run` has ended. */
  async release(heir: string | undefined, timeoutMs: number): Promise<void> {
    await Promise.all([this.#placer.release(heir, timeoutMs), this.#own?.release(undefined, timeoutMs)]);
  }

  /** Renews at once whichever Lease has something new to say, and notices a spell that has lapsed. */
  review(): void {
    const { member, summary, reach, onChange } = this.#options;
    const { term } = this;
    const own = JSON.stringify([member?.card, this.#drains(), reach()]);
    const placer = term === undefined ? "" : JSON.stringify([summary(), this.#drains()]);
    if (own !== this.#said.own) this.#own?.hurry();
    if (placer && placer !== this.#said.placer) this.#placer.hurry();
    if (term !== this.#said.term) onChange();
    this.#said = { own, placer, term };
  }

  #drains(): readonly Drain[] {
    return this.#options.member?.drains.records ?? [];
  }

  #placerLeaseChanged(lease: LeaseObject | undefined): void {
    const { member, log, onChange } = this.#options;
    const before = this.kubeVip;
    if (lease && isBuoys(lease)) {
      const gist = (): string =>
        JSON.stringify([this.heard?.vips, this.#drains(), this.heard?.scope.way === "mesh" && this.heard.living]);
      const known = gist();
      this.kubeVip = undefined;
      this.heard = readSummary(lease);
      const { living = [], reaches = {} } = this.heard ?? {};
      const onLink = living.filter(({ node }) => (reaches[node]?.way ?? "link") === "link");
      member?.send({ kind: "roll", living: onLink, drains: readNotes(lease).drains });
      if (known !== gist()) onChange();
    } else if (lease?.holder) {
      // A Lease that kube-vip has released may go to another kube-vip, so only a buoy's taking it ends the wait.
      this.kubeVip = lease.holder;
      if (!before)
        log("info", `${lease.holder} holds the Lease ${this.key} and is no buoy, so the Services are left to it`);
    }
    if (before !== this.kubeVip || this.term !== this.#said.term) onChange();
  }
}
