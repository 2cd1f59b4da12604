import type { Ip } from "../base/address.ts";
import { messageOf, UsageError } from "../base/errors.ts";
import { parseJson } from "../base/json.ts";
import type { Log } from "../base/log.ts";
import { ApiError, CHECK_SERVER, statusError, unusableAnswer } from "./api-error.ts";
import { ConnectionError, clientClosed } from "./connection-error.ts";
import type { CredentialSource, Credentials } from "./credentials.ts";
import { type Endpoint, parseEndpoint } from "./endpoint.ts";
import type { Identity } from "./identity.ts";
import { LocalCheck } from "./local-check.ts";
import { Roster } from "./roster.ts";
import { type Addresses, localServers, otherServers, planServers, type Server } from "./servers.ts";
import { type ClientStats, noRequests, outcomeOf } from "./stats.ts";
import { type Message, type Reply, type Sink, Transport } from "./transport.ts";

/** Streams and health checks are not counted, so that hanging writes cannot shut them out. */
const MAX_OVERLAP = 32;
/** Long enough for one lost SYN. After it, a call that has time left moves on to another server. */
const CONNECT_MS = 2000;
/** With less time left than this, a server would be blamed for a time-out that is not its own. */
const MIN_ATTEMPT_MS = 20;
const TRIAL_EVERY_MS = 5000;
const TRIAL_TIMEOUT_MS = 1000;

export interface ClientOptions {
  readonly credentials: CredentialSource;
  /** The port of the API servers on this node and its peers. Without it, only the configured server is used. */
  readonly localPort?: number;
  /** Replaces the kubeconfig's server. */
  readonly server?: string;
  readonly log: Log;
  /** How often servers that failed, and that are better than the one in use, are tried in the background. */
  readonly trialEveryMs?: number;
}

export interface ApiRequest {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly body?: unknown;
  /** For the whole call: credentials, every server tried, TLS and the body. */
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
}

/** Every method rejects with an ApiError, or with the signal's reason once that has fired. */
export class KubeClient {
  readonly log: Log;
  readonly #credentials: CredentialSource;
  readonly #localPort: number | undefined;
  readonly #override: Endpoint | undefined;
  readonly #trialEveryMs: number;
  readonly #transport = new Transport();
  readonly #roster = new Roster();
  readonly #localCheck: LocalCheck;
  readonly #requests = noRequests();
  #addresses: Addresses = { local: [], others: [], last: [] };
  #localServers: readonly Server[] | undefined;
  #planned: Credentials | undefined;
  #staleness: string | undefined;
  #inUse: Server | undefined;
  #overlap = 0;
  #trialAt = 0;
  #closed = false;

  constructor({ credentials, localPort, server, log, trialEveryMs = TRIAL_EVERY_MS }: ClientOptions) {
    this.log = log;
    this.#credentials = credentials;
    this.#localPort = localPort;
    this.#trialEveryMs = trialEveryMs;
    this.#localCheck = new LocalCheck(this.#transport, credentials);
    this.#override = server ? parseEndpoint(server) : undefined;
    if (server && this.#override === undefined) {
      throw new UsageError("the API server's address is not a URL", { fix: "Write it as https://HOST:PORT." });
    }
  }

