import type { Mac } from "../../base/address.ts";
import type { Hello } from "../../proto/hello.ts";
import type { Clock } from "./clock.ts";
import type { Drains } from "./drains.ts";
import { byRank, type Rank } from "./rank.ts";
import { MEMBER_TIMEOUT_MS } from "./timing.ts";
import type { Time } from "./types.ts";

export const MAX_MEMBERS = 128;

export interface Member {
  readonly hello: Hello;
  readonly mac: Mac;
  readonly heardAt: Time;
  /** The start of its unbroken presence. */
  readonly since: Time;
}

/** The other members, each by its last hello. */
export class Roster {
  readonly #clock: Clock;
  readonly #drains: Drains;
  readonly #members = new Map<string, Member>();

  constructor(clock: Clock, drains: Drains) {
    this.#clock = clock;
    this.#drains = drains;
  }

  /** Returns undefined for a repeated or overtaken frame, and for a newcomer past the limit. */
  admit(hello: Hello, mac: Mac): Member | undefined {
    const { now } = this.#clock;
    const before = this.#members.get(hello.node);
    const continues = before !== undefined && before.hello.boot === hello.boot && this.isLive(before);
    if (continues && hello.sequence <= before.hello.sequence) return undefined;
    if (!before && !this.#makeRoom()) return undefined;
    const member = { hello, mac, heardAt: now, since: continues ? before.since : now };
    this.#members.set(hello.node, member);
    return member;
  }

  /** Also finds members that have long been silent. */
  get(node: string): Member | undefined {
    return this.#members.get(node);
  }

  isLive(member: Member): boolean {
    return this.#clock.since(member.heardAt) < MEMBER_TIMEOUT_MS;
  }

  live(): Member[] {
    return [...this.#members.values()].filter((member) => this.isLive(member));
  }

  /** Whether some live member passes the test. */
  any(test: (member: Member) => boolean): boolean {
    for (const member of this.#members.values()) if (this.isLive(member) && test(member)) return true;
    return false;
  }

  hearsAnyone(): boolean {
    return this.any(() => true);
  }

  hasMac(mac: Mac): boolean {
    return this.any((member) => member.mac === mac);
  }

  /** Also finds members that have long been silent. */
  nameOf(mac: Mac): string | undefined {
    return [...this.#members.values()].find((member) => member.mac === mac)?.hello.node;
  }

  /** The members that could take the address, best first. */
  standbys(): Member[] {
    return this.live()
      .filter(({ hello }) => hello.stance === "standby")
      .sort((a, b) => byRank(this.rankOf(a), this.rankOf(b)));
  }

  rankOf({ hello: { node, well, preference } }: Member): Rank {
    return { node, well: well !== undefined, drained: this.#drains.has(node), preference };
  }

  #makeRoom(): boolean {
    if (this.#members.size < MAX_MEMBERS) return true;
    for (const [node, member] of this.#members) if (!this.isLive(member)) return this.#members.delete(node);
    return false;
  }
}
