// What one reading cannot prove: that a Lease is not being renewed, and that a status is being fought over.
import { setTimeout as sleep } from "node:timers/promises";
import { fields, text } from "../../base/json.ts";
import type { ReadOnlyApi } from "../../kube/read-only.ts";
import { addressLeases, keyOfLease } from "../checks/live/address-leases.ts";
import type { Lease } from "../model/live.ts";
import type { Model } from "../model/model.ts";
import type { Notes } from "../read/notes.ts";
import { ingressManagers } from "../read/running.ts";
import { Tree } from "../text/tree.ts";
import { keyOf } from "./listing.ts";

const MAX_WATCHED = 20;
/** The least covers kube-vip's slowest poll after a release, and the most its usual Lease. */
const WATCH_SECONDS = { least: 5, most: 15 };
const STATUS_SAMPLES = 12;
const BETWEEN_SAMPLES_MS = 150;

function pathOf(base: string, resource: string, key: string): string {
  const [namespace, name] = key.split("/").map(encodeURIComponent);
  return `${base}/namespaces/${namespace}/${resource}/${name}`;
}

/** Clocks only pick the suspects, since the holder's may be wrong. `serverMs` is undefined if the server gave none. */
export async function watchLeases(
  api: ReadOnlyApi,
  model: Model,
  serverMs: number | undefined,
  notes: Notes,
): Promise<void> {
  const suspects = addressLeases(model)
    .filter(({ isInUse }) => isInUse)
    .map(({ lease }) => lease)
    .filter(({ at }) => at.file === undefined)
    .filter(
      ({ holder, renewedMs = 0, durationSeconds }) =>
        holder === "" || serverMs === undefined || serverMs > renewedMs + durationSeconds * 1000,
    );
  for (const { at } of suspects.slice(MAX_WATCHED))
    notes.skip(at, `It looks expired, but doctor watches at most ${MAX_WATCHED} Leases.`);
  await Promise.all(suspects.slice(0, MAX_WATCHED).map((lease) => watchLease(api, lease, notes)));
}

async function watchLease(api: ReadOnlyApi, lease: Lease, notes: Notes): Promise<void> {
  const key = keyOfLease(lease);
  const watchedSeconds = Math.min(Math.max(lease.durationSeconds, WATCH_SECONDS.least), WATCH_SECONDS.most);
  for (let second = 0; second < watchedSeconds; second++) {
    await sleep(1000);
    const spec = fields((await api.get(pathOf("/apis/coordination.k8s.io/v1", "leases", key))).spec);
    if (text(spec.holderIdentity) && Date.parse(text(spec.renewTime) ?? "") !== lease.renewedMs) return;
  }
  notes.add("stalledLeases", { lease: key, watchedSeconds });
}

/** Each write makes its author the only owner, so a fight shows only over time. `versions` are those first listed. */
export async function watchStatuses(
  api: ReadOnlyApi,
  versions: ReadonlyMap<string, unknown>,
  notes: Notes,
): Promise<void> {
  if (versions.size === 0) return;
  const changed: string[] = [];
  for await (const service of api.items("/api/v1/services")) {
    const key = keyOf(service);
    if (versions.has(key) && versions.get(key) !== fields(service.metadata).resourceVersion) changed.push(key);
  }
  await Promise.all(changed.slice(0, MAX_WATCHED).map((key) => watchStatus(api, key, notes)));
}

async function watchStatus(api: ReadOnlyApi, service: string, notes: Notes): Promise<void> {
  const at = { object: `Service ${service}`, field: "status.loadBalancer" };
  const turns: string[] = [];
  for (let sample = 0; sample < STATUS_SAMPLES && turns.length < 3; sample++) {
    const [manager] = ingressManagers(Tree.of(await api.get(pathOf("/api/v1", "services", service)), at));
    if (manager !== undefined && manager !== turns.at(-1)) turns.push(manager);
    await sleep(BETWEEN_SAMPLES_MS);
  }
  // One change is a hand-over.
  if (turns.length >= 3)
    notes.add("statusWriters", { service, at, managers: [...new Set(turns)].sort(), alternate: true });
}
