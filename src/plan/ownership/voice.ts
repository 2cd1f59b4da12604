import type { Hello, Stance } from "../../proto/hello.ts";
import { NEVER } from "./clock.ts";
import type { Context } from "./context.ts";
import { Holder } from "./holder.ts";
import type { Standby } from "./standby.ts";
import { STANDBY_HELLO_MS } from "./timing.ts";
import type { Loss, Time } from "./types.ts";

/** Bounds the answers to a flood of roll calls. A change of stance never waits. */
const MIN_GAP_MS = 1;
/** How long a release or a request to move is repeated, in case a frame is lost. */
const REPEAT_MS = 1000;

/** Composes this node's hellos, and says when one is due. */
export class Voice {
  /** The successor that we have let go for, until we hear one. */
  handingTo: string | undefined;
  readonly #context: Context;
  #sequence = 0;
  #saidAt: Time = NEVER;
  #stance: Stance | undefined;
  #released: { readonly cause: string; readonly at: Time } | undefined;
  #move: { readonly value: Hello["move"]; readonly at: Time } | undefined;

  constructor(context: Context) {
    this.#context = context;
  }

  released(loss: Loss): void {
    this.#released = { cause: loss.code, at: this.#context.clock.now };
    this.handingTo = "to" in loss && loss.to !== "" ? loss.to : undefined;
  }

  handedOver(): void {
    this.handingTo = undefined;
  }

  askToMove(move: Hello["move"]): void {
    this.#move = { value: move, at: this.#context.clock.now };
    this.#context.sayHello();
  }

  run(role: Standby | Holder): void {
    const context = this.#context;
    const { clock, config, timing } = context;
    const holder = role instanceof Holder ? role : undefined;
    if (this.#released && (holder || clock.since(this.#released.at) > REPEAT_MS)) this.#released = undefined;
    if (this.#move && (holder || clock.since(this.#move.at) > REPEAT_MS)) this.#move = undefined;
    if (!this.#released) this.handingTo = undefined;
    const { stance } = role;
    const everyMs = this.handingTo ? timing.probeMs : holder || this.#move ? timing.helloMs : STANDBY_HELLO_MS;
    const gapMs = stance !== this.#stance ? 0 : context.owed !== "nothing" ? MIN_GAP_MS : everyMs;
    const routine = gapMs === STANDBY_HELLO_MS && !holder;
    if (!(routine ? clock.dueSoon(this.#saidAt + gapMs - 10) : clock.due(this.#saidAt + gapMs))) return;
    const hello: Hello = {
      node: config.node,
      cluster: context.cluster,
      boot: config.boot,
      sequence: ++this.#sequence,
      intervalMs: holder ? timing.helloMs : STANDBY_HELLO_MS,
      preference: config.preference,
      address: context.link.address,
      rollCall: context.owed === "roll-call",
      vips: config.vips,
      stance,
      highestClaim: context.highestClaim,
      well: context.health.forHello(),
      tenure: holder?.tenure,
      follows: role instanceof Holder ? undefined : role.follows,
      released: this.#released && { to: this.handingTo ?? "", cause: this.#released.cause },
      move: this.#move?.value,
      bystanders: holder ? context.bystanders : [],
      drains: context.drains.records,
    };
    context.emit({ kind: "hello", hello });
    context.owed = "nothing";
    this.#saidAt = clock.now;
    this.#stance = stance;
    clock.due(clock.now + everyMs);
  }
}
