import type { ApiError } from "./api-error.ts";

const NO_REQUESTS = {
  ok: 0,
  "not-found": 0,
  conflict: 0,
  unauthorized: 0,
  forbidden: 0,
  "server-error": 0,
  "other-status": 0,
  "no-credentials": 0,
  unreachable: 0,
  tls: 0,
  timeout: 0,
};

export type Outcome = keyof typeof NO_REQUESTS;

export interface ClientStats {
  /** Each call of `request` or `stream` counts once, however many servers it tried, unless it was cancelled. */
  readonly requests: Readonly<Record<Outcome, number>>;
  /** The URL of the server that answered last. */
  readonly server: string | undefined;
}

export function noRequests(): Record<Outcome, number> {
  return { ...NO_REQUESTS };
}

const BY_STATUS: Readonly<Record<number, Outcome>> = {
  401: "unauthorized",
  403: "forbidden",
  404: "not-found",
  409: "conflict",
};

export function outcomeOf({ kind, status = 0 }: ApiError): Outcome {
  if (kind !== "status") return kind;
  return BY_STATUS[status] ?? (status >= 500 ? "server-error" : "other-status");
}
