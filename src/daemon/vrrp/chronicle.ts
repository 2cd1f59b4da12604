// Follows what the VRRP thread reports: it keeps the status, writes the log and starts the notify scripts.
import type { Log } from "../../base/log.ts";
import type { AddressStatus } from "../../elect/status.ts";
import type { InstanceView } from "../../elect/vrrp/messages.ts";
import { holderOf, LOSSES, type Local, statusOf } from "../../elect/vrrp/status.ts";
import { addressesOf } from "../../plan/vrrp/config.ts";
import type { Role } from "../../plan/vrrp/types.ts";
import { Narrator } from "../narrator.ts";
import type { Loaded } from "./load.ts";
import { Notifier } from "./scripts.ts";

type Told = "master" | "backup" | "fault";

/** A script hears of MASTER only once the addresses are there. */
const TOLD: Readonly<Record<Role, Told | undefined>> = {
  idle: undefined,
  fault: "fault",
  backup: "backup",
  claiming: "backup",
  master: "master",
};

interface Entry {
  readonly narrator: Narrator;
  view: InstanceView;
  holder: string | null;
  since: string | null;
}

function unstarted(name: string, priority: number): InstanceView {
  const unknown = {
    loss: undefined,
    source: undefined,
    mac: undefined,
    master: undefined,
    blocker: undefined,
    fault: undefined,
  };
  return { ...unknown, name, role: "idle", priority, failing: [], warnings: [] };
}

export class Chronicle {
  readonly counts = { acquired: 0, lost: new Map<string, number>() };
  readonly #log: Log;
  readonly #local: () => Local;
  readonly #notifier: Notifier;
  readonly #told = new Map<
    string,
    { readonly kind: "INSTANCE" | "GROUP"; readonly name: string; readonly state: Told; readonly priority: number }
  >();
  #entries = new Map<string, Entry>();
  #loaded: Loaded;

  constructor(loaded: Loaded, local: () => Local, log: Log) {
    this.#loaded = loaded;
    this.#local = local;
    this.#log = log;
    this.#notifier = new Notifier(log);
  }

  status(): AddressStatus[] {
    const local = this.#local();
    return this.#loaded.groups.flatMap((group) =>
      group.instances.flatMap((instance) => {
        const { view = unstarted(instance.name, instance.priority), since = null } =
          this.#entries.get(instance.name) ?? {};
        return statusOf(instance, group.name, view, local, since);
      }),
    );
  }

  /** `views` are of `loaded`'s instances. */
  take(loaded: Loaded, views: readonly InstanceView[]): void {
    const [before, earlier] = [this.#loaded, this.#entries];
    this.#loaded = loaded;
    this.#entries = new Map();
    for (const [key, { kind, name, priority }] of this.#told) {
      if (loaded.notifiers.has(key)) continue;
      this.#notifier.tell(before, kind, name, "deleted", priority);
      this.#told.delete(key);
    }
    const byName = new Map(views.map((view) => [view.name, view]));
    for (const group of loaded.groups) {
      let role: Role = "idle";
      for (const instance of group.instances) {
        const view = byName.get(instance.name) ?? unstarted(instance.name, instance.priority);
        const entry = earlier.get(instance.name) ?? {
          narrator: new Narrator(this.#log),
          view: unstarted(view.name, 0),
          holder: null,
          since: null,
        };
        const vips =
          addressesOf(instance)
            .map(({ ip }) => ip)
            .join(", ") || instance.name;
        this.#count(entry.view, view, vips);
        entry.view = view;
        role = view.role;
        this.#entries.set(instance.name, entry);
        this.#notify("INSTANCE", instance.name, role, view.priority);
      }
      if (group.name !== undefined) this.#notify("GROUP", group.name, role, 0);
    }
    this.narrate();
  }

  narrate(): void {
    const local = this.#local();
    for (const group of this.#loaded.groups) {
      for (const instance of group.instances) {
        const entry = this.#entries.get(instance.name);
        if (!entry) continue;
        const holder = holderOf(entry.view, local);
        if (holder !== entry.holder) entry.since = holder === null ? null : new Date().toISOString();
        entry.holder = holder;
        entry.narrator.tell(statusOf(instance, group.name, entry.view, local, entry.since));
      }
    }
  }

  async stop(): Promise<void> {
    for (const { kind, name, priority } of this.#told.values())
      this.#notifier.tell(this.#loaded, kind, name, "stop", priority);
    await this.#notifier.finish();
  }

  #count(before: InstanceView, { role, loss }: InstanceView, vips: string): void {
    if (role === "master" && before.role !== "master") this.counts.acquired++;
    if (role === "master" || before.role !== "master" || !loss) return;
    const why = LOSSES[loss];
    this.counts.lost.set(loss, (this.counts.lost.get(loss) ?? 0) + 1);
    const isPlanned = loss === "outranked" || loss === "handed-over" || loss === "stopped";
    this.#log(isPlanned ? "info" : "warn", `gave up ${vips}: ${why}`, { event: "released", reason: loss, why });
  }

  #notify(kind: "INSTANCE" | "GROUP", name: string, role: Role, priority: number): void {
    const [key, state] = [`${kind} ${name}`, TOLD[role]];
    if (state === undefined || !this.#loaded.notifiers.has(key)) return;
    if (state !== this.#told.get(key)?.state) this.#notifier.tell(this.#loaded, kind, name, state, priority);
    this.#told.set(key, { kind, name, state, priority });
  }
}
