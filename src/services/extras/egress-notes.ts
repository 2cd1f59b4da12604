import { familyOf, type Ip } from "../../base/address.ts";
import { messageOf } from "../../base/errors.ts";
import { fields } from "../../base/json.ts";
import type { Rule } from "../../plan/services/egress/rules.ts";
import { requestFor } from "../edit.ts";
import { EGRESS_NOTES } from "../read/extras.ts";
import type { StoredService } from "../read/service.ts";
import { announcedAddresses } from "../standing.ts";
import type { ExtraTools, Scene } from "./extras.ts";

const TIMEOUT_MS = 3000;
/** Bounds the writes if somebody keeps undoing them. */
const REST_MS = 1500;

type Notes = Record<string, string | undefined>;

/** Writes kube-vip's annotations that name the translated pod. They are for people: no rule depends on them. */
export class EgressNotes {
  readonly #tools: ExtraTools;
  readonly #table: string;
  readonly #ending = new AbortController();
  /** What this node last wanted each Service to show. */
  #mine = new Map<string, Notes>();
  #work: Promise<void> | undefined;
  #restedAt = 0;

  constructor(tools: ExtraTools, table: string) {
    this.#tools = tools;
    this.#table = table;
  }

  review(scene: Scene, rules: readonly Rule[]): void {
    if (this.#work || !this.#tools.services.writesStatus || performance.now() < this.#restedAt) return;
    const concerned = scene.snapshot.services.filter((each) => each.isOurs && (each.egress || each.egressNotes));
    const before = this.#mine;
    this.#mine = new Map();
    const writes = concerned.flatMap((service) => {
      const notes = this.#notesFor(service, scene, rules, before.get(service.uid) ?? {});
      const isSame = Object.entries(notes).every(([key, value]) => service.egressNotes?.[key] === value);
      return isSame ? [] : [{ service, notes }];
    });
    if (writes.length > 0) this.#work = this.#write(writes);
  }

  async close(): Promise<void> {
    this.#ending.abort();
    await this.#work;
  }

  /** The holder speaks for its family. A former holder only takes back its own word. */
  #notesFor(service: StoredService, { wanted, holds, routersOf }: Scene, rules: readonly Rule[], before: Notes): Notes {
    const shown = service.egressNotes ?? {};
    const [notes, mine]: [Notes, Notes] = [{}, {}];
    for (const family of [4, 6] as const) {
      const key = EGRESS_NOTES[family];
      const isOfFamily = (address: Ip): boolean => familyOf(address) === family;
      const address = announcedAddresses(service, true).find(isOfFamily);
      const demand = address && wanted.get(address);
      const pod = rules.find((rule) => rule.service === service.key && isOfFamily(rule.address))?.senders[0]?.ip;
      const speaks = demand && holds(demand) && routersOf(demand).length <= 1;
      if (speaks) notes[key] = pod;
      else if (before[key] !== undefined && before[key] === shown[key]) notes[key] = undefined;
      mine[key] = pod ?? (before[key] === shown[key] ? before[key] : undefined);
    }
    this.#mine.set(service.uid, mine);
    if (Object.keys(notes).length === 0) return notes;
    const after = { ...shown, ...notes };
    return {
      ...notes,
      [EGRESS_NOTES.table]: after[EGRESS_NOTES[4]] || after[EGRESS_NOTES[6]] ? this.#table : undefined,
    };
  }

  async #write(writes: readonly { service: StoredService; notes: Notes }[]): Promise<void> {
    const { client, log } = this.#tools;
    const { signal } = this.#ending;
    for (const { service, notes } of writes) {
      const { path, body } = requestFor(service, {});
      const metadata = fields(body.metadata);
      const noted = { ...body, metadata: { ...metadata, annotations: { ...fields(metadata.annotations), ...notes } } };
      // A conflict is routine, and the next review tries again.
      await client
        .request({ method: "PUT", path, body: noted, timeoutMs: TIMEOUT_MS, signal })
        .catch((error: unknown) => log("debug", `cannot note the egress of ${service.key}: ${messageOf(error)}`));
      if (signal.aborted) break;
    }
    this.#restedAt = performance.now() + REST_MS;
    this.#work = undefined;
  }
}
