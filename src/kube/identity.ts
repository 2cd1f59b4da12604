import { createHash, createPrivateKey, X509Certificate } from "node:crypto";
import { createSecureContext, type SecureContext } from "node:tls";
import { unusable } from "./kubeconfig.ts";

/** PEM text, and a bearer token. */
export interface Secrets {
  readonly ca?: string;
  readonly certificate?: string;
  readonly key?: string;
  readonly token?: string;
}

/** What a connection trusts and presents. A connection serves only the `context` that it was made with. */
export interface Identity {
  readonly context: SecureContext;
  readonly authorization: string | undefined;
}

/** Where an identity comes from: the files themselves, or a plugin. */
export interface Issuer {
  /** What can be used without waiting. */
  inHand(): Identity | undefined;
  /** Rejects with an ApiError if there is none by `deadline`, which is on the clock of `performance.now()`. */
  get(deadline: number, signal?: AbortSignal): Promise<Identity>;
  /** A server has answered 401 to it. */
  refused(identity: Identity): void;
  stop(): void;
}

export function fixedIssuer(identity: Identity): Issuer {
  const ready = Promise.resolve(identity);
  return { inHand: () => identity, get: () => ready, refused: () => {}, stop: () => {} };
}

/** Checks what a half-written file or a renewal in progress can break. Throws what `unusable` makes. */
export function makeIdentity({ ca, certificate, key, token }: Secrets): Identity {
  if (token !== undefined && !/^[!-~]+$/.test(token)) throw unusable("has a token that is empty or not one word");
  if (certificate !== undefined) {
    const leaf = check(() => new X509Certificate(certificate), "has a client certificate that is not valid PEM");
    const secret = check(() => createPrivateKey(key ?? ""), "has a client key that is encrypted or not valid PEM");
    if (!leaf.checkPrivateKey(secret)) throw unusable("has a client key that does not match its certificate");
  }
  // Go accepts an intermediate CA as the root of trust, and clusters under a company's PKI rely on that.
  const options = { ca, cert: certificate, key, allowPartialTrustChain: true };
  return {
    context: check(() => createSecureContext(options), "has a certificate or key that OpenSSL refuses"),
    authorization: token && `Bearer ${token}`,
  };
}

/** Presents nothing and trusts nobody. The empty list saves loading the system's roots. */
export function anonymousIdentity(): Identity {
  return { context: createSecureContext({ ca: [] }), authorization: undefined };
}

/** Hashes the key and not the certificate, so that renewing the CA's certificate keeps the id. */
export function clusterIdOf(ca: string): string {
  const key = check(
    () => new X509Certificate(ca).publicKey.export({ type: "spki", format: "der" }),
    "has a CA certificate that is not valid PEM",
  );
  return createHash("sha256").update(key).digest("hex").slice(0, 16);
}

function check<T>(make: () => T, cause: string): T {
  try {
    return make();
  } catch {
    throw unusable(cause);
  }
}
