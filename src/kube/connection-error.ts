import { codeOf } from "../base/errors.ts";
import { ApiError, type ApiErrorKind, CHECK_SERVER } from "./api-error.ts";
import type { Server } from "./servers.ts";

/** How far a request had got. While "connecting", the server has seen none of it. */
export type Stage = "connecting" | "sent" | "answering";

export class ConnectionError extends ApiError {
  readonly stage: Stage;

  constructor(kind: ApiErrorKind, stage: Stage, message: string, fix: string) {
    super(kind, message, { fix });
    this.stage = stage;
  }
}

/** It names no server, because the next attempt goes to another. */
export function timedOut(stage: Stage): ConnectionError {
  return new ConnectionError("timeout", stage, "the API server did not answer in time", CHECK_SERVER);
}

export function clientClosed(): ApiError {
  return new ApiError("unreachable", "the Kubernetes client is closed", { fix: "Start buoy again." });
}

const CHECK_CLOCK = "Check this host's clock, and renew the certificates if they have expired (kubeadm certs renew).";
const TLS_FIXES: Readonly<Record<string, string>> = {
  CERT_HAS_EXPIRED: CHECK_CLOCK,
  CERT_NOT_YET_VALID: CHECK_CLOCK,
  ERR_TLS_CERT_ALTNAME_INVALID: "Add the name to the API server's certSANs, or set tls-server-name in the kubeconfig.",
};
const RESETS = ["ECONNRESET", "EPIPE", "ECONNABORTED", "ETIMEDOUT"];

/** `handshaking` is true between the TCP connection and the end of our side of the TLS handshake. */
export function connectionError(cause: unknown, server: Server, stage: Stage, handshaking: boolean): ConnectionError {
  const code = codeOf(cause) ?? "unknown error";
  // Under TLS 1.3 a server refuses our certificate only after we think the handshake is over.
  const alert = stage === "sent" && /^ERR_SSL_.*ALERT/.test(code);
  if (alert || (handshaking && !RESETS.includes(code))) {
    const fix = TLS_FIXES[code] ?? "Check that the CA and the client certificate are this cluster's current ones.";
    return new ConnectionError("tls", "connecting", `TLS with ${server.url} failed (${code})`, fix);
  }
  const message =
    stage === "connecting" ? `cannot connect to ${server.url} (${code})` : "the connection to the API server broke";
  return new ConnectionError("unreachable", stage, message, CHECK_SERVER);
}
