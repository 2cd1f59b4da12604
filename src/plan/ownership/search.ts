import type { Mac } from "../../base/address.ts";
import { NEVER } from "./clock.ts";
import type { Context } from "./context.ts";
import { FENCE_SLACK_MS } from "./fence.ts";
import type { Lead } from "./lead.ts";
import { byRank } from "./rank.ts";
import type { Time, Wait } from "./types.ts";
import { type Finding, Witness } from "./witness.ts";

/** How often the successor asks the kernel of a holder whose process is silent. */
const RECHECK_MS = 200;
/** How often to look again at anything else that stands in the way. */
const BLOCKED_MS = 1000;
/** A burst takes up to 8 ARP frames and its announcements 2, of the 15 a second that switches allow. */
const ARP_BEFORE_BURST = 5;
/** A holder that misses a few hellos is not worth a word. */
const QUIET_MS = 1000;

/** Why a node may take the address, and whether it takes the Lease first. */
export interface Grounds {
  readonly cause: string;
  readonly from: string;
  readonly blind: boolean;
  /** `tried`: the Lease comes first if the API answers promptly. */
  readonly lease: "needed" | "tried" | "not-needed";
  /** The last holder chose us, so there is no other claimant to wait for. */
  readonly handed?: boolean;
  /** The MAC of an address that a killed kube-vip left behind. */
  readonly leftover?: Mac;
}

/** A standby's search while it hears no holder: when to ask the link, and what each finding permits. */
export class Search {
  /** What the last finding put in our way. */
  obstacle: Wait | undefined;
  /** We were the last holder that we know of. */
  wasHolder: boolean;
  /** We have lost our gateway along with everyone else. */
  cutOff = false;
  /** The last finding was that nothing answers. */
  unanswered = false;
  readonly #context: Context;
  #witness: Witness | undefined;
  #cold = true;
  /** Since when the address has seemed free. The line of succession counts from here. */
  #freeSince: Time | undefined;
  #foundAt: Time = NEVER;
  #silentAt: Time = NEVER;
  #leaseTaken = false;
  #answerer: { readonly mac: Mac; readonly since: Time; announced: boolean } | undefined;
  #announcer: Mac | undefined;
  #otherCluster: { readonly node: string; readonly mac: Mac; readonly at: Time } | undefined;

  constructor(context: Context, wasHolder: boolean) {
    this.#context = context;
    this.wasHolder = wasHolder;
  }

  alive(lead: Lead): void {
    this.obstacle = undefined;
    this.wasHolder = false;
    this.unanswered = false;
    this.cutOff = false;
    this.#witness = undefined;
    this.#answerer = undefined;
    this.#announcer = undefined;
    this.#freeSince = lead.aliveAt + lead.suspectMs;
    this.#foundAt = NEVER;
  }

  /** The holder says that it has let go. A successor that it named goes before the line. */
  vacated(toAnother: boolean): void {
    const { clock, timing } = this.#context;
    this.obstacle = undefined;
    this.#freeSince = clock.now + (toAnother ? timing.staggerMs : 0);
    this.#foundAt = NEVER;
  }

  interrupt(): void {
    this.#witness = undefined;
  }

  otherCluster(node: string, mac: Mac): void {
    this.#otherCluster = { node, mac, at: this.#context.clock.now };
  }

