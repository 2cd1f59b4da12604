import type { Mac } from "../../base/address.ts";
import { MAX_BYSTANDERS } from "../../proto/hello.ts";
import { NEVER } from "./clock.ts";
import type { Context } from "./context.ts";
import type { Time } from "./types.ts";

/** Gaps within a burst of announcements; the first may be lost, or overtaken by a rival's last. */
const BURST_GAPS_MS = [100, 900];
const MIN_GAP_MS = 100;
const VERIFY = { probes: 2, gapMs: 100 };
/** The share of a switch's ARP allowance that a holder spends; its kernel's answers need the rest. */
const ARP_BUDGET = 6;
const DEFEND_EVERY_MS = 2000;
/** The first survey waits for the burst of a move to pass. */
const FIRST_SURVEY_MS = 1200;

interface Suspect {
  announced: boolean;
  probes: number;
  nextAt: Time;
}

/** A holder's work on the link: telling neighbours where the address is, and noticing who else has it. */
export class Guard {
  /** A MAC that announced the address and then answered for it. Reading it clears it. */
  #rival: Mac | undefined;
  readonly #context: Context;
  readonly #suspects = new Map<Mac, Suspect>();
  readonly #bystanders: Map<Mac, Time>;
  #announceAt: Time;
  #announcedAt: Time = NEVER;
  #announced = 0;
  #burstLeft: readonly number[] = BURST_GAPS_MS;
  #surveyAt: Time;
  #defendedAt: Time = NEVER;

  constructor(context: Context) {
    const { now } = context.clock;
    this.#context = context;
    this.#announceAt = now;
    this.#surveyAt = now + FIRST_SURVEY_MS;
    this.#bystanders = new Map(context.bystanders.map((mac) => [mac, now]));
  }

  takeRival(): Mac | undefined {
    const rival = this.#rival;
    this.#rival = undefined;
    return rival;
  }

  /** Starts a burst, which goes out even while periodic announcements are held back. */
  announce(delayMs = 0): void {
    this.#announceAt = Math.max(this.#context.clock.now + delayMs, this.#announcedAt + MIN_GAP_MS);
    this.#burstLeft = BURST_GAPS_MS;
  }

  heard(mac: Mac, announced: boolean): void {
    const { clock, roster, config, timing } = this.#context;
    if (roster.hasMac(mac) || config.arpProxies.includes(mac)) return;
    const suspect = this.#suspects.get(mac);
    if (suspect === undefined) {
      // The wait lets a cache's late answers pass, and lets a member's hello arrive after a split.
      const nextAt = clock.now + Math.max(VERIFY.gapMs, timing.suspectMs);
      if (this.#suspects.size < MAX_BYSTANDERS) this.#suspects.set(mac, { announced, probes: 0, nextAt });
    } else if (announced) {
      suspect.announced = true;
    } else if (suspect.probes > 0) {
      if (this.#bystanders.has(mac) || this.#bystanders.size < MAX_BYSTANDERS) this.#bystanders.set(mac, clock.now);
      if (suspect.announced) this.#rival = mac;
      this.#close(mac, suspect);
    }
  }

  /** `alone`: nobody is heard, so another may hold the address, and a returning link must not carry our word first. */
  run(alone: boolean): void {
    const context = this.#context;
    const { clock, config } = context;
    const due = this.#burstLeft.length > 0 ? clock.due(this.#announceAt) : !alone && clock.dueSoon(this.#announceAt);
    if (due) this.#announceNow();
    if (clock.dueSoon(this.#surveyAt) && context.arpAtMost(ARP_BUDGET)) {
      context.emit({ kind: "probe", to: undefined });
      this.#surveyAt = clock.now + config.announceEveryMs;
      for (const [mac, at] of this.#bystanders)
        if (clock.since(at) > 3.5 * config.announceEveryMs) this.#bystanders.delete(mac);
    }
    for (const [mac, suspect] of this.#suspects) this.#verify(mac, suspect);
    if (context.bystanders.length > 0 || this.#bystanders.size > 0) context.bystanders = [...this.#bystanders.keys()];
  }

  #announceNow(): void {
    const context = this.#context;
    const { clock } = context;
    // The first announcement of a tenure is the failover itself, and never waits.
    if (this.#announced > 0 && !context.arpAtMost(2 * ARP_BUDGET)) return;
    // Some devices heed only requests, others only replies.
    context.emit({ kind: "announce", form: this.#announced++ % 2 === 0 ? "request" : "reply" });
    const [gapMs = context.config.announceEveryMs, ...rest] = this.#burstLeft;
    this.#burstLeft = rest;
    this.#announcedAt = clock.now;
    this.#announceAt = clock.now + gapMs;
    clock.due(this.#announceAt);
  }

  #verify(mac: Mac, suspect: Suspect): void {
    const context = this.#context;
    if (!context.clock.due(suspect.nextAt)) return;
    if (suspect.probes === VERIFY.probes || context.roster.hasMac(mac)) {
      this.#close(mac, suspect);
    } else if (context.arpAtMost(ARP_BUDGET)) {
      context.emit({ kind: "probe", to: mac });
      suspect.probes++;
      suspect.nextAt = context.clock.now + VERIFY.gapMs;
      context.clock.due(suspect.nextAt);
    }
  }

  /** True or not, an announcement has turned neighbours away from us. */
  #close(mac: Mac, suspect: Suspect): void {
    const { clock } = this.#context;
    this.#suspects.delete(mac);
    if (!suspect.announced) return;
    this.#announceAt = Math.min(this.#announceAt, Math.max(clock.now, this.#defendedAt + DEFEND_EVERY_MS));
    this.#defendedAt = Math.max(this.#defendedAt, this.#announceAt);
    clock.due(this.#announceAt);
  }
}
