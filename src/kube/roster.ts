import type { ApiError } from "./api-error.ts";
import { ConnectionError } from "./connection-error.ts";
import type { Server } from "./servers.ts";

interface Failure {
  readonly error: ApiError;
  readonly order: number;
}

/** Remembers which servers have failed, and so which to ask next. */
export class Roster {
  #servers: readonly Server[] = [];
  readonly #failures = new Map<string, Failure>();
  #order = 0;
  readonly #everWorked = new Set<string>();

  /** `servers` are best first. */
  set(servers: readonly Server[]): void {
    this.#servers = servers;
    for (const known of [this.#failures, this.#everWorked]) {
      for (const id of known.keys()) if (!servers.some((server) => server.id === id)) known.delete(id);
    }
  }

  get size(): number {
    return this.#servers.length;
  }

  /** The best server that has not failed, else the one that failed longest ago. */
  next(tried: readonly Server[]): Server | undefined {
    let best: Server | undefined;
    let oldest = Infinity;
    for (const server of this.#servers) {
      const order = this.#failures.get(server.id)?.order ?? 0;
      if (order < oldest && !tried.some(({ id }) => id === server.id)) [best, oldest] = [server, order];
    }
    return best;
  }

  /** The failed servers that we would rather use than `server`. */
  betterThan(server: Server): Server[] {
    const place = this.#servers.findIndex(({ id }) => id === server.id);
    return this.#servers.slice(0, Math.max(place, 0)).filter((each) => this.hasFailed(each));
  }

  hasFailed(server: Server): boolean {
    return this.#failures.has(server.id);
  }

  worked(server: Server): void {
    this.#failures.delete(server.id);
    this.#everWorked.add(server.id);
  }

  failed(server: Server, error: ApiError): void {
    // A refusal is about one address, but a process that is slow or ill is so at all of them.
    const everywhere = error.kind === "timeout" || error.kind === "status";
    const failure = { error, order: ++this.#order };
    for (const each of this.#servers) {
      if (everywhere ? each.process === server.process : each.id === server.id) this.#failures.set(each.id, failure);
    }
  }

  /** Why no connection can be made. It does not depend on which server happened to be asked last. */
  explanation(): ApiError | undefined {
    // A server that used to work says more than a guess that never did.
    const errors = this.#servers
      .toSorted((a, b) => Number(this.#everWorked.has(b.id)) - Number(this.#everWorked.has(a.id)))
      .map(({ id }) => this.#failures.get(id)?.error)
      .filter((error) => error instanceof ConnectionError && error.stage === "connecting");
    return errors.find((error) => error?.kind === "tls") ?? errors[0];
  }
}