  heard(mac: Mac, announced: boolean): void {
    if (announced) this.#announcer = mac;
    if (announced && this.#answerer?.mac === mac) this.#answerer.announced = true;
    if (!announced) this.#witness?.answered(mac);
  }

  run(lead: Lead | undefined, inherited: boolean): Grounds | undefined {
    const { clock, lease } = this.#context;
    const taken = lease?.taken === true && this.#leaseBars(lead);
    if (this.#leaseTaken && !taken) this.vacated(false);
    this.#leaseTaken = taken;
    if (!this.#witness && this.#isTime(lead, inherited)) this.#begin(lead, inherited);
    const finding = this.#witness?.run();
    if (!finding) return undefined;
    this.#witness = undefined;
    this.#foundAt = clock.now;
    this.unanswered = finding.kind !== "alive";
    this.cutOff = finding.kind === "isolated" && this.#context.contact.hasGateway;
    const grounds =
      finding.kind === "alive" ? this.#answered(finding.mac, lead) : this.#unanswered(finding, lead, inherited);
    // Books the next look.
    if (this.#isTime(lead, inherited)) clock.due(clock.now + 1);
    return grounds;
  }

  #isTime(lead: Lead | undefined, inherited: boolean): boolean {
    const context = this.#context;
    const { clock, contact } = context;
    const code = this.obstacle?.code;
    let at: Time;
    if (code === "isolated" && contact.at > this.#foundAt) at = clock.now;
    else if (code !== undefined && code !== "holder-silent" && code !== "stand-in" && this.#foundAt > NEVER)
      at = this.#foundAt + BLOCKED_MS;
    else if (this.#freeSince === undefined) at = this.#foundAt + RECHECK_MS * (1 + 2 * this.#place(lead));
    else at = this.#freeSince + (inherited ? 0 : this.#waitMs(lead));
    return clock.due(at) && context.arpAtMost(ARP_BEFORE_BURST);
  }

  #place(lead: Lead | undefined): number {
    const { roster, rank } = this.#context;
    return roster.standbys().filter((m) => m.hello.node !== lead?.claim.node && byRank(roster.rankOf(m), rank) < 0)
      .length;
  }

  #waitMs(lead: Lead | undefined): number {
    const context = this.#context;
    // Among members that cannot hear each other, only this wait puts the fit ones first.
    const unfitMs = context.leaseBound && !context.fit && !context.roster.hearsAnyone() ? BLOCKED_MS : 0;
    return this.#place(lead) * context.timing.staggerMs + context.penaltyMs + unfitMs;
  }

  #begin(lead: Lead | undefined, inherited: boolean): void {
    const context = this.#context;
    const { config, contact, lease } = context;
    const mac = this.#answerer?.mac ?? lead?.mac;
    const electorAnswers = this.#answerer !== undefined && lease?.active === true && this.obstacle?.code !== "foreign";
    this.#cold = mac !== lead?.mac ? !electorAnswers : lead === undefined;
    // With the address on our own link, the knock would reach ourselves.
    if (this.#cold && config.knocks && !inherited && context.knock !== "pending") {
      context.knock = "pending";
      context.emit({ kind: "knock" });
    }
    const ignores = (other: Mac): boolean =>
      config.arpProxies.includes(other) ||
      (other !== this.#announcer &&
        (context.bystanders.includes(other) || (lead !== undefined && contact.isGateway(other))));
    this.#witness = new Witness(context, { mac, node: lead?.claim.node, cold: this.#cold, ignores });
  }

  #answered(mac: Mac, lead: Lead | undefined): Grounds | undefined {
    const context = this.#context;
    const { clock, lease, roster } = context;
    if (this.#answerer?.mac !== mac) this.#answerer = { mac, since: clock.now, announced: this.#announcer === mac };
    this.#freeSince = undefined;
    const other = this.#otherCluster;
    const member = mac === lead?.mac ? lead.claim.node : roster.nameOf(mac);
    if (other?.mac === mac && clock.since(other.at) < 2 * BLOCKED_MS) {
      this.obstacle = { code: "other-cluster", node: other.node, mac };
    } else if (this.#leaseTaken) {
      this.obstacle = this.#leaseObstacle();
    } else if (lease?.outsider && !lease.record?.byBuoy && this.#silentAt < lease.changedAt && !roster.hasMac(mac)) {
      // The address has answered without a break since kube-vip last renewed, so it is what kube-vip left.
      this.obstacle = undefined;
      return { cause: "lease-expired", from: lease.holder, blind: false, lease: "needed", leftover: mac };
    } else if (lead && !this.#answerer.announced && this.#mayBeLead(lead, mac)) {
      const { node } = lead.claim;
      const obstacle: Wait = mac === lead.mac ? { code: "holder-silent", node } : { code: "stand-in", node, mac };
      this.obstacle = clock.since(lead.aliveAt) > QUIET_MS ? obstacle : undefined;
    } else if (member !== undefined) {
      // A member that has just restarted may still have the address that it held.
      const standsBy = roster.any((m) => m.mac === mac && !m.hello.tenure && clock.since(m.since) > 2 * BLOCKED_MS);
      this.obstacle = { code: standsBy ? "standby-answers" : "holder-silent", node: member };
    } else {
      this.obstacle = { code: "foreign", mac };
    }
    return undefined;
  }

  /**
   * A new MAC that answers right after the holder fell silent is the holder's bond failing over, or a proxy.
   * The fence tells which: once it has run out, the MAC is a proxy's, and is ignored from then on.
   */
  #mayBeLead(lead: Lead, mac: Mac): boolean {
    const context = this.#context;
    if (mac === lead.mac) return true;
    const fenceSeconds = lead.hello?.tenure?.fenceSeconds ?? context.config.fenceSeconds;
    const fencedUntil = lead.aliveAt + fenceSeconds * 1000 + FENCE_SLACK_MS;
    if (this.#answerer === undefined || this.#answerer.since > fencedUntil) return false;
    if (context.clock.now > fencedUntil) {
      context.bystanders = [mac, ...context.bystanders.slice(0, 3)];
      this.#answerer = undefined;
    }
    return true;
  }

  #unanswered(
    finding: Exclude<Finding, { kind: "alive" }>,
    lead: Lead | undefined,
    inherited: boolean,
  ): Grounds | undefined {
    const context = this.#context;
    const { clock, lease } = context;
    const isolated = finding.kind === "isolated" && !this.wasHolder;
    if (finding.kind === "silent") this.#silentAt = clock.now;
    this.obstacle = this.#obstacleTo(isolated, inherited);
    if (this.obstacle) return undefined;
    if (this.#freeSince === undefined) {
      this.#freeSince = clock.now;
      if (!inherited && this.#waitMs(lead) > 0) return undefined;
    }
    const blind = finding.kind === "isolated" || finding.blind;
    const from = lead?.claim.node ?? (lease?.mine ? "" : (lease?.holder ?? ""));
    const cause = inherited ? "inherited" : lead ? "silent" : from === "" ? "free" : "lease-expired";
    if (lease === undefined) return { cause, from, blind, lease: "not-needed" };
    if (context.leaseBound || isolated) {
      if (isolated || !lease.reachable) this.obstacle = { code: isolated ? "isolated" : "lease-needed" };
      return { cause, from, blind, lease: "needed" };
    }
    // Where members cannot hear each other, only the race for the Lease keeps a cold start to one holder.
    const race = (!lead || lease.outsider) && !lease.taken && (lease.reachable || lease.failedAt === NEVER);
    return { cause, from, blind, lease: race ? "tried" : "not-needed" };
  }

  #obstacleTo(isolated: boolean, inherited: boolean): Wait | undefined {
    const { lease, clock, knock } = this.#context;
    const other = this.#otherCluster;
    if (other && clock.since(other.at) < BLOCKED_MS) return { code: "other-cluster", node: other.node, mac: other.mac };
    if (this.#leaseTaken && !this.cutOff) return this.#leaseObstacle();
    if (isolated && (this.cutOff || !lease || lease.taken)) return { code: "isolated" };
    if (this.#cold && !inherited && knock !== "refused")
      return { code: knock === "accepted" ? "port-open" : "searching" };
    return this.#leaseTaken ? this.#leaseObstacle() : undefined;
  }

  /** Whether the Lease's holder has to be waited for. A member's is not: its hellos and its kernel speak for it. */
  #leaseBars(lead: Lead | undefined): boolean {
    const { lease, leaseBound } = this.#context;
    return leaseBound || (lease?.outsider === true && (lead === undefined || lease.active));
  }

  #leaseObstacle(): Wait {
    const { lease } = this.#context;
    return { code: lease?.deaf ? "holder-unheard" : "lease-held", node: lease?.holder ?? "" };
  }
}