  get stats(): ClientStats {
    return { requests: { ...this.#requests }, server: this.#inUse?.url };
  }

  /** The addresses in the API servers' certificates. */
  get certified(): ReadonlySet<Ip> {
    return this.#transport.certified;
  }

  setAddresses(addresses: Addresses): void {
    this.#addresses = addresses;
    this.#localServers = undefined;
    if (this.#planned) this.#plan(this.#planned);
  }

  /** The answer is a JSON object, but is not checked against `T`. */
  async request<T>({ method, path, body, timeoutMs, signal }: ApiRequest): Promise<T> {
    try {
      if (++this.#overlap > MAX_OVERLAP) {
        throw new ApiError("timeout", "too many requests are waiting for the API server", { fix: CHECK_SERVER });
      }
      const deadline = performance.now() + timeoutMs;
      const json = body === undefined ? undefined : JSON.stringify(body);
      const answer = parseJson((await this.#call({ method, path, body: json, deadline, signal })).body);
      if (typeof answer !== "object" || answer === null) throw unusableAnswer("an answer that is not a JSON object");
      this.#requests.ok++;
      return answer as T;
    } catch (error) {
      if (error instanceof ApiError) this.#requests[outcomeOf(error)]++;
      throw error;
    } finally {
      this.#overlap--;
    }
  }

  /**
   * A GET whose body goes to `sink`; `timeoutMs` is for the answer to begin. Resolves when the server ends it, or
   * when that server has failed other requests and another one works.
   */
  async stream(path: string, timeoutMs: number, sink: Sink, signal?: AbortSignal): Promise<void> {
    let opened = false;
    const onOpen = (): void => {
      opened = true;
      this.#requests.ok++;
      sink.onOpen();
    };
    try {
      const deadline = performance.now() + timeoutMs;
      await this.#call({ method: "GET", path, deadline, signal, sink: { ...sink, onOpen } });
    } catch (error) {
      if (error instanceof ApiError && !opened) this.#requests[outcomeOf(error)]++;
      throw error;
    }
  }

  /** A GET to this node's API server only, which resolves for any status. It needs `localPort`, but no credentials. */
  async checkLocal(path: string, timeoutMs: number, signal?: AbortSignal): Promise<Reply> {
    if (this.#localPort === undefined) throw new TypeError("checkLocal needs a client with a localPort");
    this.#localServers ??= localServers(this.#addresses, this.#localPort);
    const deadline = performance.now() + timeoutMs;
    return this.#localCheck.ask(this.#localServers, { method: "GET", path, deadline, signal });
  }

  /** Whether another control-plane node's API server says that it is ready. */
  async isAnotherReady(timeoutMs: number, signal: AbortSignal): Promise<boolean> {
    const message: Message = { method: "GET", path: "/readyz", deadline: performance.now() + timeoutMs, signal };
    const servers = this.#localPort === undefined ? [] : otherServers(this.#addresses, this.#localPort);
    const answers = await Promise.allSettled(servers.map((server) => this.#localCheck.askAt(server, message)));
    return answers.some((answer) => answer.status === "fulfilled" && answer.value.status === 200);
  }

  /** Fails what is under way and closes every connection. */
  close(): void {
    this.#closed = true;
    this.#transport.close();
    this.#credentials.stop();
  }

  /** Resolves for 2xx only. */
  async #call(message: Message): Promise<Reply> {
    let refused: { readonly identity: Identity; readonly error: ApiError } | undefined;
    for (;;) {
      message.signal?.throwIfAborted();
      const credentials = this.#currentCredentials();
      const identity = await credentials.issuer.get(message.deadline, message.signal);
      // One cluster's secret must not go to the servers of a kubeconfig that has replaced it meanwhile.
      if (credentials !== this.#planned) continue;
      if (identity === refused?.identity) throw refused.error;
      try {
        return await this.#askInTurn(identity, message);
      } catch (error) {
        if (refused || !(error instanceof ApiError) || (error.status !== 401 && error.kind !== "tls")) throw error;
        if (error.status === 401) credentials.issuer.refused(identity);
        this.#credentials.recheck();
        if (message.deadline - performance.now() < MIN_ATTEMPT_MS) throw error;
        refused = { identity, error };
      }
    }
  }

  #currentCredentials(): Credentials {
    if (this.#closed) throw clientClosed();
    const credentials = this.#credentials.current();
    const { problem } = this.#credentials;
    if (credentials === undefined) throw problem;
    if (credentials !== this.#planned) {
      const isNew = credentials.origin !== this.#planned?.origin;
      this.log(isNew ? "info" : "debug", isNew ? "using credentials" : "credentials changed", {
        from: credentials.origin,
      });
      this.#plan(credentials);
    }
    if (problem?.message !== this.#staleness) {
      this.#staleness = problem?.message;
      if (problem) this.log("warn", `keeping the last good credentials: ${problem.message}`, { fix: problem.fix });
    }
    return credentials;
  }

  #plan(credentials: Credentials): void {
    this.#planned = credentials;
    this.#roster.set(planServers(credentials.profile, this.#addresses, this.#localPort, this.#override));
  }

  async #askInTurn(identity: Identity, message: Message): Promise<Reply> {
    const planned = this.#planned;
    const tried: Server[] = [];
    let failure: ConnectionError | undefined;
    for (let server = this.#roster.next(tried); server; server = this.#roster.next(tried)) {
      tried.push(server);
      try {
        return await this.#ask(server, identity, message, tried.length < this.#roster.size);
      } catch (error) {
        if (!(error instanceof ConnectionError)) throw error;
        // A server that restarts breaks its streams, and may well take the next request.
        if (error.stage !== "answering" || error.kind === "timeout") this.#roster.failed(server, error);
        const harmless = error.stage === "sent" && error.kind === "unreachable" && message.method === "GET";
        if (error.stage !== "connecting" && !harmless) throw error;
        failure = error;
        if (planned !== this.#planned || message.deadline - performance.now() < MIN_ATTEMPT_MS) break;
      }
    }
    throw this.#roster.explanation() ?? failure;
  }

  async #ask(server: Server, identity: Identity, message: Message, hasOthers: boolean): Promise<Reply> {
    const { method, path, sink } = message;
    const onOpen = (): void => {
      this.#worked(server);
      sink?.onOpen();
    };
    const reply = await this.#transport.send(server, identity, {
      ...message,
      connectMs: hasOthers ? CONNECT_MS : undefined,
      sink: sink && { ...sink, onOpen },
    });
    if (sink && reply.status === 200) return reply;
    if (reply.status < 500) this.#worked(server);
    if (reply.status >= 200 && reply.status < 300) return reply;
    const error = statusError(reply.status, parseJson(reply.body), method, path);
    if (reply.status >= 500) this.#roster.failed(server, error);
    throw error;
  }

  #worked(server: Server): void {
    this.#roster.worked(server);
    if (server.id !== this.#inUse?.id) {
      if (server.url !== this.#inUse?.url) this.log("info", "using API server", { server: server.url });
      this.#inUse = server;
      if (this.#trialAt !== Infinity) this.#trialAt = performance.now() + this.#trialEveryMs;
      // A server that has lost its etcd keeps its watches open, and tells them nothing.
      this.#transport.endStreams((each) => this.#roster.hasFailed(each));
    }
    if (performance.now() >= this.#trialAt) void this.#tryBetter(server);
  }

  /** Runs beside the callers' requests, so that none of them pays for a server that is still ill. `close` ends it. */
  async #tryBetter(inUse: Server): Promise<void> {
    this.#trialAt = Infinity;
    const identity = this.#planned?.issuer.inHand();
    for (const server of this.#roster.betterThan(inUse)) {
      if (identity === undefined || this.#closed) break;
      try {
        const deadline = performance.now() + TRIAL_TIMEOUT_MS;
        const { status } = await this.#transport.send(server, identity, { method: "GET", path: "/readyz", deadline });
        if (status !== 200 && status !== 403) continue;
        this.#roster.worked(server);
        break;
      } catch (error) {
        if (!(error instanceof ApiError)) this.log("error", `cannot try ${server.url}: ${messageOf(error)}`);
      }
    }
    this.#trialAt = performance.now() + this.#trialEveryMs;
  }
}
