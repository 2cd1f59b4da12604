import { text } from "../../base/json.ts";
import { ApiError } from "../../kube/api-error.ts";
import { findAccess } from "../../kube/kubectl-config.ts";
import { ReadOnlyApi } from "../../kube/read-only.ts";
import { modelOf } from "../clusters/clusters.ts";
import { KINDS } from "../read/dispatch.ts";
import type { Notebook, Notes } from "../read/notes.ts";
import { requestCause } from "./api-failures.ts";
import { findWay, noteFailure, noteRelease, type Way } from "./connect.ts";
import { discover } from "./discovery.ts";
import { Lister } from "./listing.ts";
import { watchLeases, watchStatuses } from "./second-look.ts";

const TIME_LIMITS = { requestMs: 10_000, totalMs: 120_000 };
const CLUSTER = { object: "the cluster" };
const NOT_READ = "Its objects were not read, since the API cannot be used.";

/** Reads a running cluster, with nothing but GETs. Throws a UsageError if there is no usable kubeconfig. */
export async function readCluster({ kubeconfig }: { kubeconfig: string | undefined }, book: Notebook): Promise<void> {
  const access = findAccess(kubeconfig, process.env);
  const notes = book.open({ kind: "live" });
  notes.secret(access.profile.token);
  const way = await findWay(access, notes);
  if (way === undefined) return notes.skip(CLUSTER, NOT_READ);
  const api = new ReadOnlyApi({ ...way, ...TIME_LIMITS, issuer: access.issuer });
  try {
    await readObjects(api, way, book, notes);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    noteFailure(requestCause(error, access, way.endpoint), access, notes);
    notes.skip(CLUSTER, NOT_READ);
  } finally {
    api.close();
    access.issuer.stop();
  }
}

/** Rejects if nothing at all can be listed. */
async function readObjects(api: ReadOnlyApi, way: Way, book: Notebook, notes: Notes): Promise<void> {
  noteRelease(text((await api.get("/version")).gitVersion), way, notes);
  const startMs = Date.now();
  const { collections, kinds, failures: undiscovered } = await discover(api, new Set([...KINDS, "Lease"]));
  const lister = new Lister(api, notes);
  const failures = [...undiscovered];
  for (const collection of collections) {
    const error = await lister.read(collection);
    // Without etcd, every other list would hang for as long.
    if (error && error.status !== 403 && !lister.hasListed) throw error;
    if (error) failures.push({ kinds: [collection.kind], error });
  }
  const [first] = failures;
  if (first && !lister.hasListed) throw first.error;

  for (const { kinds: missed, error } of failures)
    notes.skip(CLUSTER, `Not every ${missed.join(" or ")} was read: ${error.message}.`);
  const partial = new Set(failures.flatMap((failure) => failure.kinds));
  // Pods say where the ConfigMaps that matter are.
  if (partial.has("Pod")) partial.add("ConfigMap");
  for (const kind of kinds) if (!partial.has(kind)) notes.add("completeKinds", kind);

  const { clockAheadMs } = way.greeting;
  const serverMs = clockAheadMs === undefined ? undefined : startMs + clockAheadMs;
  const looks = [
    ["Whether Leases are being renewed", () => watchLeases(api, modelOf(book.notes), serverMs, notes)],
    ["Whether a Service's status is fought over", () => watchStatuses(api, lister.balancers, notes)],
  ] as const;
  for (const [question, look] of looks) {
    await look().catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
      notes.skip(CLUSTER, `${question} was not checked: ${error.message}.`);
    });
  }
}
