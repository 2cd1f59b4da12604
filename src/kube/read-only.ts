import { hostPort } from "../base/address.ts";
import { type Fields, fields, isFields, list, parseJson, text } from "../base/json.ts";
import { ApiError, statusError, unusableAnswer } from "./api-error.ts";
import { type Endpoint, urlOf } from "./endpoint.ts";
import type { Issuer } from "./identity.ts";
import type { Server } from "./servers.ts";
import { Transport } from "./transport.ts";

const PAGE_ITEMS = 500;
/** For objects so large that a full page is more than an answer may be. */
const SMALL_PAGE_ITEMS = 20;

export interface ReadOnlyOptions {
  readonly endpoint: Endpoint;
  /** The name that the certificate must have. There is no way to skip the check. */
  readonly tlsName: string;
  readonly issuer: Issuer;
  readonly requestMs: number;
  /** For all requests together. */
  readonly totalMs: number;
}

/** A client for one server that can do nothing but GET. Its methods reject with an ApiError. */
export class ReadOnlyApi {
  readonly #transport = new Transport();
  readonly #options: ReadOnlyOptions;
  readonly #server: Server;
  readonly #end: number;

  constructor(options: ReadOnlyOptions) {
    const { endpoint, tlsName, totalMs } = options;
    const url = urlOf(endpoint);
    this.#options = options;
    this.#server = { ...endpoint, url, id: url, tlsName, process: hostPort(endpoint.host, endpoint.port) };
    this.#end = performance.now() + totalMs;
  }

  async get(path: string): Promise<Fields> {
    const { issuer, requestMs, totalMs } = this.#options;
    if (performance.now() >= this.#end) {
      throw new ApiError("timeout", `the ${totalMs / 1000} s for reading the cluster ran out`, { fix: "Try again." });
    }
    const identity = await issuer.get(this.#end);
    const deadline = Math.min(this.#end, performance.now() + requestMs);
    const { status, body } = await this.#transport.send(this.#server, identity, { method: "GET", path, deadline });
    const answer = parseJson(body);
    if (status !== 200) throw statusError(status, answer, "GET", path);
    if (!isFields(answer)) throw unusableAnswer("an answer that is not a JSON object");
    return answer;
  }

  /** The items of a collection. A page is fetched only when its first item is wanted. */
  async *items(path: string, fieldSelector?: string): AsyncGenerator<Fields> {
    let limit = PAGE_ITEMS;
    let token: string | undefined;
    for (;;) {
      const query = new URLSearchParams({ limit: String(limit) });
      if (fieldSelector) query.set("fieldSelector", fieldSelector);
      if (token) query.set("continue", token);
      const page = await this.get(`${path}?${query}`).catch((error: unknown) => {
        const isUnusable = error instanceof ApiError && error.kind === "status" && error.status === undefined;
        if (!isUnusable || limit === SMALL_PAGE_ITEMS) throw error;
        limit = SMALL_PAGE_ITEMS;
        return undefined;
      });
      if (page === undefined) continue;
      if (!("items" in page)) throw unusableAnswer("a list without items");
      yield* list(page.items).filter(isFields);
      token = text(fields(page.metadata).continue);
      if (token === undefined) return;
    }
  }

  close(): void {
    this.#transport.close();
  }
}
