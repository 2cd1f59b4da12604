import { ApiError } from "./api-error.ts";
import type { KubeClient } from "./client.ts";
import type { Reply } from "./transport.ts";
import { onAbort, within } from "./waiting.ts";

export interface ApiServerHealth {
  /** "degraded" serves requests but has lost its etcd, which may be so for every node at once. */
  readonly verdict: "well" | "down" | "degraded";
  /** Short, and the same for as long as the cause is. */
  readonly detail: string;
}

/** A well server answers in 10 to 20 ms. */
const SUSPECT_AFTER_MS = 300;
const WITHOUT_ETCD_TIMEOUT_MS = 800;
/** The server gives its etcd 2 s before it answers 500. */
const READYZ_TIMEOUT_MS = 2500;
const WITHOUT_ETCD = "/readyz?exclude=etcd&exclude=etcd-readiness";
const MAX_NAMES = 3;

type Answer = Reply | ApiError;

/**
 * Judges this node's API server, with one request while it is well. A hung server and one that waits for its etcd
 * look alike for 2 s, so a second request that leaves etcd out tells them apart. Rejects when `signal` fires.
 */
export async function checkApiServer(client: KubeClient, signal: AbortSignal): Promise<ApiServerHealth> {
  signal.throwIfAborted();
  const probes = new AbortController();
  const unsubscribe = onAbort(signal, () => probes.abort(signal.reason));
  let pending = 0;
  const ask = async (path: string, timeoutMs: number): Promise<Answer> => {
    pending++;
    try {
      return await client.checkLocal(path, timeoutMs, probes.signal);
    } catch (error) {
      if (error instanceof ApiError) return error;
      throw error;
    } finally {
      pending--;
    }
  };
  try {
    const full = ask("/readyz", READYZ_TIMEOUT_MS);
    const early = await within(full, SUSPECT_AFTER_MS);
    if (early instanceof ApiError || (early && early.status < 500)) return judge(early);

    const partial = ask(WITHOUT_ETCD, WITHOUT_ETCD_TIMEOUT_MS);
    // A late 200 settles it, whatever becomes of the second request.
    const first = await Promise.race([partial, full.then((answer) => (isReady(answer) ? answer : partial))]);
    const serving = judge(first);
    if (serving.verdict === "down") return serving;

    const answer = await full;
    if (answer instanceof ApiError) {
      // A server that exits in mid-check has not lost its etcd.
      return answer.kind === "timeout" ? { verdict: "degraded", detail: "not ready: etcd" } : judge(answer);
    }
    return answer.status >= 500 ? { verdict: "degraded", detail: failures(answer) } : judge(answer);
  } finally {
    unsubscribe();
    if (pending > 0) probes.abort();
  }
}

function isReady(answer: Answer): boolean {
  return !(answer instanceof ApiError) && answer.status === 200;
}

function judge(answer: Answer): ApiServerHealth {
  if (answer instanceof ApiError) {
    return { verdict: "down", detail: answer.kind === "timeout" ? "no answer" : answer.message };
  }
  if (answer.status === 200) return { verdict: "well", detail: "ready" };
  if ([401, 403, 429].includes(answer.status)) {
    return { verdict: "well", detail: `serving, but readiness is unknown: /readyz answers ${answer.status}` };
  }
  return { verdict: "down", detail: failures(answer) };
}

function failures({ status, body }: Reply): string {
  const failed = Array.from(body.matchAll(/^\[-\]([\w./-]{1,80}) failed/gm), (match) => match[1]);
  // From one check to the next, a lost etcd shows as either of its two checks, as both, or as a time-out.
  const names = [...new Set(failed.map((name) => (name === "etcd-readiness" ? "etcd" : name)))].sort();
  if (names.length === 0) return `/readyz answers ${status}`;
  return `not ready: ${names.slice(0, MAX_NAMES).join(", ")}${names.length > MAX_NAMES ? " and more" : ""}`;
}
