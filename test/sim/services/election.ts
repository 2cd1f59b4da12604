import type { Ip } from "../../../src/base/address.ts";
import { finish } from "../../../src/base/steps.ts";
import { Members } from "../../../src/plan/services/members.ts";
import { Placer } from "../../../src/plan/services/placer.ts";
import { later, type Placing, type Service } from "../../../src/plan/services/types.ts";
import type { PlacerLease } from "./api.ts";
import type { Daemon } from "./daemon.ts";

export const LEASE = { renewMs: 2000, durationMs: 9000, deadlineMs: 6000 };

interface Term {
  readonly placer: Placer;
  readonly members: Members;
  isListed: boolean;
  wakeAt: number;
}

/** A daemon's part in client-go's election, and the placer's driver while it leads. */
export class Election {
  /** The reason that the placer last gave for each Service. */
  readonly problems = new Map<string, string | undefined>();
  readonly #daemon: Daemon;
  #seen: { readonly lease: PlacerLease; readonly at: number } | undefined;
  #term: Term | undefined;
  #leadsUntil = 0;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  get leads(): boolean {
    if (this.#daemon.node.now >= this.#leadsUntil) this.#term = undefined;
    return this.#term !== undefined;
  }

  observe(lease: PlacerLease, isFirst: boolean): void {
    const daemon = this.#daemon;
    this.#seen = { lease, at: daemon.node.now };
    if (isFirst) return;
    if (lease.holder === "") this.tick();
    else daemon.post({ kind: "roll", living: lease.living, drains: lease.drains });
  }

  tick(): void {
    const daemon = this.#daemon;
    const { node, speaker } = daemon;
    const { api, engine } = node.world;
    const [seen, sentAt] = [this.#seen, node.now];
    if (!seen || (![node.name, ""].includes(seen.lease.holder) && sentAt - seen.at < LEASE.durationMs)) return;
    const term = this.leads ? this.#term : undefined;
    const living = term?.members.living((name) => speaker.sighting(name), sentAt) ?? [];
    const next = { holder: node.name, living, drains: speaker.context.drains.records };
    const store = (): boolean => {
      const isFree = api.state.placer === seen.lease || api.state.placer.holder === node.name;
      if (isFree) api.set("placer", next);
      return isFree;
    };
    daemon.request(store, (isStored) => {
      if (isStored === false) this.#term = undefined;
      if (!isStored) return;
      const isNew = !this.leads;
      this.#leadsUntil = sentAt + LEASE.deadlineMs;
      if (!isNew) return;
      engine.note(`${node.name} is the placer`);
      const members = new Members(node.name, LEASE.renewMs);
      const begun: Term = { placer: new Placer(node.now), members, isListed: false, wakeAt: 0 };
      this.#term = begun;
      daemon.list(() => {
        begun.isListed = true;
        this.replan();
      });
    });
  }

  release(): void {
    const { node } = this.#daemon;
    const { api } = node.world;
    const store = (): boolean => {
      if (api.state.placer.holder === node.name) api.set("placer", { ...api.state.placer, holder: "" });
      return true;
    };
    if (this.leads) api.request(node, store, () => {});
  }

  replan(): void {
    if (this.#term) this.#daemon.once("plan", () => this.#plan(), 2);
  }

  #plan(): void {
    const daemon = this.#daemon;
    const { node, speaker, view, snapshot } = daemon;
    const term = this.leads ? this.#term : undefined;
    if (!term?.isListed || !view) return;
    const { placer, members } = term;
    members.observe(view.leases, node.now);
    const announcing = {
      members,
      link: speaker,
      vips: new Set<Ip>(),
      isDrained: (name: string) => speaker.context.drains.has(name),
      kubeVipOn: (lease: string) => (node.world.ceded.has(lease) ? "old" : undefined),
    };
    const limits = { services: 10_000, addresses: 10_000, members: speaker.context.config.maxMembers };
    const input = { snapshot, announcing, forbidden: new Map(), reserved: new Set<Ip>(), picks: true, limits };
    for (const [service, { addresses, problem }] of finish(placer.plan(input, node.now))) {
      this.problems.set(service.key, problem?.id);
      this.#store(service, addresses ?? service.ingress, placer.placings);
    }
    if (placer.wakeAt === term.wakeAt || !Number.isFinite(placer.wakeAt)) return;
    term.wakeAt = placer.wakeAt;
    node.at(daemon, placer.wakeAt, () => this.replan());
  }

  #store(service: Service, ingress: readonly Ip[], decided: ReadonlyMap<Ip, Placing>): void {
    const placings = new Map<Ip, Placing>();
    for (const address of ingress) {
      const placing = later(service.placings.get(address), decided.get(address));
      if (placing) placings.set(address, placing);
    }
    const isSame =
      ingress.join() === service.ingress.join() &&
      ingress.every((address) => placings.get(address) === service.placings.get(address));
    if (!isSame) this.#daemon.write(service, { ...service, ingress, placings });
  }
}
