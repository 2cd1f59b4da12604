import { STATUS_CODES } from "node:http";
import { OperatorError } from "../base/errors.ts";
import { fields, list, text } from "../base/json.ts";
import { printable } from "../base/text.ts";

export type ApiErrorKind = "no-credentials" | "unreachable" | "tls" | "timeout" | "status";

interface Particulars {
  readonly fix: string;
  readonly status?: number;
  readonly detail?: string;
  readonly causes?: readonly string[];
}

/** `message` holds nothing that varies between retries, so a caller can log only when it changes. */
export class ApiError extends OperatorError {
  readonly kind: ApiErrorKind;
  /** The HTTP status. Absent from a "status" error when the answer was unusable rather than a refusal. */
  readonly status: number | undefined;
  /** The server's own words, which may vary between retries. */
  readonly detail: string | undefined;
  /** The reasons in the Status object's `details.causes`. */
  readonly causes: readonly string[];

  constructor(kind: ApiErrorKind, message: string, { fix, status, detail, causes = [] }: Particulars) {
    super(message, { fix });
    this.kind = kind;
    this.status = status;
    this.detail = detail;
    this.causes = causes;
  }
}

export const CHECK_SERVER = "Check that kube-apiserver and etcd are running, and read their logs.";
const MAX_DETAIL_LENGTH = 400;

/** For an answer that is not what the Kubernetes API sends. `what` completes "the API server sent". */
export function unusableAnswer(what: string): ApiError {
  return new ApiError("status", `the API server sent ${what}`, {
    fix: "Check that the address is a Kubernetes API server's, and that no proxy changes its answers.",
  });
}

/** `body` is the parsed answer: a Status object if it came from Kubernetes itself. */
export function statusError(status: number, body: unknown, method: string, path: string): ApiError {
  const words = text(fields(body).message);
  const detail = words && printable(words.slice(0, MAX_DETAIL_LENGTH));
  const causes = list(fields(fields(body).details).causes).flatMap((cause) => text(fields(cause).reason) ?? []);
  const error = (message: string, fix: string) => new ApiError("status", message, { fix, status, detail, causes });
  const answered = `the API server answered ${status} ${STATUS_CODES[status] ?? ""}`.trimEnd();

  if (status === 401) {
    return error(
      "the API server does not accept the credentials (401)",
      "Renew the certificate or token (kubeadm certs check-expiration), and check this host's clock.",
    );
  }
  // Admission control answers 403 too, and no role would mend that.
  if (status === 403 && (detail === undefined || / cannot \w+ (resource|path) /.test(detail))) {
    const user = /User ("[^"]*")/.exec(detail ?? "")?.[1];
    const right = rightFor(method, path);
    const bootstrap = user === '"kubernetes-admin"' ? " During kubeadm init, admin.conf gets its rights late." : "";
    return error(
      `${user === undefined ? "this user" : `user ${user}`} may not ${right} (403)`,
      `Bind the user to a role that lets it ${right}.${bootstrap}`,
    );
  }
  if (status === 409) return error(answered, "Another writer came first: read the object again.");
  // The words that come with these carry versions and durations.
  if (status >= 500 || status === 410 || status === 429) return error(answered, CHECK_SERVER);
  return error(
    detail === undefined ? answered : `${answered}: ${detail}`,
    "Check the server's address, the namespace and name of the object, and the cluster's admission policies.",
  );
}

const RESOURCE_PATH = /^\/(?:api|apis\/([^/]+))\/[^/]+(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(\/[^/]+)?(\/[^/]+)?$/;
const VERBS: Readonly<Record<string, string>> = { POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" };

/** The right that a request needs, in RBAC's words. */
function rightFor(method: string, path: string): string {
  const [pathname = "", query] = path.split("?");
  const match = RESOURCE_PATH.exec(pathname);
  if (match === null) return `${method.toLowerCase()} ${pathname}`;
  const [, group, namespace, resource, name, subresource = ""] = match;
  const verb = VERBS[method] ?? (new URLSearchParams(query).has("watch") ? "watch" : name ? "get" : "list");
  return `${verb} ${resource}${subresource}${group ? `.${group}` : ""}${namespace ? ` in namespace ${namespace}` : ""}`;
}
