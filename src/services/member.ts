import type { Ip } from "../base/address.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { Drains } from "../plan/ownership/drains.ts";
import { cardLinks } from "../plan/services/links.ts";
import type { Hearing } from "../plan/services/placement.ts";
import type { Event } from "../plan/services/speaker/types.ts";
import type { Card } from "../proto/beacon.ts";
import type { Drain } from "../proto/hello.ts";
import type { Announcer } from "./announcer.ts";

/** This node among those that announce the Services, as its Leases and the placer see it. */
export interface Member {
  readonly card: Card;
  readonly drains: Pick<Drains, "records" | "has">;
  readonly hearing: Hearing;
  /** The node's own addresses, and its gateways. */
  readonly host: { readonly own: readonly Ip[]; readonly gateways: readonly Ip[] };
  learnDrains(drains: readonly Drain[]): void;
  /** Resolves once its addresses are handed over or dropped. */
  leave(): Promise<void>;
  send(event: Extract<Event, { kind: "renewed" | "roll" | "drain" }>): void;
}

export function linkMember(announcer: Announcer): Member {
  const { speaker, host } = announcer;
  return {
    get card() {
      return speaker.context.card;
    },
    drains: speaker.context.drains,
    hearing: speaker,
    host,
    learnDrains: (drains) => announcer.learnDrains(drains),
    leave: () => announcer.leave(),
    send: (event) => announcer.send(event),
  };
}

const DEAF: Hearing = { sighting: () => undefined, holderOf: () => undefined, highestClaim: () => 0 };

/** A member that announces only by route. It hears no other, and needs no link. */
export class RoutedMember implements Member {
  readonly drains = new Drains();
  readonly hearing = DEAF;
  card: Card;
  host: Member["host"] = { own: [], gateways: [] };
  readonly #netlink: Rtnetlink;
  readonly #link: string | undefined;

  /** `link` goes first on its card. */
  constructor(card: Pick<Card, "node" | "preference" | "vips">, netlink: Rtnetlink, link: string | undefined) {
    this.card = { ...card, stage: "ready", cutOff: false, fresh: true, fixedLink: false, links: [] };
    this.#netlink = netlink;
    this.#link = link;
    this.readHost();
  }

  readHost(): void {
    const netlink = this.#netlink;
    const network = { links: netlink.links(), addresses: netlink.addresses(), routes: netlink.defaultRoutes() };
    const links = cardLinks(network, this.card.vips, this.#link);
    this.card = { ...this.card, links };
    this.host = {
      own: links.flatMap(({ addresses }) => addresses.map(({ ip }) => ip)),
      gateways: network.routes.flatMap(({ gateway }) => gateway ?? []),
    };
  }

  async leave(): Promise<void> {
    this.card = { ...this.card, stage: "leaving" };
  }

  learnDrains(drains: readonly Drain[]): void {
    this.drains.merge(drains);
  }

  send(event: Parameters<Member["send"]>[0]): void {
    if (event.kind === "drain") this.drains.order(event.drain);
    else if (event.kind === "roll") this.drains.merge(event.drains);
  }
}
