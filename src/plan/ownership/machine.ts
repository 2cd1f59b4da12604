import type { Mac } from "../../base/address.ts";
import type { Hello } from "../../proto/hello.ts";
import { NEVER } from "./clock.ts";
import { Context } from "./context.ts";
import { Holder } from "./holder.ts";
import { runLease } from "./notes.ts";
import { type Report, reportOf } from "./report.ts";
import { Standby } from "./standby.ts";
import { STANDBY_HELLO_MS } from "./timing.ts";
import type { Effect, Event, LinkFacts, Loss, OwnershipConfig, Time } from "./types.ts";
import { Voice } from "./voice.ts";

const CHECK_MS = { holder: 750, standby: 1500, urgent: 100 };
/** How long checks stay urgent once the holder is unwell; past it, everyone is probably unwell. */
const URGENT_MS = 15_000;
/** How long a stopping node waits for its successor's claim, and for the API to take the Lease back. */
const STOP_MS = { successor: 300, lease: 1500 };

/**
 * Decides whether this node holds the address; docs/ownership.md has the state table.
 * Events and the time go in and effects come out. It does no I/O, reads no clock and draws no
 * random number, so the same events always give the same effects.
 */
export class Ownership {
  readonly #context: Context;
  readonly #voice: Voice;
  #role: Standby | Holder;
  #said = "";
  #stoppedAt: Time | undefined;
  #holderWellAt: Time = NEVER;
  #twin: { readonly mac: Mac; readonly at: Time } | undefined;

  constructor(config: OwnershipConfig, link: LinkFacts, now: Time) {
    this.#context = new Context(config, link, now);
    this.#voice = new Voice(this.#context);
    this.#role = new Standby(this.#context, { inherited: config.inherited, hasHeld: false, wasHolder: false });
  }

  /** The driver owes a `tick` at this time, unless another event comes first. */
  get wakeAt(): Time {
    return this.#context.clock.wakeAt;
  }

  get holding(): boolean {
    return this.#role instanceof Holder && this.#role.holding;
  }

