// One sync group's driver: its state, its ports and one timer.
import { type Alarm, openAlarm } from "../../linux/alarm.ts";
import type { Tracker } from "../../plan/vrrp/config.ts";
import { carryOver, initial, step, wakeAt } from "../../plan/vrrp/machine.ts";
import type { Trouble } from "../../plan/vrrp/site.ts";
import { type Tracked, track } from "../../plan/vrrp/tracking.ts";
import type { Event, Member, State, Step } from "../../plan/vrrp/types.ts";
import { isLasting } from "../../plan/vrrp/witness.ts";
import type { VrrpHost } from "./host.ts";
import type { InstanceView, Verdicts } from "./messages.ts";
import { secondAnswer } from "./neighbours.ts";
import type { Port } from "./port.ts";

export interface TeamTools {
  readonly host: VrrpHost;
  verdicts(): Verdicts;
  /** The main thread has stopped, and with it the scripts. */
  isAbandoned(): boolean;
  onChange(): void;
}

const ABANDONED: Trouble = {
  id: "stalled",
  message: "buoy's main thread does not answer, so no check is being made",
  fix: "Restart buoy.",
};

function faultOf({ kind, name, reverse }: Tracker): Trouble {
  const what =
    kind === "script" ? `the script ${name} ${reverse ? "passes" : "fails"}` : `${name} is ${reverse ? "up" : "down"}`;
  return { id: `${kind}-fault`, message: `${what}, and is tracked with no weight`, fix: `Look at ${name}.` };
}

function isSameToOthers(a: State, b: State): boolean {
  const isSame = (one: Member, other: Member | undefined): boolean =>
    one.master?.source === other?.master?.source &&
    one.master?.priority === other?.master?.priority &&
    one.intruder === other?.intruder &&
    isLasting(one.witness) === (other !== undefined && isLasting(other.witness));
  return a.role === b.role && a.members.every((member, at) => isSame(member, b.members[at]));
}

export class Team {
  readonly ports: readonly Port[];
  state: State = initial([]);
  readonly #tools: TeamTools;
  readonly #alarm: Alarm;
  #tracked: readonly Tracked[] = [];
  #faults: readonly (Trouble | undefined)[] = [];
  #isOver = false;

  constructor(ports: readonly Port[], tools: TeamTools) {
    this.ports = ports;
    this.#tools = tools;
    this.#alarm = openAlarm(() => this.#wake(), tools.host.onError);
  }

  /** Takes over from the teams that its ports were in. */
  start(earlier: readonly Team[]): void {
    const parts = this.ports.map((port, at) => {
      port.onEvent = (event) => this.#send({ ...event, at });
      const team = earlier.find(({ ports }) => ports.includes(port));
      const member = team?.state.members[team.ports.indexOf(port)];
      return { instance: port.instance, was: team && member && { state: team.state, member } };
    });
    for (const port of this.ports) port.review();
    this.#apply(carryOver(parts, this.#standing(), performance.now()));
  }

  /** After a change to the host. */
  review(): void {
    for (const port of this.ports) port.review();
    this.restand();
    for (const [at, port] of this.ports.entries()) if (!port.isIntact) this.#send({ kind: "stripped", at });
  }

  restand(): void {
    this.#send(this.#standing());
    this.#tools.onChange();
  }

  /** Gives the addresses up. */
  stop(): void {
    this.#send({ kind: "stop" });
    this.dissolve();
  }

  dissolve(): void {
    this.#isOver = true;
    this.#alarm.close();
  }

  views(): InstanceView[] {
    const { role, loss, members } = this.state;
    const culprit = this.#faults.findIndex(Boolean);
    return members.map(({ instance, footing, master, witness, intruder }, at) => {
      const [own, other] = [this.#faults[at], this.#faults[culprit]];
      const warnings = this.ports[at]?.warnings ?? [];
      if (intruder && !warnings.some(({ id }) => id === "second-answer")) warnings.push(secondAnswer(intruder));
      return {
        name: instance.name,
        role,
        loss,
        priority: footing.priority,
        source: footing.source,
        mac: this.ports[at]?.site?.link.mac,
        master,
        blocker: role === "claiming" && isLasting(witness) ? witness.holder : undefined,
        fault:
          own ??
          (other && {
            ...other,
            message: `in ${members[culprit]?.instance.name}, of the same sync group, ${other.message}`,
          }),
        failing: this.#tracked[at]?.failing ?? [],
        warnings,
      };
    });
  }

  #standing(): Event & { readonly kind: "standing" } {
    const { host, verdicts, isAbandoned } = this.#tools;
    const { scripts, isReluctant, isEarly } = verdicts();
    const passes = ({ kind, name }: Tracker): boolean | undefined =>
      kind === "script" ? scripts.get(name) : host.links.some((link) => link.name === name && link.up && link.carrier);
    this.#tracked = this.ports.map(({ instance }) => track(instance, passes));
    this.#faults = this.#tracked.map(
      ({ fault }, at) =>
        this.ports[at]?.trouble ?? (fault && faultOf(fault)) ?? (isAbandoned() ? ABANDONED : undefined),
    );
    const isPending = isEarly || this.#tracked.some((each) => each.isPending);
    return {
      kind: "standing",
      fitness: this.#faults.some(Boolean) ? "fault" : isPending ? "pending" : isReluctant ? "reluctant" : "fit",
      footings: this.ports.map(({ site, mac }, at) => ({
        priority: this.#tracked[at]?.priority ?? 1,
        source: site?.source,
        mac,
      })),
    };
  }

  /** What arrived while we did not run comes before the timers. */
  #wake(): void {
    for (const port of this.ports) port.drain();
    this.#send({ kind: "tick" });
  }

  #send(event: Event): void {
    if (!this.#isOver) this.#apply(step(this.state, event, performance.now()));
  }

  #apply({ state, effects }: Step): void {
    const before = this.state;
    this.state = state;
    for (const [at, action] of effects) this.ports[at]?.act(action);
    const at = wakeAt(state);
    if (Number.isFinite(at)) this.#alarm.set(at - performance.now());
    if (state.role !== "master") for (const port of this.ports) port.tidy();
    if (state.role !== "fault" && state.role !== "idle" && this.ports.some(({ trouble }) => trouble)) this.restand();
    else if (!isSameToOthers(before, state)) this.#tools.onChange();
  }
}
