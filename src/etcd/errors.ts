import { codeOf, messageOf, OperatorError } from "../base/errors.ts";

export class EtcdError extends OperatorError {
  /** gRPC's status, if etcd itself answered. */
  readonly status: number | undefined;

  constructor(message: string, fix: string, status?: number) {
    super(message, { fix });
    this.status = status;
  }
}

export const STATUS = { notFound: 5, denied: 7, exhausted: 8, outOfRange: 11, unavailable: 14, anonymous: 16 } as const;
const MAX_TEXT = 200;
const IS_IT_UP =
  "Check that etcd runs there, and that a majority of its members do. The VIP does not depend on it, unless --strict is set.";
const GIVE_IDENTITY = "Give --etcd-cert-file and --etcd-key-file that etcd's CA has signed";

export function unusable(endpoint: string, what: string): EtcdError {
  return new EtcdError(
    `${endpoint} ${what}`,
    "Check that it is etcd's client port, usually 2379, and whether it is http or https.",
  );
}

export function silent(endpoint: string): EtcdError {
  return new EtcdError(`${endpoint} does not answer`, IS_IT_UP);
}

export function refusal(endpoint: string, status: number, text: string): EtcdError {
  const message = `${endpoint} says: ${text.slice(0, MAX_TEXT) || `status ${status}`}`;
  if (status === STATUS.denied || status === STATUS.anonymous || text.includes("user name is empty"))
    return new EtcdError(
      message,
      `${GIVE_IDENTITY}, for a user that may read and write the election's name as a prefix.`,
      status,
    );
  if (status === STATUS.exhausted)
    return new EtcdError(
      message,
      "If etcd is full, compact and defragment it, disarm its alarm, and give it --auto-compaction-retention.",
      status,
    );
  return new EtcdError(message, IS_IT_UP, status);
}

export function broken(endpoint: string, error: unknown): EtcdError {
  if (error instanceof EtcdError) return error;
  const cause = error instanceof Error && error.cause ? error.cause : error;
  const code = codeOf(cause) ?? messageOf(cause);
  const message = `cannot talk to ${endpoint} (${code})`;
  if (code.includes("ALTNAME"))
    return new EtcdError(message, "Use an address or a name that etcd's certificate lists.");
  if (/ALERT|EPIPE|ECONNRESET/.test(code))
    return new EtcdError(message, `If etcd runs: check http against https. ${GIVE_IDENTITY}.`);
  if (/CERT|SIGNATURE/.test(code))
    return new EtcdError(message, "Give --etcd-ca-file the CA that signed etcd's certificate.");
  return /SSL|HTTP2/.test(code)
    ? unusable(endpoint, `does not speak etcd's protocol (${code})`)
    : new EtcdError(message, IS_IT_UP);
}