  /** After `stop`: the address is handed over and the Lease released, or that has been tried for long enough. */
  get finished(): boolean {
    const { clock, lease } = this.#context;
    if (this.#stoppedAt === undefined) return false;
    if (this.#voice.handingTo !== undefined && !clock.due(this.#stoppedAt + STOP_MS.successor)) return false;
    return !lease?.mine || lease.failedAt > this.#stoppedAt || clock.due(this.#stoppedAt + STOP_MS.lease);
  }

  isMember(mac: Mac): boolean {
    return this.#context.roster.hasMac(mac);
  }

  report(): Report {
    const twin = this.#twin && this.#context.clock.since(this.#twin.at) < 5000 ? this.#twin.mac : undefined;
    return reportOf(this.#context, this.#role, twin);
  }

  /** Events that piled up during a pause come in one step, so that nothing is done on half of the news. */
  step(events: readonly Event[], now: Time): Effect[] {
    const context = this.#context;
    const { clock } = context;
    const paused = now - clock.wakeAt > context.timing.pauseMs;
    clock.now = now;
    clock.wakeAt = now + STANDBY_HELLO_MS;
    context.effects = [];
    if (paused) this.#role.interrupted("paused");
    for (const event of events) this.#take(event);
    const left = this.#settle();
    if (context.stopping && this.#role instanceof Standby) this.#stoppedAt ??= now;
    if (context.link.state !== "no-carrier") {
      this.#voice.run(this.#role);
      context.contact.run();
    }
    if (!context.stopping) context.health.run(this.#checkEveryMs());
    runLease(context, this.#role, this.#voice.handingTo);
    this.#sayIfChanged(left);
    if (this.finished) clock.wakeAt = Number.POSITIVE_INFINITY;
    return context.effects;
  }

  #take(event: Event): void {
    const context = this.#context;
    const role = this.#role;
    switch (event.kind) {
      case "tick":
        break;
      case "hello":
        this.#hear(event.hello, event.mac);
        break;
      case "answer":
      case "announcement":
        if (event.mac === context.link.mac) break;
        if (context.config.vips.includes(event.address)) role.heardNeighbour(event.mac, event.kind === "announcement");
        else if (event.kind === "answer") context.contact.heardAnswer(event.address, event.mac);
        break;
      case "introduce":
        context.rollCall();
        break;
      case "link":
        this.#relink(event.link);
        break;
      case "stripped":
        role.stripped();
        break;
      case "checked":
        this.#checked(event);
        break;
      case "knocked":
        context.knock = event.accepted ? "accepted" : "refused";
        break;
      case "lease":
        this.#leaseAnswered(event);
        break;
      case "lease-changed":
        context.lease?.lookAgain();
        break;
      case "cluster":
        context.cluster = event.cluster;
        break;
      case "move":
        if (role instanceof Holder) role.move({ claim: role.claim.number, to: event.to });
        else if (role.lead) this.#voice.askToMove({ claim: role.lead.claim.number, to: event.to });
        break;
      case "drain":
        context.drains.order(event.drain);
        context.sayHello();
        break;
      case "stop":
        context.stopping = true;
        context.sayHello();
        break;
    }
  }

  #hear(hello: Hello, mac: Mac): void {
    const context = this.#context;
    const { clock, config, lease, roster } = context;
    const role = this.#role;
    if (!hello.vips.some((vip) => config.vips.includes(vip))) return;
    const ours = hello.cluster === undefined || context.cluster === undefined || hello.cluster === context.cluster;
    if (hello.node === config.node) {
      // Our own frames can come back: through a hairpin port, or late, from before a restart.
      if (hello.boot === config.boot || mac === context.link.mac) return;
      if (ours) this.#twin = { mac, at: clock.now };
    }
    if (!ours || hello.node === config.node) {
      role.heardStranger(hello, mac);
      return;
    }
    const before = roster.get(hello.node);
    const member = roster.admit(hello, mac);
    if (!member) return;
    context.contact.heardMember(member);
    context.drains.merge(hello.drains);
    if (hello.rollCall) context.sayHello();
    if (lease?.holder === hello.node || lease?.holder === hello.follows?.node)
      lease?.countFrom(clock.now + context.timing.suspectMs);
    if (hello.tenure) this.#voice.handedOver();
    role.heard(member, before);
    context.highestClaim = Math.max(context.highestClaim, hello.highestClaim);
  }

  #relink(link: LinkFacts): void {
    const context = this.#context;
    const before = context.link;
    context.link = link;
    context.contact.setGateway(link.gateway);
    if (link.state !== before.state || link.mac !== before.mac) this.#role.interrupted("link");
  }

  #checked({ verdict }: Extract<Event, { kind: "checked" }>): void {
    const context = this.#context;
    const { well } = context.health;
    context.health.checked(verdict);
    if (well !== context.health.well || (context.health.well && this.#holderUnwell())) context.sayHello();
  }

  #leaseAnswered({ request, result }: Extract<Event, { kind: "lease" }>): void {
    const { drains, lease } = this.#context;
    lease?.answered(request, result);
    const notes = lease?.record?.notes;
    if (!notes) return;
    drains.merge(notes.drains);
    if (notes.move && this.#role instanceof Holder) this.#role.move(notes.move);
  }

  /** Runs the role, and the next one if it ends. Returns why we stopped holding, if we did. */
  #settle(): Loss | undefined {
    const context = this.#context;
    if (this.#role instanceof Standby) {
      const grounds = this.#role.run();
      if (!grounds) return undefined;
      this.#role = new Holder(context, grounds);
      context.sayHello();
    }
    const holder = this.#role;
    const loss = holder.run();
    if (!loss) return undefined;
    // Connections survive a short gap, so they are spared while the address may come back here.
    const mayReturn = loss.code === "fence-expired" || loss.code === "lease-unrenewed" || loss.code === "link-lost";
    context.emit({ kind: "withdraw", reset: !mayReturn });
    if (loss.code === "lease-taken" || loss.code === "unheard") context.overruled();
    if (holder.holding) this.#voice.released(loss);
    this.#role = new Standby(context, {
      inherited: false,
      hasHeld: holder.holding,
      wasHolder: holder.holding && !("node" in loss),
    });
    const winner = "node" in loss ? context.roster.get(loss.node) : undefined;
    if (winner?.heardAt === context.clock.now) this.#role.heard(winner);
    this.#role.run();
    context.sayHello();
    return holder.holding ? loss : undefined;
  }

  #holderUnwell(): boolean {
    const role = this.#role;
    if (role instanceof Holder) return !this.#context.health.well;
    return role.following && role.lead?.hello !== undefined && role.lead.hello.well === undefined;
  }

  #checkEveryMs(): number {
    const { clock } = this.#context;
    if (!this.#holderUnwell()) this.#holderWellAt = clock.now;
    else if (clock.since(this.#holderWellAt) < URGENT_MS) return CHECK_MS.urgent;
    return this.#role instanceof Holder ? CHECK_MS.holder : CHECK_MS.standby;
  }

  #sayIfChanged(left: Loss | undefined): void {
    const role = this.#role;
    const state =
      role instanceof Holder
        ? String(role.holding)
        : `${Object.values(role.wait)} ${role.lead?.holding} ${role.lead?.hello === undefined}`;
    if (state !== this.#said || left) this.#context.emit({ kind: "changed", left });
    this.#said = state;
  }
}
