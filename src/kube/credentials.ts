import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { OperatorError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import { ApiError } from "./api-error.ts";
import { ExecPlugin } from "./exec-plugin.ts";
import { ABSENT, FileSet } from "./file-set.ts";
import { clusterIdOf, fixedIssuer, type Issuer, makeIdentity } from "./identity.ts";
import { type Profile, readKubeconfig, readServiceAccount } from "./profile.ts";

const ADMIN_CONF = "/etc/kubernetes/admin.conf";
const SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount";
const CHECK_EVERY_MS = 1000;
const EXEC_TIMEOUT_MS = 30_000;

export interface CredentialOptions {
  /** The only place to look. Without it: admin.conf, `$HOME/.kube/config`, then the pod's ServiceAccount. */
  readonly kubeconfig?: string;
  readonly env: NodeJS.ProcessEnv;
  readonly serviceAccountDir?: string;
  readonly adminConf?: string;
  readonly execTimeoutMs?: number;
}

/** The same object for as long as nothing in it changes. */
export interface Credentials {
  /** Where they came from, for messages. */
  readonly origin: string;
  readonly profile: Profile;
  readonly clusterId: string | undefined;
  readonly issuer: Issuer;
}

interface Place {
  readonly origin: string;
  read(files: FileSet): Profile;
}

/** Finds credentials and follows their files. It has no timer: each use looks at the files if a second has passed. */
export class CredentialSource {
  readonly #options: CredentialOptions;
  readonly #places: readonly Place[];
  #files: FileSet | undefined;
  #checkedAt = -Infinity;
  #current: Credentials | undefined;
  #problem: ApiError | undefined;

  constructor(options: CredentialOptions) {
    this.#options = options;
    this.#places = placesFor(options);
  }

  /** The last credentials that could be read, if any ever could. */
  current(): Credentials | undefined {
    if (performance.now() - this.#checkedAt >= CHECK_EVERY_MS) this.recheck();
    return this.#current;
  }

  /** Why `current` gave nothing, or why what it gave is older than the files. */
  get problem(): ApiError | undefined {
    return this.#problem;
  }

  /** 16 hex digits of the SHA-256 of the first CA certificate's public key. */
  clusterId(): string | undefined {
    return this.current()?.clusterId;
  }

  serviceAccountNamespace(): string | undefined {
    try {
      const name = new FileSet().read(join(this.#options.serviceAccountDir ?? SERVICE_ACCOUNT_DIR, "namespace")).trim();
      return /^[a-z0-9-]{1,63}$/.test(name) ? name : undefined;
    } catch {
      return undefined;
    }
  }

  /** Ends a credential plugin that is still running. */
  stop(): void {
    this.#current?.issuer.stop();
  }

  /** Looks at the files now, as is due when a server refuses the credentials or cannot be verified. */
  recheck(): void {
    this.#checkedAt = performance.now();
    if (this.#files?.changed() === false) return;
    this.#files = new FileSet();
    const causes: string[] = [];
    let telling: OperatorError | undefined;
    for (const place of this.#places) {
      try {
        this.#adopt(place.origin, place.read(this.#files));
        this.#problem = undefined;
        return;
      } catch (error) {
        if (!(error instanceof OperatorError)) throw error;
        const cause = `${place.origin} ${error.message}`;
        // A file is briefly bad while it is rewritten, which is no reason to become another user.
        if (place.origin === this.#current?.origin) {
          this.#problem = new ApiError("no-credentials", cause, { fix: error.fix });
          return;
        }
        causes.push(cause);
        if (telling === undefined || (isAbsence(telling) && !isAbsence(error))) telling = error;
      }
    }
    this.#problem = new ApiError("no-credentials", `no credentials: ${causes.join("; ")}`, { fix: telling?.fix ?? "" });
  }

  #adopt(origin: string, profile: Profile): void {
    if (origin === this.#current?.origin && isDeepStrictEqual(profile, this.#current.profile)) return;
    const { env, execTimeoutMs = EXEC_TIMEOUT_MS } = this.#options;
    const clusterId = profile.ca === undefined ? undefined : clusterIdOf(profile.ca);
    const issuer = profile.exec
      ? new ExecPlugin(profile.exec, profile, env, execTimeoutMs)
      : fixedIssuer(makeIdentity(profile));
    this.stop();
    this.#current = { origin, profile, clusterId, issuer };
  }
}

/** A file that exists and is broken is more likely the one that the operator meant. */
function isAbsence(error: OperatorError): boolean {
  return error.message === ABSENT;
}

function placesFor({ kubeconfig, env, adminConf, serviceAccountDir }: CredentialOptions): Place[] {
  const file = (path: string): Place => ({ origin: printable(path), read: (files) => readKubeconfig(path, files) });
  if (kubeconfig) return [file(kubeconfig)];
  const places = [file(adminConf ?? ADMIN_CONF)];
  if (env.HOME) places.push(file(join(env.HOME, ".kube", "config")));
  if (env.KUBERNETES_SERVICE_HOST) {
    const directory = serviceAccountDir ?? SERVICE_ACCOUNT_DIR;
    places.push({ origin: "the pod's ServiceAccount", read: (files) => readServiceAccount(directory, env, files) });
  }
  return places;
}
