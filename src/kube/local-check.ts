import { ConnectionError } from "./connection-error.ts";
import type { CredentialSource } from "./credentials.ts";
import { anonymousIdentity, type Identity } from "./identity.ts";
import { type Server, unverified } from "./servers.ts";
import type { Message, Reply, Transport } from "./transport.ts";

/** How long credentials that failed TLS are left out, which saves a handshake on every check. */
const DISTRUST_MS = 10_000;

/** Asks this node's own API server. A problem with our credentials is never taken for a problem with the server. */
export class LocalCheck {
  readonly #transport: Transport;
  readonly #credentials: CredentialSource;
  #anonymous: Identity | undefined;
  #distrusted: { readonly identity: Identity; readonly at: number } | undefined;
  #answeredAt: string | undefined;

  constructor(transport: Transport, credentials: CredentialSource) {
    this.#transport = transport;
    this.#credentials = credentials;
  }

  /** `servers` are the addresses at which it may listen. If none takes the connection, the first one's error is thrown. */
  async ask(servers: readonly Server[], message: Message): Promise<Reply> {
    const known = servers.find(({ id }) => id === this.#answeredAt);
    let refusal: unknown;
    for (const server of known ? new Set([known, ...servers]) : servers) {
      try {
        const reply = await this.askAt(server, message);
        this.#answeredAt = server.id;
        return reply;
      } catch (error) {
        const refused = error instanceof ConnectionError && error.stage === "connecting" && error.kind !== "timeout";
        if (!refused) throw error;
        if (server === servers[0]) refusal = error;
      }
    }
    throw refusal;
  }

  async askAt(server: Server, message: Message): Promise<Reply> {
    const identity = this.#identity();
    let failedTls = false;
    if (identity !== undefined) {
      try {
        const reply = await this.#transport.send(server, identity, message);
        if (reply.status !== 401) return reply;
      } catch (error) {
        if (!(error instanceof ConnectionError && error.kind === "tls")) throw error;
        failedTls = true;
      }
      this.#credentials.recheck();
    }
    this.#anonymous ??= anonymousIdentity();
    const reply = await this.#transport.send(unverified(server), this.#anonymous, message);
    if (identity && failedTls) this.#distrusted = { identity, at: performance.now() };
    return reply;
  }

  /** Only what is in hand: the time that a plugin takes is not the server's. */
  #identity(): Identity | undefined {
    const credentials = this.#credentials.current();
    if (credentials?.profile.ca === undefined) return undefined;
    const identity = credentials.issuer.inHand();
    const distrusted = this.#distrusted;
    const resting = distrusted && distrusted.identity === identity && performance.now() - distrusted.at < DISTRUST_MS;
    return resting ? undefined : identity;
  }
}
